"""Correction of labels."""

from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..index.synchronizer import IndexSynchronizer
from ..model.label import normalize_text, rename_in_sample, validate_hand, validate_text
from ..model.template import TemplateMetadata
from ..model.template_filter import TemplateFilter
from ..model.types import Hand
from ..profiles import Profile
from ..storage.audit_log import AuditLog
from ..storage.connection import Database, Transaction
from ..storage.repository import comparisons, conflicts, labels, listing, metadata, subjects
from .merge_check import find_merge_conflict


@dataclass(frozen=True)
class LabelChange:
    """The new values of a label's fields. None keeps each template's own."""

    subject: str | None = None
    hand: Hand | None = None
    session: str | None = None
    sample: str | None = None

    def __post_init__(self) -> None:
        texts = {"to_subject": self.subject, "to_session": self.session, "to_sample": self.sample}
        for parameter, text in texts.items():
            if text is not None:
                validate_text(parameter, text)
        if self.hand is not None:
            validate_hand("to_hand", self.hand)
        elif not any(texts.values()):
            raise InputError(
                "`to_subject`, `to_hand`, `to_session` or `to_sample` is required.",
                parameters=[*texts, "to_hand"],
            )


@dataclass(frozen=True)
class Relabeller:
    """Changes the labels of one store's templates, and logs each change."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    audit_log: AuditLog

    def relabel(self, template_filter: TemplateFilter, change: LabelChange, merge: bool, force: bool) -> int:
        """See `Store.relabel`."""
        template_filter.require_target()

        def apply_change(transaction: Transaction) -> tuple[list[TemplateMetadata], str]:
            selection = subjects.resolve_filter(transaction, template_filter)
            entries = listing.select_metadata(transaction, selection)
            if not entries:
                raise selection.create_not_found_error()
            target = TemplateFilter(
                _resolve_new_subject(transaction, entries[0].subject, change), change.hand
            )
            if change.subject or change.hand:
                # Two people under one id are hard to separate again, so a typing error must not merge them.
                if selection.template is None and not merge:
                    _require_no_merge(
                        transaction, entries, replace(target, hand=change.hand or selection.hand)
                    )
                if not force:
                    self._require_same_palm(transaction, entries, target)
                _move_templates(transaction, selection, entries, target)
            updates = {
                entry.template: _get_updated_properties(entry, str(target.subject), change)
                for entry in entries
            }
            labels.set_template_properties(transaction, updates)
            metadata.increment_subject_revision(transaction)
            metadata.end_import(transaction)  # resuming it would add templates under the old label
            return entries, str(target.subject)

        # The lock also covers the log, so that an erasure cannot come between the commit and its entry.
        with self.database.directory.lock_for_writing():
            entries, new_subject = self.database.execute_write(apply_change)
            ids = [entry.template for entry in entries]
            self.audit_log.append(
                "relabel", [entries[0].subject, new_subject], ids, hand=change.hand, forced=force
            )
        return len(entries)

    def _require_same_palm(
        self, transaction: Transaction, entries: list[TemplateMetadata], target: TemplateFilter
    ) -> None:
        moved = [
            replace(entry, subject=str(target.subject), hand=target.hand or entry.hand) for entry in entries
        ]
        existing = set(listing.select_metadata(transaction, TemplateFilter(target.subject))) - set(entries)
        is_rename = not existing and target.hand is None
        is_hand_cleared = (
            (target.subject, target.hand) == (entries[0].subject, "unknown")
            and len({entry.hand for entry in entries}) == 1
            and all(entry.hand != "unknown" for entry in existing)
        )
        if is_rename or is_hand_cleared:  # neither joins anything
            return
        existing_entries = sorted(existing, key=lambda entry: entry.seq)
        if conflict := find_merge_conflict(
            transaction, self.profile, self.synchronizer, moved, existing_entries
        ):
            raise InputError(
                f"That would join two different palms: {conflict}. Pass force=True to join them anyway.",
                code="different_palms",
                parameters=["force"],
            )


def _resolve_new_subject(transaction: Transaction, old_subject: str, change: LabelChange) -> str:
    if change.subject is None:
        return old_subject
    new_subject = normalize_text(change.subject)
    if new_subject == normalize_text(old_subject):  # a request to make the stored spelling canonical
        return new_subject
    return subjects.resolve_subjects(transaction, [change.subject])[change.subject]


def _require_no_merge(
    transaction: Transaction, entries: list[TemplateMetadata], target: TemplateFilter
) -> None:
    if not set(listing.select_metadata(transaction, target)) <= set(entries):
        raise InputError(
            f"The {target} already has templates. Pass merge=True to merge them.",
            code="label_in_use",
            parameters=["merge"],
            subject=target.subject,
            hand=target.hand,
        )
    if target.hand and len({entry.hand for entry in entries}) > 1:
        raise InputError(
            "That would merge the subject's hands. Select one with `hand`, or pass merge=True.",
            code="label_in_use",
            parameters=["hand", "merge"],
        )


def _move_templates(
    transaction: Transaction,
    selection: TemplateFilter,
    entries: list[TemplateMetadata],
    target: TemplateFilter,
) -> None:
    """Whole palms and subjects take their user data along. Single templates leave it where it is."""
    subject, ids = entries[0].subject, [entry.template for entry in entries]
    if selection.template is None and selection.session is None:
        labels.move_palms(transaction, subject, selection.hand, str(target.subject), target.hand)
    else:
        labels.move_templates(transaction, ids, target.subject, target.hand)
    comparisons.update_genuine_flags(transaction, ids)
    conflicts.update_labels(
        transaction, {entry.template: entry for entry in listing.find_metadata(transaction, ids=ids)}
    )
    if selection == TemplateFilter(subject) and target.subject != subject:
        conflicts.rename_subject(transaction, subject, str(target.subject))
    labels.delete_unused_labels(transaction, subject, [entry.hand for entry in entries])


def _get_updated_properties(entry: TemplateMetadata, new_subject: str, change: LabelChange) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    if new_subject != entry.subject:
        # Paths usually name the subject, and so do samples that were read from file names.
        properties["source"] = None
        properties["sample"] = rename_in_sample(entry.sample, entry.subject, new_subject)
    if change.session:
        properties["session"] = normalize_text(change.session)
    if change.sample:
        properties["sample"] = normalize_text(change.sample)
    return properties
