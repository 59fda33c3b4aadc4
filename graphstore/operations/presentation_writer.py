"""Commits the captures of one presentation, all or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..errors import HeldBack, InputError
from ..index.gallery_scorer import GalleryScorer
from ..model.attributes import AttributeChanges, matches_where
from ..model.template import StoredTemplate, TemplateMetadata
from ..storage.audit_log import AuditEntry
from ..storage.connection import Transaction
from ..storage.cypher_values import to_json_value
from ..storage.repository import attributes, conflicts, metadata
from .conflicts import EnrolmentConflict
from .deletion import create_deletion_entry, delete_entries
from .enrolment_writer import EnrolmentWriter, decide_outcomes
from .label_checks import create_label_checker
from .outcomes import Outcome
from .palm_clustering import PalmClusterer
from .source_review import Review, SourceReviewer
from .stored_palms import find_stored_palms


@dataclass(frozen=True)
class PresentationOptions:
    """How one presentation is enrolled. See `Store.enrol`."""

    force: bool = False
    replace: bool = False
    attributes: AttributeChanges = field(default_factory=dict)  # canonical
    where: dict[str, str] = field(default_factory=dict)  # canonical
    # The conflict that this enrolment resolves, and the subject that it marks as another person.
    conflict_id: str | None = None
    different_subject: str | None = None


@dataclass
class PresentationWriter(EnrolmentWriter):
    """Writes the pending templates, which have one subject, in one transaction."""

    options: PresentationOptions = field(default_factory=PresentationOptions)
    _replaced: list[TemplateMetadata] = field(default_factory=list)

    def write_presentation(self) -> list[Outcome]:
        """Return an outcome for each template, or raise HeldBack if any conflicts."""
        outcomes = self._write_batch(list(self.pending.values()))
        self._require_no_conflict(outcomes)
        return outcomes

    @property
    def _subject(self) -> str:
        return self.pending.entries[0].subject

    def _decide_batch(
        self,
        transaction: Transaction,
        gallery: GalleryScorer,
        batch: Sequence[StoredTemplate],
        related: Sequence[TemplateMetadata],
    ) -> list[Outcome]:
        options = self.options
        self.attributes = dict.fromkeys((stored.id for stored in batch), self._apply_where(transaction))
        if options.different_subject is not None:
            conflicts.mark_different(transaction, self._subject, options.different_subject)
        label_conflicts = {} if self.force else self._find_conflicts(transaction, gallery)
        outcomes = list(decide_outcomes(batch, label_conflicts, related))
        # An image that was relabelled is skipped under its new subject.
        self._require_within_where(transaction, {outcome.subject for outcome in outcomes} - {self._subject})
        if options.conflict_id is not None:
            self._require_no_conflict(outcomes)  # this also rolls the mark back
        is_held_back = any(outcome.conflict for outcome in outcomes)
        self._replaced = []
        if options.replace and not is_held_back:
            self._replaced = self._select_replaced(transaction, gallery, outcomes, related)
        if is_held_back:
            return [replace(outcome, status="held_back", template=None) for outcome in outcomes]
        return outcomes

    def _finish_batch(self, transaction: Transaction) -> list[AuditEntry]:
        if self.options.conflict_id is not None:
            conflicts.delete_conflicts(transaction, [self.options.conflict_id])
        if not self._replaced:
            return []
        delete_entries(transaction, self._replaced)
        metadata.end_import(transaction)  # resuming it would restore what was deleted
        return [create_deletion_entry(self._replaced)]

    def _is_reviewable(self, conflict: EnrolmentConflict) -> bool:
        """A disagreement within the list leaves nothing in the store for a reviewer to compare."""
        return conflict.template is not None

    def _require_no_conflict(self, outcomes: Sequence[Outcome]) -> None:
        held = [(index, outcome) for index, outcome in enumerate(outcomes) if outcome.conflict]
        if held:
            index, outcome = max(held, key=lambda item: item[1].conflict_id is not None)
            raise outcome.create_held_back_error(index)

    def _apply_where(self, transaction: Transaction) -> AttributeChanges:
        """Return the attributes to set: for a new subject, also those of `where`."""
        where = self.options.where
        if where and not self._require_within_where(transaction, {self._subject}):
            return {**where, **self.options.attributes}
        return self.options.attributes

    def _require_within_where(self, transaction: Transaction, subjects: set[str]) -> bool:
        """Raise HeldBack if any of `subjects` exists outside `where`. Return whether any exists within it."""
        if not (self.options.where and subjects):
            return False
        stored = attributes.read_attributes(transaction, subjects)
        if not all(matches_where(to_json_value(values), self.options.where) for values in stored.values()):
            raise HeldBack(
                f"subject={self._subject!r} is enrolled with attributes that do not match `where`",
                code="subject_outside_where",
                parameters=["subject", "where"],
                subject=self._subject,
            )
        return bool(stored)

    def _find_conflicts(
        self, transaction: Transaction, gallery: GalleryScorer
    ) -> dict[int, EnrolmentConflict]:
        reviewer = SourceReviewer(transaction, gallery, self.profile.label_checks, self.pending)
        review = reviewer.review_entries(self.pending.entries)
        return review.conflicts or self._find_unnamed_second_palm(gallery, review)

    def _find_unnamed_second_palm(
        self, gallery: GalleryScorer, review: Review
    ) -> dict[int, EnrolmentConflict]:
        """A source may have two palms under `unknown`. In a presentation they may be two people's."""
        if self._subject not in review.first_captures or self.profile.label_checks is None:
            return {}
        first, second = map(self.pending.get_entry, sorted(review.first_captures[self._subject])[:2])
        checker = create_label_checker(gallery, self.profile.label_checks, self.pending)
        match = PalmClusterer(checker, lambda seq: self.pending[seq].template).find_best_match(
            [second], [first]
        )
        score = match.score if match else None
        conflict = EnrolmentConflict("hand_required", first.subject, first.hand, None, first.source, score)
        return {second.seq: conflict}

    def _select_replaced(
        self,
        transaction: Transaction,
        gallery: GalleryScorer,
        outcomes: Sequence[Outcome],
        related: Sequence[TemplateMetadata],
    ) -> list[TemplateMetadata]:
        """Return the older templates of the palms that the added captures match or, with `force`, name."""
        kept_ids = {outcome.template for outcome in outcomes}
        stored = [entry for entry in related if entry.subject == self._subject]
        if self.force or self.profile.label_checks is None:
            hands = {entry.hand for entry in self.pending.entries}
            return [entry for entry in stored if entry.hand in hands and entry.template not in kept_ids]
        checker = create_label_checker(gallery, self.profile.label_checks, self.pending)
        clusterer = PalmClusterer(checker, lambda seq: self.pending[seq].template)
        pairs = zip(self.pending.entries, outcomes, strict=True)
        clusters = clusterer.cluster_strictly(entry for entry, outcome in pairs if outcome.status == "added")
        stored_palms = find_stored_palms(transaction, checker, checker.select_searchable(stored))
        replaced = []
        for palm in clusterer.merge_palms(clusters, stored_palms):
            if palm.candidates and palm.hand not in {entry.hand for entry in palm.candidates}:
                raise InputError(
                    f"This palm is enrolled as the {palm.hand} hand. Pass hand={palm.hand!r} to replace it.",
                    code="missing_hand",
                    parameters=["hand"],
                )
            if palm.candidates:
                replaced += [entry for entry in palm.anchors if entry.template not in kept_ids]
        return replaced
