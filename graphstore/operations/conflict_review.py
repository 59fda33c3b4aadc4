"""Listing, reading and resolving the conflicts that await review."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from ..errors import InputError, NotFound
from ..model.attributes import Where, matches_where, normalize_where
from ..model.conflict import Conflict, Resolution
from ..model.graph import VeinGraph
from ..model.label import validate_hand, validate_text
from ..model.page import DEFAULT_PAGE_SIZE, Page, create_page, decode_cursor, validate_limit
from ..model.types import ConflictAction, Hand
from ..storage.connection import Database
from ..storage.cypher_values import to_json_value
from ..storage.repository import attributes, conflicts, listing, subjects
from ..storage.repository.conflicts import ConflictRecord
from . import retrieval
from .conflict_resolution import ConflictResolver

MAX_RETENTION_DAYS = 3650


class Conflicts:
    """The held-back captures and `dedupe` findings of one store. It is `Store.conflicts`.

    With `where`, a method sees only the conflicts whose subjects both match. A subject who is not enrolled is
    matched by the attributes that were given with its held-back capture.
    """

    def __init__(self, resolver: ConflictResolver) -> None:
        self._database = resolver.database
        self._resolver = resolver

    def list(
        self, cursor: str | None = None, limit: int = DEFAULT_PAGE_SIZE, where: Where | None = None
    ) -> Page[Conflict]:
        """Return a page of up to `limit` conflicts, oldest first, without graphs. Raises InputError."""
        validate_limit(limit)
        after = decode_cursor(cursor)
        described = _describe_records(self._database, _read_records(self._database, where))
        remaining = sorted((item for item in described if _get_sort_key(item) > after), key=_get_sort_key)
        return create_page(remaining, limit, _get_sort_key)

    def get(self, id: str, where: Where | None = None) -> Conflict:
        """Return one conflict with the graphs of both sides. Raises NotFound."""
        records = _read_records(self._database, where)
        record = _find_record(records, id)
        [conflict] = _describe_records(self._database, [record])
        is_held = record.origin == "enrolment"
        return replace(
            conflict,
            graph=self._fetch_held_graph(record) if is_held else self._fetch_graph(record.template, []),
            other_graph=self._fetch_graph(record.other_template, records),
        )

    def resolve(
        self,
        id: str,
        action: ConflictAction,
        subject: str | None = None,
        hand: Hand | None = None,
        *,
        force: bool = False,
        where: Where | None = None,
    ) -> Resolution:
        """Apply one of the conflict's `actions`, and remove the conflict.

        Args:
            id: The conflict's id.
            action: `enrol` accepts a held-back capture under its own label. `move` gives the capture or the
                template another label. `merge` joins both subjects. `discard` deletes the capture or the
                template, which is then erased. `different` marks the subjects as different people, and enrols
                a held-back capture.
            subject: For `move`, the new subject; for `merge`, the id to keep. By default the other side's.
            hand: For `move`, the new hand. By default the other side's, if the subject is.
            force: Skips the label checks of `move`, `merge` and `different`.
            where: Attribute values that both subjects, and that of a `move`, must have.

        Raises:
            NotFound: There is no such conflict.
            HeldBack: The capture also conflicts under the resulting label. Nothing was changed.
            InputError: The action does not apply, or would join palms that do not match.
        """
        database = self._database
        with database.directory.lock_for_writing():
            record = _find_record(_read_records(database, where), id)
            _validate_request(_describe_records(database, [record])[0], action, subject, hand)
            if subject is not None:
                subject = subjects.resolve_subjects(database, [subject])[subject]
                if where and subject not in (record.subject, record.other_subject):
                    _require_target_within(database, subject, where)
            template_id = self._resolver.apply_action(record, action, subject, hand, force)
            resolution = Resolution(id, action)
            if template_id is not None:
                entry = listing.find_metadata(database, ids=[template_id])[0]
                resolution = Resolution(id, action, entry.subject, entry.hand, template_id)
            self._resolver.audit_log.append(
                "resolve_conflict",
                [resolution.subject] if resolution.subject else [],
                [template_id] if template_id else [],
                conflict=id,
                resolution=action,
                forced=force,
            )
        return resolution

    def get_retention_days(self) -> float:
        """Return the age, in days, at which a conflict expires."""
        return conflicts.read_retention_days(self._database)

    def set_retention_days(self, days: float) -> None:
        """Store the age at which every conflict expires, existing ones too. With 0, none is kept."""
        if not isinstance(days, int | float) or not 0 <= days <= MAX_RETENTION_DAYS:
            raise InputError(
                f"`days` must be from 0 to {MAX_RETENTION_DAYS:,}, not {days!r}.", parameters=["days"]
            )
        self._resolver.erasure.delete_expired_conflicts()  # a longer retention must not restore them
        self._database.execute_write(partial(conflicts.set_retention_days, days=float(days)))
        self._resolver.audit_log.append("set_conflict_retention", days=days)
        self.expire()

    def expire(self) -> int:
        """Delete the expired conflicts, which are already hidden, and return their number.

        Closing the store then erases them from the disk.
        """
        self._resolver.erasure.expire_on_close()
        return self._resolver.erasure.delete_expired_conflicts()

    def _fetch_held_graph(self, record: ConflictRecord) -> VeinGraph | None:
        template = conflicts.fetch_held_template(self._database, record.id)
        return template.graph if template else None

    def _fetch_graph(self, template_id: str | None, records: Sequence[ConflictRecord]) -> VeinGraph | None:
        """Return the graph of a stored template, or else of a capture that one of `records` holds."""
        if template_id is not None:
            with suppress(NotFound):
                return retrieval.fetch_template(self._database, template_id).template.graph
        held = next((record for record in records if record.template == template_id), None)
        return self._fetch_held_graph(held) if held else None


def _read_records(database: Database, where: Where | None) -> list[ConflictRecord]:
    """Return the conflicts that have not expired, and whose subjects match `where`."""
    conditions = normalize_where(where)
    records = conflicts.list_conflicts(database, conflicts.read_expiry_cutoff(database))
    if not conditions:
        return records
    ids = {subject for record in records for subject in (record.subject, record.other_subject)}
    stored_values = to_json_value(attributes.read_attributes(database, ids))
    enrolled_ids = subjects.find_enrolled_subjects(database, ids)
    given_values = {record.subject: record.attributes for record in records if record.attributes}

    def is_within(subject: str, given: str | None) -> bool:
        values = {} if subject in enrolled_ids else json.loads(given or "{}")
        return matches_where(values | stored_values.get(subject, {}), conditions)

    return [
        record
        for record in records
        if is_within(record.subject, record.attributes)
        and is_within(record.other_subject, given_values.get(record.other_subject))
    ]


def _find_record(records: Sequence[ConflictRecord], conflict_id: str) -> ConflictRecord:
    for record in records:
        if record.id == conflict_id:
            return record
    raise NotFound(
        f"This store has no conflict {conflict_id!r:.80}. It may have been resolved, or have expired.",
        code="conflict_not_found",
        conflict=conflict_id,
    )


def _describe_records(database: Database, records: Sequence[ConflictRecord]) -> list[Conflict]:
    retention = timedelta(days=conflicts.read_retention_days(database))
    other_ids = {record.other_template for record in records if record.other_template}
    enrolled_ids = listing.find_existing_ids(database, other_ids)
    return [
        Conflict(
            id=record.id,
            origin=record.origin,
            code=record.code,
            subject=record.subject,
            hand=record.hand,
            template=record.template if record.origin == "dedupe" else None,
            source=record.source,
            other_subject=record.other_subject,
            other_hand=record.other_hand,
            other_template=record.other_template if record.other_template in enrolled_ids else None,
            score=record.score,
            created=datetime.fromtimestamp(record.created, UTC),
            expires=datetime.fromtimestamp(record.created, UTC) + retention,
        )
        for record in records
    ]


def _get_sort_key(conflict: Conflict) -> str:
    return conflict.created.isoformat(timespec="microseconds") + conflict.id


def _validate_request(
    conflict: Conflict, action: ConflictAction, subject: str | None, hand: Hand | None
) -> None:
    if action not in conflict.actions:
        raise InputError(
            f"`action` must be one of {', '.join(conflict.actions)} for this {conflict.code} conflict, "
            f"not {action!r:.80}.",
            code="invalid_action",
            parameters=["action"],
            actions=conflict.actions,
        )
    if subject is not None:
        validate_text("subject", subject)
        if action not in ("move", "merge"):
            raise InputError("`subject` applies only to move and merge.", parameters=["subject"])
    if hand is not None:
        validate_hand("hand", hand)
        if action != "move":
            raise InputError("`hand` applies only to move.", parameters=["hand"])


def _require_target_within(database: Database, subject: str, where: Where) -> None:
    stored_values = attributes.read_attributes(database, [subject]).get(subject, {})
    if not matches_where(to_json_value(stored_values), where):
        raise NotFound(f"This store has no subject {subject!r} that matches `where`.", subject=subject)
