"""Enrolment of a source: from images to committed subgraphs, through the label checks."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import batched

from .._utils.progress import Progress, ignore_progress
from ..errors import InputError, RejectedImage
from ..index.synchronizer import IndexSynchronizer
from ..model.assessment import Assessment, get_assessment
from ..model.attributes import AttributeChanges, normalize_attributes
from ..model.label import Label, normalize_label
from ..model.template import StoredTemplate, Template, create_stored_template
from ..model.types import ImageKind, ProfileName
from ..profiles import Profile, get_profile
from ..settings import StoreSettings
from ..sources.attribute_consistency import AttributeCollector
from ..sources.collection import Capture
from ..sources.images import read_file
from ..storage.audit_log import AuditLog
from ..storage.connection import Database
from ..storage.repository import listing, metadata, subjects, templates
from .batch_extraction import extract_all
from .batch_jobs import require_worker_access
from .empty_gallery import create_empty_gallery
from .enrolment_writer import EnrolmentWriter, collect_attributes, decide_outcomes
from .image_registry import ImageRegistry
from .outcomes import Outcome, create_skipped_outcome
from .source_review import Review, SourceReviewer
from .subjects import update_attributes
from .template_spool import TemplateSpool

LOOKUP_BATCH_SIZE = 512
STAGE_COUNT = 3  # extraction, the label checks and the commit
MIN_LOGGED_IMAGE_COUNT = 2000

logger = logging.getLogger(__name__)


def prefix_subjects(captures: Iterable[Capture], prefix: str) -> list[Capture]:
    """Return the captures with `prefix` before each subject's id. Raises InputError for an invalid label."""
    prefixed = []
    for capture in captures:
        label = _get_label(capture)
        new_label = normalize_label(replace(label, subject=prefix + label.subject) if prefix else label)
        prefixed.append(capture if new_label == label else replace(capture, label=new_label))
    return prefixed


def preview_enrolment(
    captures: Sequence[Capture],
    *,
    profile: ProfileName = "default",
    kind: ImageKind | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = ignore_progress,
) -> Iterator[Outcome]:
    """Yield the outcomes that `Store.enrol_all` would give in a new store, without creating one."""
    run = _SourceRun(get_profile(profile), kind, scheduler, progress, len(captures))
    with closing(TemplateSpool(run.profile)) as pending:
        yield from run.spool_captures(_normalize_captures(captures), pending)
        gallery = create_empty_gallery(run.profile)
        reviewer = SourceReviewer(None, gallery, run.profile.label_checks, pending)
        yield from run.report_outcomes(
            decide_outcomes(pending.values(), run.check_labels(reviewer, force).conflicts)
        )


@dataclass(frozen=True)
class Enroller:
    """Enrols images in one store, and logs each outcome."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    audit_log: AuditLog
    settings: StoreSettings

    def enrol_all(
        self,
        captures: Sequence[Capture],
        kind: ImageKind | None,
        scheduler: str | None,
        force: bool,
        dry_run: bool,
        progress: Progress,
    ) -> Iterator[Outcome]:
        """See `Store.enrol_all`."""
        run = _SourceRun(self.profile, kind, scheduler, progress, len(captures))
        captures = _normalize_captures(captures)
        if metadata.read_metadata(self.database).template_count:
            new_captures = []
            for page in batched(captures, LOOKUP_BATCH_SIZE, strict=False):
                results = self._skip_enrolled(page, dry_run)
                new_captures += [result for result in results if isinstance(result, Capture)]
                for outcome in (result for result in results if isinstance(result, Outcome)):
                    run.advance(STAGE_COUNT)
                    yield outcome
            captures = new_captures
        if force and not dry_run:
            yield from self._write_unchecked(run, captures)
            return
        if captures and not force and self.profile.label_checks:
            require_worker_access(self.database, scheduler)
        # The last file may outvote the first, so nothing is committed until all have been extracted.
        with closing(self._create_spool()) as pending:
            yield from run.spool_captures(captures, pending)
            if not pending:
                return
            writer = self._create_writer(run, pending, force)
            writer.expected_last_seq = metadata.read_last_seq(self.database)
            gallery = self.synchronizer.get_gallery_scorer()
            reviewer = SourceReviewer(self.database, gallery, self.profile.label_checks, pending)
            writer.review = run.check_labels(reviewer, force)
            if dry_run:
                yield from run.report_outcomes(decide_outcomes(pending.values(), writer.review.conflicts))
            else:
                yield from run.report_outcomes(writer.write_all())

    def _write_unchecked(self, run: _SourceRun, captures: Sequence[Capture]) -> Iterator[Outcome]:
        """Commit each batch as soon as it is extracted."""
        for results in batched(run.extract_captures(captures), templates.WRITE_BATCH_SIZE, strict=False):
            with closing(self._create_spool()) as pending:
                yield from _spool_results(results, pending)
                run.advance(len(pending))
                yield from run.report_outcomes(self._create_writer(run, pending, force=True).write_all())

    def _skip_enrolled(self, captures: Sequence[Capture], dry_run: bool) -> list[Capture | Outcome]:
        """Return each capture or, if it is enrolled, its outcome. Set the attributes of those.

        A look-up by hash is far quicker than extraction, so an ingest resumes fast.
        """
        captures, hashes = self._resolve_subjects(captures), {}
        for capture in captures:
            with suppress(RejectedImage):  # extraction reports it
                hashes[capture.file] = hashlib.sha256(read_file(capture.path)).hexdigest()
        images = ImageRegistry(listing.find_metadata(self.database, hashes=set(hashes.values())))
        results: list[Capture | Outcome] = []
        skipped = []
        for capture in captures:
            label, sha256 = _get_label(capture), hashes.get(capture.file)
            if sha256 and (existing := images.find_same_enrolment(sha256, label)):
                outcome = create_skipped_outcome(capture.name, label, existing, Assessment(existing.quality))
                skipped.append((label.subject, capture.attributes, outcome))
                results.append(outcome)
            else:
                results.append(capture)
        if not dry_run:
            update_attributes(self.database, self.audit_log, collect_attributes(skipped))
        return results

    def _resolve_subjects(self, captures: Sequence[Capture]) -> list[Capture]:
        """Return the captures with the stored spelling of each subject's id."""
        labels = [_get_label(capture) for capture in captures]
        stored_ids = subjects.resolve_subjects(self.database, {label.subject for label in labels})
        resolved = []
        for capture, label in zip(captures, labels, strict=True):
            if stored_ids[label.subject] == label.subject:
                resolved.append(capture)
            else:
                resolved.append(replace(capture, label=replace(label, subject=stored_ids[label.subject])))
        return resolved

    def _create_spool(self) -> TemplateSpool:
        # Templates are biometric data, so they stay on the store's volume.
        return TemplateSpool(self.profile, self.database.directory.path)

    def _create_writer(self, run: _SourceRun, pending: TemplateSpool, force: bool) -> EnrolmentWriter:
        return EnrolmentWriter(
            self.database,
            self.profile,
            self.synchronizer,
            self.audit_log,
            self.settings,
            pending,
            force,
            run.attributes,
        )


@dataclass
class _SourceRun:
    """The stages of one source that need no store. Each stage is an equal part of the progress."""

    profile: Profile
    kind: ImageKind | None
    scheduler: str | None
    progress: Progress
    capture_count: int
    step_count: int = 0
    attributes: dict[str, AttributeChanges] = field(default_factory=dict)  # by template id

    def advance(self, step_count: int) -> None:
        previous_done = self.step_count // STAGE_COUNT
        self.step_count += step_count
        if self.step_count // STAGE_COUNT > previous_done:
            self.progress(self.step_count // STAGE_COUNT, self.capture_count)

    def extract_captures(self, captures: Iterable[Capture]) -> Iterator[StoredTemplate | Outcome]:
        """Yield each capture's template, or its outcome if it is refused."""
        for capture, result in extract_all(captures, self.profile, self.kind, self.scheduler):
            label = _get_label(capture)
            if isinstance(result, Template):
                self.advance(1)
                stored = create_stored_template(label, capture.name, result)
                if capture.attributes:
                    self.attributes[stored.id] = {**self.attributes.get(stored.id, {}), **capture.attributes}
                yield stored
            else:
                self.advance(STAGE_COUNT)
                yield Outcome(
                    capture.name,
                    "refused",
                    label.subject,
                    label.hand,
                    reason=str(result),
                    code=result.code,
                    assessment=get_assessment(result),
                )

    def spool_captures(self, captures: Sequence[Capture], pending: TemplateSpool) -> Iterator[Outcome]:
        if len(captures) >= MIN_LOGGED_IMAGE_COUNT:
            logger.info("Checking the labels of all %s images before enrolment ...", f"{len(captures):,}")
        return _spool_results(self.extract_captures(captures), pending)

    def check_labels(self, reviewer: SourceReviewer, force: bool) -> Review:
        if force:
            self.advance(len(reviewer.pending))
            return Review()
        return reviewer.review_source(self.scheduler, self.advance)

    def report_outcomes(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            self.advance(1)
            yield outcome


def _spool_results(results: Iterable[StoredTemplate | Outcome], pending: TemplateSpool) -> Iterator[Outcome]:
    """Append the templates to `pending`, and yield the outcomes of the refused images."""
    for result in results:
        if isinstance(result, Outcome):
            yield result
        else:
            pending.append(result)


def _normalize_captures(captures: Iterable[Capture]) -> list[Capture]:
    """Return the captures in canonical form. Raises InputError if those of one subject disagree."""
    normalized, collector = [], AttributeCollector()
    for capture in prefix_subjects(captures, ""):
        attributes = normalize_attributes(capture.attributes)
        if attributes:
            collector.add_attributes(_get_label(capture).subject, attributes, capture.name)
        normalized.append(replace(capture, attributes=attributes) if attributes else capture)
    return normalized


def _get_label(capture: Capture) -> Label:
    if capture.label is None:
        raise InputError(f"{capture.name} has no subject to be enrolled under.")
    return capture.label
