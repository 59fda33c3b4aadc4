"""The label checks of a whole source, whose result does not depend on the order of its captures."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from .._utils.executors import open_workers
from ..index.gallery_scorer import GalleryScorer
from ..matching.decision import LabelCheckParameters
from ..model.template import Template, TemplateMetadata
from ..storage.connection import Database, Reader
from ..storage.repository import listing
from ..storage.repository.conflicts import list_different_subjects
from ..storage.worker_database import export_database
from .batch_jobs import group_batches, map_batches
from .conflicts import ConflictCode, EnrolmentConflict
from .duplicate_search import MapFunction
from .image_registry import ImageRegistry
from .label_checks import LabelChecker, create_label_checker
from .label_vote import Rejection, run_vote
from .palm_clustering import PalmCluster, PalmClusterer
from .subject_review import SubjectEvidence, SubjectReviewer, SubjectTemplates
from .template_spool import TemplateSpool

# A batch has whole subjects, and at least this many templates.
MIN_BATCH_SIZE = 48

SubjectEntries = list[TemplateMetadata]


@dataclass
class Review:
    """The result of the label checks. Captures are named by their pending seqs."""

    conflicts: dict[int, EnrolmentConflict] = field(default_factory=dict)
    # For each subject, the `compute_fingerprint` of its stored templates, as the checks saw them.
    fingerprints: dict[str, int] = field(default_factory=dict)
    # For each new subject with two palms and an `unknown` hand, one capture of each palm. They must be
    # committed together, since a resumed ingest would hold the second palm back.
    first_captures: dict[str, list[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Batch:
    """The pending templates of some subjects."""

    subjects: list[SubjectEntries]
    pending_copies: dict[int, int]  # see `SubjectReviewer`
    load_template: Callable[[int], Template]


@dataclass(frozen=True)
class _BatchEvidence:
    subjects: list[SubjectEvidence]
    fingerprints: dict[str, int]
    template_count: int


@dataclass(frozen=True)
class _BatchReviewer:
    """The context of the workers."""

    reader: Reader | None
    checker: LabelChecker

    def gather_evidence(self, batch: _Batch) -> _BatchEvidence:
        subjects, fingerprints = _read_subjects(self.reader, self.checker.gallery, batch.subjects)
        clusterer = PalmClusterer(self.checker, batch.load_template)
        reviewer = SubjectReviewer(self.reader, clusterer, batch.pending_copies, batch.load_template)
        evidence = list(map(reviewer.gather_evidence, subjects))
        return _BatchEvidence(evidence, fingerprints, sum(map(len, batch.subjects)))


@dataclass(frozen=True)
class SourceReviewer:
    """Checks pending templates against each other and against one snapshot of the store."""

    reader: Reader | None  # None if there is no store
    gallery: GalleryScorer
    parameters: LabelCheckParameters | None  # with None, only identical images conflict
    pending: TemplateSpool

    def review_source(self, scheduler: str | None, advance: Callable[[int], None]) -> Review:
        """Check every pending template: on `scheduler` if its workers can reach the store, else on all cores.

        `advance` is called with each further number of templates that is checked.
        """
        with open_workers() as workers:
            return self.review_entries(self.pending.entries, workers.map, advance, scheduler)

    def review_entries(
        self,
        entries: Iterable[TemplateMetadata],
        map_function: MapFunction = map,
        advance: Callable[[int], None] = lambda count: None,
        scheduler: str | None = None,
    ) -> Review:
        """Check the pending `entries`, by default on this thread. See `review_source`."""
        review, images = Review(), ImageRegistry()
        originals: dict[int, int] = {}
        entries_by_subject = defaultdict(list)
        for entry in entries:
            # A copy of an image adds no support, and shares the decision on its original.
            if original := images.find_same_enrolment(entry.sha256, entry):
                originals[entry.seq] = original.seq
            else:
                images.add_entry(entry)
                entries_by_subject[entry.subject].append(entry)
        advance(len(originals))
        groups = group_batches(entries_by_subject.values(), len, MIN_BATCH_SIZE)

        def report_evidence(batches: Iterable[_BatchEvidence]) -> Iterator[SubjectEvidence]:
            for batch in batches:
                review.fingerprints |= batch.fingerprints
                yield from batch.subjects
                advance(batch.template_count)

        if self.parameters is None:
            for group in groups:
                subjects, fingerprints = _read_subjects(self.reader, self.gallery, group)
                review.fingerprints |= fingerprints
                review.conflicts |= self._find_identical_images(subjects, images)
                advance(sum(map(len, group)))
        else:
            seqs = (entry.seq for group in entries_by_subject.values() for entry in group)
            checker = create_label_checker(self.gallery, self.parameters, self.pending, seqs)
            if self.reader:
                checker.search.search_from_rare_kinds(self.reader, map_function)
            evidence = self._gather_evidence(checker, groups, images, map_function, scheduler)
            accepted, rejections = _decide_palms(report_evidence(evidence), self._remove_different_people)
            review.first_captures = _select_first_captures(accepted)
            clusterer = PalmClusterer(checker, self.pending.load_template)
            for conflicts in map_function(lambda item: self._describe(clusterer, *item), rejections.items()):
                review.conflicts |= conflicts
        for seq, original_seq in originals.items():
            if original_seq in review.conflicts:
                review.conflicts[seq] = review.conflicts[original_seq]
        return review

    def _gather_evidence(
        self,
        checker: LabelChecker,
        groups: Iterable[list[SubjectEntries]],
        images: ImageRegistry,
        map_function: MapFunction,
        scheduler: str | None,
    ) -> Iterable[_BatchEvidence]:
        def create_batch(subjects: list[SubjectEntries], is_exported: bool) -> _Batch:
            entries = [entry for subject_entries in subjects for entry in subject_entries]
            copies = {entry.seq: copy.seq for entry in entries if (copy := images.find_other_label(entry))}
            if is_exported:
                return _Batch(subjects, copies, self.pending.export_templates(entry.seq for entry in entries))
            return _Batch(subjects, copies, self.pending.load_template)

        if scheduler is not None and isinstance(self.reader, Database) and self.reader.generation.uri:
            reviewer = _BatchReviewer(export_database(self.reader), checker.export())
            batches = map(partial(create_batch, is_exported=True), groups)
            return map_batches(_BatchReviewer.gather_evidence, reviewer, batches, scheduler)
        batches = map(partial(create_batch, is_exported=False), groups)
        return map_function(_BatchReviewer(self.reader, checker).gather_evidence, batches)

    def _remove_different_people(self, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Return the `pairs` of pending seqs, except two images whose subjects a review has told apart."""
        if not (self.reader and pairs):
            return pairs
        entries = [(self.pending.get_entry(first), self.pending.get_entry(second)) for first, second in pairs]
        different = list_different_subjects(self.reader, {first.subject for first, _ in entries})
        return [
            (first.seq, second.seq)
            for first, second in entries
            if first.sha256 == second.sha256 or second.subject not in different.get(first.subject, ())
        ]

    def _find_identical_images(
        self, subjects: Iterable[SubjectTemplates], pending_images: ImageRegistry
    ) -> dict[int, EnrolmentConflict]:
        conflicts = {}
        for subject in subjects:
            for entry in subject.candidates:
                if copy := subject.stored_images.find_other_label(entry):
                    conflicts[entry.seq] = self._create_conflict("duplicate_image", copy)
                elif copy := pending_images.find_other_label(entry):
                    conflicts[entry.seq] = self._create_conflict("duplicate_image", copy, votes=(1, 1))
        return conflicts

    def _describe(
        self, clusterer: PalmClusterer, cluster: PalmCluster, rejection: Rejection
    ) -> dict[int, EnrolmentConflict]:
        """Return, for each candidate of `cluster`, its conflict with the closest opposing template."""
        references, conflicts = rejection.entries, {}
        images = ImageRegistry(references)
        for entry in cluster.candidates:
            code, other, score = rejection.code, references[0], None
            if copy := images.find_other_label(entry):
                code, other = "duplicate_image", copy
            elif match := clusterer.find_best_match([entry], references):
                other, score = match.reference, match.score
            votes = None
            if not any(palm.anchors for palm in (cluster, *rejection.opponents)):
                votes = len(cluster.candidates), min(palm.size for palm in rejection.opponents)
            conflicts[entry.seq] = self._create_conflict(code, other, score, votes)
        return conflicts

    def _create_conflict(
        self,
        code: ConflictCode,
        other: TemplateMetadata,
        score: float | None = None,
        votes: tuple[int, int] | None = None,
    ) -> EnrolmentConflict:
        template, path = (None, other.source) if other.seq in self.pending else (other.template, None)
        return EnrolmentConflict(
            code,
            other.subject,
            other.hand,
            template,
            path,
            score,
            votes,
            None if template else other.template,
        )


def group_by_subject(entries: Iterable[TemplateMetadata]) -> defaultdict[str, list[TemplateMetadata]]:
    """Return the `entries` of each subject, in order."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.subject].append(entry)
    return groups


def compute_fingerprint(entries: Iterable[TemplateMetadata]) -> int:
    """Return a hash that changes when one of a subject's templates is added, deleted or relabelled."""
    # `hash` would differ between a worker and its client.
    labels = json.dumps(sorted({(entry.template, entry.hand) for entry in entries}))
    return int.from_bytes(hashlib.blake2b(labels.encode(), digest_size=8).digest())


def _read_subjects(
    reader: Reader | None, gallery: GalleryScorer, groups: Sequence[SubjectEntries]
) -> tuple[list[SubjectTemplates], dict[str, int]]:
    """Return each subject's templates, and the fingerprints for `Review`."""
    entries_by_subject = {entries[0].subject: entries for entries in groups}
    related = []
    if reader and gallery.snapshot.template_count:
        hashes = [entry.sha256 for entries in groups for entry in entries]
        related = listing.find_metadata(reader, subjects=entries_by_subject, hashes=hashes)
    # Later templates cannot be scored. Without them the fingerprint differs, which repeats the checks.
    related = [entry for entry in related if entry.seq <= gallery.snapshot.state.last_seq]
    images, stored_by_subject = ImageRegistry(related), group_by_subject(related)
    subjects, fingerprints = [], {}
    for subject, entries in entries_by_subject.items():
        candidates = [entry for entry in entries if not images.find_same_enrolment(entry.sha256, entry)]
        subjects.append(SubjectTemplates(candidates, stored_by_subject[subject], images))
        if len(candidates) == len(entries):
            fingerprints[subject] = compute_fingerprint(stored_by_subject[subject])
    return subjects, fingerprints


def _decide_palms(
    subjects: Iterable[SubjectEvidence],
    filter_pairs: Callable[[list[tuple[int, int]]], list[tuple[int, int]]],
) -> tuple[list[PalmCluster], dict[PalmCluster, Rejection]]:
    """Return the accepted clusters, and the rejected ones with their causes."""
    palms: list[PalmCluster] = []
    duplicate_pairs: list[tuple[int, int]] = []
    rejections: dict[PalmCluster, Rejection] = {}
    for evidence in subjects:
        palms += _trim_anchors(evidence.palms)
        duplicate_pairs += evidence.duplicate_pairs
        rejections |= evidence.rejections
    duplicate_pairs = filter_pairs(duplicate_pairs)
    disputed_seqs = {seq for pair in duplicate_pairs for seq in pair}
    owners = {entry.seq: palm for palm in palms for entry in palm.candidates if entry.seq in disputed_seqs}
    rivals = defaultdict(list)
    for first_seq, second_seq in duplicate_pairs:
        if first_seq in owners and second_seq in owners:
            rivals[owners[first_seq]].append(owners[second_seq])
            rivals[owners[second_seq]].append(owners[first_seq])
    rejections |= run_vote(palms, rivals)
    return [palm for palm in palms if palm.candidates and palm not in rejections], rejections


def _trim_anchors(palms: Sequence[PalmCluster]) -> Sequence[PalmCluster]:
    """Keep one anchor per hand if every candidate matches a stored palm, so that memory stays flat."""
    if not all(palm.anchors for palm in palms):
        return palms
    return [
        PalmCluster(palm.hand, palm.candidates, list({entry.hand: entry for entry in palm.anchors}.values()))
        for palm in palms
    ]


def _select_first_captures(accepted: Iterable[PalmCluster]) -> dict[str, list[int]]:
    new_palms = defaultdict(list)
    for palm in accepted:
        if not palm.anchors:
            new_palms[palm.subject].append(palm)
    return {
        subject: [min(entry.seq for entry in palm.candidates) for palm in palms]
        for subject, palms in new_palms.items()
        if len(palms) > 1 and any(entry.hand == "unknown" for palm in palms for entry in palm.candidates)
    }
