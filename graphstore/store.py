"""`Store`, the facade that programs, the command line and the HTTP service call."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from numba.core.compiler_lock import global_compiler_lock

from ._utils.forks import hold_during_fork
from ._utils.progress import Progress, ignore_progress
from .analysis import recording
from .analysis.pairs import Pairs
from .analysis.recording import RecordingPlan
from .errors import StoreUnavailable
from .index.synchronizer import IndexSynchronizer
from .matching.decision import DEFAULT_FMR, DEFAULT_FPIR
from .matching.pattern_detection import SensorPattern
from .model.attributes import AttributeChanges, Where
from .model.template import StoredTemplate, TemplateMetadata
from .model.template_filter import TemplateFilter, create_filters
from .model.types import Hand, ImageKind, ProfileName
from .operations import fitting, retrieval
from .operations.answers import Answer
from .operations.batch_identification import identify_probes
from .operations.conflict_recording import record_findings
from .operations.conflict_resolution import ConflictResolver
from .operations.conflict_review import Conflicts
from .operations.deduplication import LabelConflict, find_label_conflicts
from .operations.deletion import delete_templates
from .operations.enrolment import Enroller, prefix_subjects
from .operations.erasure import Erasure
from .operations.fitting import CalibrationReport
from .operations.health import find_failed_checks
from .operations.info import Info, read_info
from .operations.integrity_check import Fault, check_store
from .operations.outcomes import Outcome, Summary
from .operations.presentation_enrolment import (
    EnrolKeywords,
    PresentationEnroller,
    create_labels,
    create_options,
)
from .operations.presentations import Probe, Probes, list_images
from .operations.reextraction import ReextractionSummary, Reextractor
from .operations.relabelling import LabelChange, Relabeller
from .operations.search import Searcher
from .operations.sensor_patterns import find_sensor_patterns, log_sensor_patterns
from .operations.subjects import Subjects
from .profiles import Profile, get_profile
from .query_client import QueryClient
from .settings import DEFAULT_SETTINGS, StoreSettings
from .sources.captures import read_source
from .sources.collection import Capture
from .storage.audit_log import AuditLog
from .storage.connection import Database
from .storage.directory import StoreDirectory
from .storage.keys import Keys
from .storage.lifecycle import open_database
from .storage.repository.metadata import read_metadata
from .storage.user_queries import Records, RecordStream

if TYPE_CHECKING:
    from .storage.archive import Archive

logger = logging.getLogger(__name__)

# A child could never load a kernel if another thread were loading one at the fork.
hold_during_fork(global_compiler_lock.acquire, global_compiler_lock.release)


class Store(QueryClient):
    """Palm templates in Neo4j, searched through FAISS. It is safe to share between threads and processes.

    Create one with `Store.open`. An image is a path, the bytes of a file, or a NumPy array. `kind` overrides
    the detected kind of image. `progress` is called with (done, total). `scheduler` is the address
    of a Dask scheduler: only extraction runs there unless the store has a `uri`. Any method may raise
    StoreUnavailable.
    """

    def __init__(self, database: Database, profile: Profile, settings: StoreSettings) -> None:
        super().__init__(database)
        self.profile = profile
        self.directory = database.directory.path
        self.audit_log = AuditLog(self.directory)
        self.keys = Keys(self.directory)
        self._synchronizer = synchronizer = IndexSynchronizer(database, profile, settings)
        self.erasure = Erasure(database, profile, synchronizer, self.audit_log)
        self.subjects = Subjects(database, self.audit_log)
        self._enroller = Enroller(database, profile, synchronizer, self.audit_log, settings)
        self._relabeller = Relabeller(database, profile, synchronizer, self.audit_log)
        self._searcher = Searcher(database, profile, synchronizer, self.audit_log, settings)
        self._presentations = PresentationEnroller(
            database, profile, synchronizer, self.audit_log, self.erasure, settings
        )
        self.conflicts = Conflicts(
            ConflictResolver(database, self.audit_log, self.erasure, self._presentations, self._relabeller)
        )

    @classmethod
    def open(
        cls,
        folder: str | Path,
        *,
        create: bool = False,
        profile: ProfileName | None = None,
        uri: str | None = None,
        settings: StoreSettings = DEFAULT_SETTINGS,
    ) -> Self:
        """Open the store in the directory `folder`, starting its local Neo4j if necessary.

        With `create`, a missing store is created, with `profile` and on the server at `uri`, if given.
        """
        if profile is not None:
            get_profile(profile)
        database, profile_name = open_database(
            StoreDirectory(folder, settings.min_free_bytes), create, profile, uri
        )
        store = cls(database, get_profile(profile_name), settings)
        if store.uri:
            try:
                store.erasure.follow()
            except (OSError, StoreUnavailable) as error:
                logger.warning("This directory may still hold data that was erased elsewhere: %s", error)
        return store

    def close(self) -> None:
        """Finish the erasure of what this object deleted, save the index and disconnect."""
        try:
            self._searcher.deferred_graphs.fetch_pending()
            self.erasure.close()
            self._synchronizer.save_index()
        finally:
            super().close()

    @property
    def uri(self) -> str | None:
        """The address of the user's server, or None for a local one."""
        return self._database.generation.uri

    def ping(self) -> None:
        """Raise StoreUnavailable unless the database responds and holds a store."""
        read_metadata(self._database)

    def check_health(self) -> dict[str, str]:
        """Return each failed check's cause, by name: `database`, `index`, `disk`, `audit_log`, `keys`."""
        return find_failed_checks(self._database, self._synchronizer, self.audit_log, self.keys)

    def warm_up(self) -> None:
        """Load the index now, so that the first search does not have to."""
        self._synchronizer.get_snapshot()

    @overload
    def enrol(
        self, image: Probe, subject: str, hand: Hand = ..., **options: Unpack[EnrolKeywords]
    ) -> Outcome: ...

    @overload
    def enrol(
        self,
        image: list[Any] | tuple[Probe, ...],
        subject: str,
        hand: Hand | Sequence[Hand] = ...,
        **options: Unpack[EnrolKeywords],
    ) -> list[Outcome]: ...

    def enrol(
        self,
        image: Probes,
        subject: str,
        hand: Hand | Sequence[Hand] = "unknown",
        *,
        session: str | None = None,
        sample: str | None = None,
        kind: ImageKind | None = None,
        force: bool = False,
        attributes: AttributeChanges | None = None,
        replace: bool = False,
        where: Where | None = None,
    ) -> Outcome | list[Outcome]:
        """Enrol an image and return its `Outcome`, or a list, all or nothing, and return a list of them.

        A list is one presentation of up to 10 images, with one `hand` or one per image. `attributes` are set
        on the subject. `replace` deletes the older templates of the palms shown, and closing the store erases
        them. With `where`, an existing subject must have those attributes, and a new one is given them.

        Raises:
            RejectedImage: An image is unusable. `details["index"]` says which.
            HeldBack: A label conflicts and `force` is false. `details["conflict"]` is the id for review.
        """
        images = list_images(image)
        labels = create_labels(len(images), subject, hand, session, sample)
        options = create_options(force, replace, attributes, where)
        outcomes = self._presentations.enrol(images, labels, kind, options)
        return outcomes if isinstance(image, list | tuple) else outcomes[0]

    def ingest(
        self,
        source: str | Path,
        *,
        pattern: str | None = None,
        band: str | None = None,
        subject_prefix: str = "",
        kind: ImageKind | None = None,
        scheduler: str | None = None,
        force: bool = False,
        dry_run: bool = False,
        progress: Progress = ignore_progress,
    ) -> Summary:
        """Enrol a directory or a manifest. It is idempotent, and an unusable image does not stop it.

        With `dry_run` it runs the label checks and returns the same summary, but writes nothing.
        """
        collection = read_source(source, labelled=True, pattern=pattern, band=band)
        captures, summary = prefix_subjects(collection.captures, subject_prefix), Summary()
        for outcome in self.enrol_all(
            captures, kind=kind, scheduler=scheduler, force=force, dry_run=dry_run, progress=progress
        ):
            summary.add_outcome(outcome)
        return summary

    def enrol_all(
        self,
        captures: Sequence[Capture],
        *,
        kind: ImageKind | None = None,
        scheduler: str | None = None,
        force: bool = False,
        dry_run: bool = False,
        progress: Progress = ignore_progress,
    ) -> Iterator[Outcome]:
        """Enrol labelled captures as one source, and yield each outcome once it is committed.

        Skipped and refused images come first, since the label checks need all the others' templates.
        """
        if not dry_run:
            self.erasure.expire_on_close()
        outcomes = self._enroller.enrol_all(captures, kind, scheduler, force, dry_run, progress)
        return outcomes if dry_run else log_sensor_patterns(self._database, self.profile, outcomes)

    def reextract(
        self,
        source: str | Path,
        *,
        pattern: str | None = None,
        band: str | None = None,
        kind: ImageKind | None = None,
        scheduler: str | None = None,
        progress: Progress = ignore_progress,
    ) -> ReextractionSummary:
        """Upgrade an earlier extractor's templates from the images in `source`, matched by SHA-256.

        Ids, labels and user data are kept, and recorded comparisons are recomputed. It is resumable.
        """
        reextractor = Reextractor(self._database, self.profile, self._synchronizer, self.audit_log)
        collection = read_source(source, labelled=False, pattern=pattern, band=band)
        return reextractor.reextract(collection.captures, kind, scheduler, progress)

    def identify(
        self,
        image: Probes,
        top: int = 5,
        *,
        fpir: float = DEFAULT_FPIR,
        exhaustive: bool = False,
        kind: ImageKind | None = None,
        where: Where | None = None,
        prefetch: bool = False,
    ) -> Answer:
        """Search the store for the palm in `image`, and list the best `top` palms.

        A list of images is one presentation, such as a burst or both hands, whose evidence is fused.
        `fpir` is the fraction of impostors that may match anyone. `exhaustive` scores every template.
        `where` searches only the subjects with those attributes. Graphs that the decision does not need are
        fetched when a candidate's measures are first read or, with `prefetch`, at once.
        """
        return self._searcher.identify(image, top, fpir, exhaustive, kind, where, prefetch)

    def identify_all(
        self,
        images: Iterable[Probes],
        top: int = 5,
        *,
        fpir: float = DEFAULT_FPIR,
        exhaustive: bool = False,
        kind: ImageKind | None = None,
        where: Where | None = None,
        scheduler: str | None = None,
    ) -> Iterator[Answer]:
        """Run `identify` on each image, on all cores or on `scheduler`, and yield the answers in order."""
        identify = partial(
            Searcher.identify,
            top=top,
            fpir=fpir,
            exhaustive=exhaustive,
            kind=kind,
            where=where,
            prefetch=True,
        )
        return identify_probes(self._searcher, identify, images, scheduler)

    def verify(
        self,
        image: Probes,
        subject: str,
        hand: Hand | None = None,
        *,
        fmr: float = DEFAULT_FMR,
        kind: ImageKind | None = None,
        conceal_enrolment: bool = False,
        where: Where | None = None,
    ) -> Answer:
        """Decide whether `image` shows a palm of `subject`. `fmr` is the fraction of impostors that may pass.

        A list of images is one presentation, as for `identify`.
        A subject who is not enrolled raises NotFound. With `conceal_enrolment` the decision is then that
        for an impostor, and takes as long. A subject outside `where` counts as not enrolled.
        """
        return self._searcher.verify(
            image, TemplateFilter(subject, hand), fmr, kind, conceal_enrolment, where
        )

    def entries(
        self, subject: str | None = None, hand: Hand | None = None, *, template: str | None = None
    ) -> Iterator[TemplateMetadata]:
        """Yield the metadata of the selected templates, ordered by subject and hand."""
        return retrieval.list_entries(self._database, TemplateFilter(subject, hand, template))

    def template(self, id: str) -> StoredTemplate:
        """Return one template with its graph and label. Raises NotFound."""
        return retrieval.fetch_template(self._database, id)

    def info(self) -> Info:
        """Return the store's counts and settings."""
        return read_info(self._database, self.profile)

    def find_sensor_patterns(self) -> list[SensorPattern]:
        """Return the marks and overlays that a sample of the palms shows. Decisions discount them anyway."""
        return find_sensor_patterns(self._database, self.profile)

    def plan_mcs(self, pairs: Pairs | None = None) -> RecordingPlan:
        """Return what `record_mcs` would write."""
        return recording.plan_recording(self._database, pairs or Pairs())

    def record_mcs(
        self,
        pairs: Pairs | None = None,
        *,
        scheduler: str | None = None,
        progress: Progress = ignore_progress,
    ) -> int:
        """Run BGM on pairs of stored templates, store each mcs, and return how many were added."""
        scorer = self._synchronizer.load_scorer()
        added_count = recording.record_comparisons(
            self._database, self.profile, scorer, pairs or Pairs(), progress, scheduler
        )
        self.audit_log.append("record_mcs", added=added_count)
        return added_count

    def mcs_stats(self, *, summary: bool = False) -> Records:
        """Return each recorded mcs's topology and measures or, with `summary`, their means by group."""
        return self.stream_mcs_stats(summary=summary).collect()

    def stream_mcs_stats(self, summary: bool = False) -> RecordStream:
        """As `mcs_stats`, one record at a time, in constant memory."""
        return recording.stream_statistics(self._database, summary)

    def clear_mcs(self) -> int:
        """Delete every recorded comparison, and return how many there were."""
        deleted_count = recording.clear_comparisons(self._database)
        self.audit_log.append("clear_mcs", deleted=deleted_count)
        return deleted_count

    def delete(
        self,
        subject: str | Sequence[str] | None = None,
        hand: Hand | None = None,
        *,
        template: str | None = None,
        defer: bool = False,
    ) -> int:
        """Delete subjects, palms or a template, and return the number of templates.

        Closing the store then erases them from the disk; with `defer`, that is left to `erasure.finish`
        or `compact`. Raises NotFound, with nothing deleted.
        """
        filters = create_filters(subject, hand, template)
        self._searcher.deferred_graphs.fetch_pending()
        self.erasure.prepare()
        deleted_count = delete_templates(self._database, self.audit_log, filters)
        if not defer:
            self.erasure.finish_on_close()
        return deleted_count

    def relabel(
        self,
        subject: str | None = None,
        hand: Hand | None = None,
        *,
        template: str | None = None,
        session: str | None = None,
        to_subject: str | None = None,
        to_hand: Hand | None = None,
        to_session: str | None = None,
        to_sample: str | None = None,
        merge: bool = False,
        force: bool = False,
    ) -> int:
        """Change the label of a subject, a palm, a session or a template. Return the number of templates.

        A label that is in use requires `merge`, and joining palms that do not match requires `force`.
        Raises NotFound, or InputError if the two sides have different values of a user's property.
        """
        change = LabelChange(to_subject, to_hand, to_session, to_sample)
        return self._relabeller.relabel(
            TemplateFilter(subject, hand, template, session), change, merge, force
        )

    def dedupe(
        self, *, scheduler: str | None = None, progress: Progress = ignore_progress
    ) -> list[LabelConflict]:
        """Return the palms that are enrolled under two labels, and the templates that contradict theirs.

        They are also recorded for review in `conflicts`. Subjects marked as different people are left out.
        """
        self.conflicts.expire()
        findings = find_label_conflicts(self._database, self.profile, self._synchronizer, progress, scheduler)
        return record_findings(self._database, findings, self._enroller.settings.max_conflict_count)

    def check(self, *, repair: bool = False, progress: Progress = ignore_progress) -> list[Fault]:
        """Verify the graphs, the labels and the index. `repair` applies the remedies that are automatic."""
        faults = check_store(self._database, self.profile, self._synchronizer, repair, progress)
        if repaired := [fault.problem for fault in faults if fault.repaired]:
            self.audit_log.append("repair", problems=repaired)
        return faults

    def compact(self, *, progress: Progress = ignore_progress) -> None:
        """Rewrite the store without its deleted data. Searches and enrolments continue meanwhile."""
        self.erasure.compact(progress)

    def export(
        self, path: str | Path, *, skip_damaged: bool = False, progress: Progress = ignore_progress
    ) -> int:
        """Write an archive of the whole store to `path`, and return the number of templates.

        A damaged template raises StoreUnavailable and leaves `path` unchanged, unless `skip_damaged`.
        """
        from .operations.backup import export_store  # pydantic is slow to import, and searches never need it

        self.erasure.delete_expired_conflicts()
        template_count = export_store(
            self._database, self.profile, self._synchronizer, Path(path), skip_damaged, progress
        )
        self.audit_log.append("export", exported=template_count)
        return template_count

    def restore(self, archive: str | Path | Archive, *, progress: Progress = ignore_progress) -> int:
        """Import an archive into this new store, and return the number of templates added."""
        from .operations.backup import import_archive

        added_count = import_archive(self._database, self.profile, self._synchronizer, archive, progress)
        self.audit_log.append("import", added=added_count)
        return added_count

    def train(self) -> int:
        """Refit the EigenPalm basis on the stored descriptors, and return how many it used."""
        template_count = fitting.train_basis(self._database, self.profile, self._synchronizer)
        self.audit_log.append("train")
        return template_count

    def calibrate(self, *, save: bool = True, progress: Progress = ignore_progress) -> CalibrationReport:
        """Refit the score calibration on the store's impostor pairs, and store it if `save` is true."""
        report = fitting.calibrate_scores(self._database, self.profile, self._synchronizer, save, progress)
        if save:
            self.audit_log.append("calibrate")
        return report

    def reset_calibration(self) -> None:
        """Select the shipped calibration."""
        fitting.reset_calibration(self._database)
        self.audit_log.append("reset_calibration")
