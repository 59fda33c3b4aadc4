"""The actions that resolve a conflict."""

import json
from dataclasses import dataclass

from ..errors import InputError
from ..model.label import Label, format_palm, rename_in_sample
from ..model.template import create_stored_template
from ..model.template_filter import TemplateFilter
from ..model.types import ConflictAction, Hand
from ..storage.audit_log import AuditLog
from ..storage.connection import Database, Transaction
from ..storage.repository import attributes, conflicts, listing, metadata
from ..storage.repository.conflicts import ConflictRecord
from .deletion import delete_templates
from .erasure import Erasure
from .presentation_enrolment import PresentationEnroller
from .presentation_writer import PresentationOptions
from .relabelling import LabelChange, Relabeller


@dataclass(frozen=True)
class ConflictResolver:
    """Applies a reviewer's decision. The caller must hold `lock_for_writing`."""

    database: Database
    audit_log: AuditLog
    erasure: Erasure
    enroller: PresentationEnroller
    relabeller: Relabeller

    def apply_action(
        self,
        record: ConflictRecord,
        action: ConflictAction,
        subject: str | None,
        hand: Hand | None,
        force: bool,
    ) -> str | None:
        """Resolve `record`, and return the id of its template unless that is discarded.

        `subject` is a stored spelling. See `Conflicts.resolve` for the rest.
        """
        is_held = record.origin == "enrolment"
        own_label = Label(record.subject, record.hand)
        match action:
            case "enrol":
                return self._enrol(record, own_label, force=True)
            case "different" if is_held:
                template_id = self._enrol(record, own_label, force, record.other_subject)
                self._dismiss_findings(record)
                return template_id
            case "different":
                self._dismiss_findings(record)
            case "discard":
                self._discard(record)
                return None
            case "move" if is_held:
                return self._enrol(record, _select_move_target(record, subject, hand), force)
            case "move":
                target = _select_move_target(record, subject, hand)
                change = LabelChange(target.subject, target.hand)
                self.relabeller.relabel(TemplateFilter(template=record.template), change, True, force)
            case "merge":
                kept_subject = self._merge(record, subject or record.other_subject, force)
                if is_held:
                    return self._enrol(record, Label(kept_subject, _select_hand(record)), force=True)
        self.database.execute_write(lambda transaction: conflicts.delete_conflicts(transaction, [record.id]))
        return record.template

    def _enrol(
        self, record: ConflictRecord, target: Label, force: bool, different_subject: str | None = None
    ) -> str | None:
        template = conflicts.fetch_held_template(self.database, record.id)
        if template is None:
            raise InputError(
                f"The capture of conflict {record.id} is damaged. Discard it, and enrol its image again.",
                code="invalid_template",
            )
        source, changes = None, {}
        # The path and the attributes describe the subject that the capture was labelled with.
        if target.subject == record.subject:
            stored_values = attributes.read_attributes(self.database, [record.subject]).get(
                record.subject, {}
            )
            given_values = json.loads(record.attributes or "{}")
            changes = {name: value for name, value in given_values.items() if name not in stored_values}
            source = record.source
        sample = rename_in_sample(record.sample, record.subject, target.subject)
        label = Label(target.subject, target.hand, record.session, sample)
        options = PresentationOptions(
            force, attributes=changes, conflict_id=record.id, different_subject=different_subject
        )
        [outcome] = self.enroller.enrol_templates([create_stored_template(label, source, template)], options)
        return outcome.template

    def _discard(self, record: ConflictRecord) -> None:
        def delete_conflict(transaction: Transaction) -> None:
            conflicts.delete_conflicts(transaction, [record.id])
            metadata.record_pending_erasure(transaction)
            metadata.end_import(transaction)  # resuming it would restore what was deleted

        self.erasure.prepare()
        if record.origin == "dedupe" and listing.find_metadata(self.database, ids=[record.template]):
            delete_templates(self.database, self.audit_log, [TemplateFilter(template=record.template)])
        else:
            self.database.execute_write(delete_conflict, check_free_space=False)
        self.erasure.finish_on_close()

    def _merge(self, record: ConflictRecord, kept_subject: str, force: bool) -> str:
        """Join the two sides under `kept_subject`, and return it."""
        if kept_subject not in (record.subject, record.other_subject):
            raise InputError(
                f"`subject` must be the id to keep, {record.subject!r} or {record.other_subject!r}.",
                parameters=["subject"],
            )
        merged_subject = record.other_subject if kept_subject == record.subject else record.subject
        if merged_subject == kept_subject:
            selection, change = (
                TemplateFilter(record.subject, record.hand),
                LabelChange(hand=record.other_hand),
            )
            self.relabeller.relabel(selection, change, True, force)
        elif listing.find_metadata(self.database, subjects=[merged_subject]):
            self.relabeller.relabel(TemplateFilter(merged_subject), LabelChange(kept_subject), True, force)
        else:
            self.database.execute_write(
                lambda transaction: conflicts.rename_subject(transaction, merged_subject, kept_subject)
            )
        return kept_subject

    def _dismiss_findings(self, record: ConflictRecord) -> None:
        """Mark the two subjects as different people, and delete every finding between them."""
        pair = {record.subject, record.other_subject}

        def mark_and_delete(transaction: Transaction) -> None:
            conflicts.mark_different(transaction, record.subject, record.other_subject)
            ids = [
                other.id
                for other in conflicts.list_conflicts(transaction)
                if other.origin == "dedupe" and {other.subject, other.other_subject} == pair
            ]
            conflicts.delete_conflicts(transaction, ids)

        self.database.execute_write(mark_and_delete)


def _select_hand(record: ConflictRecord) -> Hand:
    """Return the hand under which the first side joins the other side's subject."""
    return record.hand if record.other_hand == "unknown" else record.other_hand


def _select_move_target(record: ConflictRecord, subject: str | None, hand: Hand | None) -> Label:
    subject = subject or record.other_subject
    target = Label(
        subject, hand or (_select_hand(record) if subject == record.other_subject else record.hand)
    )
    if target == Label(record.subject, record.hand):
        raise InputError(
            f"The label is already {format_palm(target)}. Name another with `subject` or `hand`.",
            code="missing_target",
            parameters=["subject", "hand"],
        )
    return target
