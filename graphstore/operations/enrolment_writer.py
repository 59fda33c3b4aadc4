"""Commits pending templates, and repeats the label checks that another writer has made stale."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import batched
from typing import NamedTuple

from ..index.gallery_scorer import GalleryScorer
from ..index.snapshot import GallerySnapshot
from ..index.synchronizer import IndexSynchronizer
from ..model.assessment import get_assessment
from ..model.attributes import AttributeChanges
from ..model.template import StoredTemplate, TemplateMetadata
from ..model.types import EnrolmentStatus, ImageKind
from ..profiles import Profile
from ..settings import StoreSettings
from ..storage.audit_log import AuditEntry, AuditLog
from ..storage.connection import Database, Transaction
from ..storage.repository import attributes as attribute_repository
from ..storage.repository import listing, metadata, templates
from ..storage.repository.attributes import AttributesBySubject
from .conflict_recording import HeldCapture, delete_superseded_captures, record_held_captures
from .conflicts import EnrolmentConflict
from .image_registry import ImageRegistry
from .kind_mismatch import describe_kind_mismatch
from .label_checks import create_label_checker, group_own_seqs
from .outcomes import Outcome, create_skipped_outcome
from .source_review import Review, SourceReviewer, compute_fingerprint, group_by_subject
from .subjects import create_audit_entries, update_attributes
from .template_spool import TemplateSpool


class _BatchResult(NamedTuple):
    snapshot: GallerySnapshot  # from before the commit
    outcomes: list[Outcome]
    accepted: list[StoredTemplate]
    audit_entries: list[AuditEntry]


@dataclass
class EnrolmentWriter:
    """Writes the templates of one source. A subject that `review` lacks is checked under the write lock."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    audit_log: AuditLog
    settings: StoreSettings
    pending: TemplateSpool
    force: bool
    attributes: Mapping[str, AttributeChanges] = field(default_factory=dict)  # by pending template id
    review: Review = field(default_factory=Review)
    # The store's last reserved seq, if no other writer has enrolled since `review`; otherwise None.
    expected_last_seq: int | None = None
    # Those of the store before the first batch.
    _stored_kinds: frozenset[ImageKind] | None = None

    def write_all(self) -> Iterator[Outcome]:
        """Yield each outcome once it is committed: in order, except for `Review.first_captures`."""
        written_early: set[int] = set()
        for page in batched(self.pending, templates.WRITE_BATCH_SIZE, strict=False):
            seqs = set(page) - written_early
            for seq in page:
                first_captures = self.review.first_captures.pop(self.pending.get_entry(seq).subject, ())
                seqs.update(first_captures)
                written_early.update(first_captures)
            if seqs:
                yield from self._write_batch([self.pending[seq] for seq in sorted(seqs)])

    @cached_property
    def _entries_by_subject(self) -> Mapping[str, list[TemplateMetadata]]:
        return group_by_subject(self.pending.entries)

    def _write_batch(self, batch: Sequence[StoredTemplate]) -> list[Outcome]:
        # The lock also covers the log, so that an erasure cannot come between a commit and its entry.
        with self.database.directory.lock_for_enrolment():
            result = self.database.execute_write(partial(self._check_and_write, batch))
            self.audit_log.append_all(result.audit_entries)
        self.synchronizer.add_committed(result.snapshot, result.accepted)
        # A compaction that is running copies only the attributes of subjects that have new templates.
        update_attributes(
            self.database, self.audit_log, self._collect_attributes(batch, result.outcomes, "skipped")
        )
        return list(map(self._note_kind_mismatch, result.outcomes, batch, strict=True))

    def _check_and_write(self, batch: Sequence[StoredTemplate], transaction: Transaction) -> _BatchResult:
        subjects = {stored.label.subject for stored in batch}
        hashes = {stored.template.sha256 for stored in batch}
        # No other writer can run now, so the checks see every template.
        gallery = self.synchronizer.get_gallery_scorer()
        if self._stored_kinds is None:
            self._stored_kinds = gallery.snapshot.kinds
        if unowned_ids := listing.find_unowned_ids(transaction, hashes):
            templates.delete_templates(transaction, unowned_ids)
        related = listing.find_metadata(transaction, subjects=subjects, hashes=hashes)
        related.sort(key=lambda entry: entry.seq)
        numbered = templates.assign_seqs(transaction, batch)
        # If this transaction runs again, the seq and the fingerprints differ, which repeats the checks.
        is_sole_writer = numbered[0].seq - 1 == self.expected_last_seq
        self.expected_last_seq = numbered[-1].seq if is_sole_writer else None
        outcomes = self._decide_batch(transaction, gallery, batch, related)
        accepted = [
            stored for stored, outcome in zip(numbered, outcomes, strict=True) if outcome.status == "added"
        ]
        added = [stored.to_metadata() for stored in accepted]
        templates.write_templates(transaction, accepted)
        delete_superseded_captures(transaction, added)
        outcomes = self._keep_held_captures(transaction, batch, outcomes)
        audit_entries = [_create_audit_entry(outcome, self.force) for outcome in outcomes]
        audit_entries += self._write_attributes(transaction, batch, outcomes, related)
        audit_entries += self._finish_batch(transaction)
        stored_by_subject = group_by_subject([*related, *added])
        for subject in subjects:
            self.review.fingerprints[subject] = compute_fingerprint(stored_by_subject[subject])
        return _BatchResult(gallery.snapshot, outcomes, accepted, audit_entries)

    def _decide_batch(
        self,
        transaction: Transaction,
        gallery: GalleryScorer,
        batch: Sequence[StoredTemplate],
        related: Sequence[TemplateMetadata],
    ) -> list[Outcome]:
        if not self.force:
            self._refresh_review(transaction, gallery, batch, related)
        return list(decide_outcomes(batch, self.review.conflicts, related))

    def _finish_batch(self, transaction: Transaction) -> list[AuditEntry]:
        """Make any further changes that must be committed with the batch, and return their log entries."""
        return []

    def _is_reviewable(self, conflict: EnrolmentConflict) -> bool:
        return True

    def _keep_held_captures(
        self, transaction: Transaction, batch: Sequence[StoredTemplate], outcomes: Sequence[Outcome]
    ) -> list[Outcome]:
        """Return `outcomes` with the ids of the conflicts."""
        captures = [
            HeldCapture(stored, outcome.conflict, self.attributes.get(stored.id, {}))
            for stored, outcome in zip(batch, outcomes, strict=True)
            if outcome.conflict and self._is_reviewable(outcome.conflict)
        ]
        ids = record_held_captures(transaction, captures, self.settings.max_conflict_count)
        return [
            replace(outcome, conflict_id=ids[stored.seq]) if stored.seq in ids else outcome
            for stored, outcome in zip(batch, outcomes, strict=True)
        ]

    def _write_attributes(
        self,
        transaction: Transaction,
        batch: Sequence[StoredTemplate],
        outcomes: Sequence[Outcome],
        related: Sequence[TemplateMetadata],
    ) -> list[AuditEntry]:
        requested = self._collect_attributes(batch, outcomes, "added")
        if not requested:
            return []
        changes = attribute_repository.find_changes(transaction, requested)
        attribute_repository.write_changes(transaction, changes)
        if any(entry.subject in changes for entry in related):
            metadata.increment_subject_revision(transaction)
        return create_audit_entries(changes)

    def _collect_attributes(
        self, batch: Sequence[StoredTemplate], outcomes: Sequence[Outcome], status: EnrolmentStatus
    ) -> AttributesBySubject:
        return collect_attributes(
            (stored.label.subject, self.attributes.get(stored.id), outcome)
            for stored, outcome in zip(batch, outcomes, strict=True)
            if outcome.status == status
        )

    def _note_kind_mismatch(self, outcome: Outcome, stored: StoredTemplate) -> Outcome:
        mismatch = describe_kind_mismatch(stored.template, self._stored_kinds or frozenset())
        if mismatch is None or outcome.status != "added" or self.force:
            return outcome
        return replace(outcome, reason=f"a duplicate may have been missed: {mismatch}", code="kind_mismatch")

    def _refresh_review(
        self,
        transaction: Transaction,
        gallery: GalleryScorer,
        batch: Sequence[StoredTemplate],
        related: Sequence[TemplateMetadata],
    ) -> None:
        """Check again every accepted capture of the subjects for which the store has changed."""
        stale_subjects = self._find_stale_subjects(gallery, batch, related)
        entries = [
            entry
            for subject in sorted(stale_subjects)
            for entry in self._entries_by_subject[subject]
            if entry.seq not in self.review.conflicts
        ]
        if entries:
            reviewer = SourceReviewer(transaction, gallery, self.profile.label_checks, self.pending)
            self.review.conflicts |= reviewer.review_entries(entries).conflicts

    def _find_stale_subjects(
        self, gallery: GalleryScorer, batch: Sequence[StoredTemplate], related: Sequence[TemplateMetadata]
    ) -> set[str]:
        stored_by_subject, images = group_by_subject(related), ImageRegistry(related)
        stale_subjects = {
            subject
            for subject in {stored.label.subject for stored in batch}
            if self.review.fingerprints.get(subject) != compute_fingerprint(stored_by_subject[subject])
        }
        unchecked = [
            stored
            for stored in batch
            if stored.label.subject not in stale_subjects and stored.seq not in self.review.conflicts
        ]
        checker = None
        if unchecked and self.expected_last_seq is None and self.profile.label_checks:
            checker = create_label_checker(gallery, self.profile.label_checks)
        for stored in unchecked:
            subject, hand = stored.label.subject, stored.label.hand
            if images.find_other_label(self.pending.get_entry(stored.seq)) or (
                checker
                and checker.find_duplicates(stored.template, group_own_seqs(stored_by_subject[subject])[hand])
            ):
                stale_subjects.add(subject)
        return stale_subjects


def decide_outcomes(
    batch: Iterable[StoredTemplate],
    conflicts: Mapping[int, EnrolmentConflict],
    stored_entries: Iterable[TemplateMetadata] = (),
) -> Iterator[Outcome]:
    """Yield the outcome of each pending template, given the `conflicts` by seq and the stored templates."""
    images = ImageRegistry(stored_entries)
    for stored in batch:
        entry, assessment = stored.to_metadata(), get_assessment(stored.template)
        added = Outcome(entry.source, "added", entry.subject, entry.hand, stored.id, assessment=assessment)
        if existing := images.find_same_enrolment(entry.sha256, entry):
            yield create_skipped_outcome(entry.source, stored.label, existing, assessment)
        elif conflict := conflicts.get(entry.seq):
            reason = conflict.format_reason()
            yield replace(
                added, status="held_back", template=None, reason=reason, conflict=conflict, code=conflict.code
            )
        else:
            images.add_entry(entry)
            yield added


def collect_attributes(
    captures: Iterable[tuple[str, AttributeChanges | None, Outcome]],
) -> AttributesBySubject:
    """Return the attributes to set, from each capture's labelled subject, attributes and outcome."""
    requested: AttributesBySubject = {}
    for subject, attributes, outcome in captures:
        # An image that was relabelled is skipped under another subject, whom these may not describe.
        if attributes and outcome.subject == subject:
            requested.setdefault(subject, {}).update(attributes)
    return requested


def _create_audit_entry(outcome: Outcome, force: bool) -> AuditEntry:
    if outcome.template is None:
        # No id is logged, since a person who was never enrolled cannot be deleted.
        return AuditEntry("enrol", details={"status": outcome.status})
    return AuditEntry(
        "enrol", [outcome.subject], [outcome.template], {"status": outcome.status, "forced": force}
    )
