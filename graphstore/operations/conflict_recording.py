"""Keeping held-back captures and the findings of `dedupe` for review."""

import json
import logging
import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..model.attributes import AttributeChanges
from ..model.label import may_share_palm
from ..model.template import StoredTemplate, TemplateMetadata
from ..storage.connection import Database, Transaction
from ..storage.repository import conflicts, listing
from ..storage.repository.conflicts import ConflictRecord
from .conflicts import EnrolmentConflict
from .deduplication import LabelConflict

logger = logging.getLogger(__name__)


class HeldCapture(NamedTuple):
    """A capture that enrolment holds back."""

    stored: StoredTemplate
    conflict: EnrolmentConflict
    attributes: AttributeChanges


def record_held_captures(
    transaction: Transaction, captures: Sequence[HeldCapture], max_count: int
) -> dict[int, str]:
    """Keep the `captures` that are not kept yet, up to `max_count` in all. Return the conflict ids by seq."""
    if not captures or not conflicts.read_retention_days(transaction):
        return {}
    cutoff = conflicts.read_expiry_cutoff(transaction)
    free_count = max_count - conflicts.count_held(transaction, cutoff)
    hashes = {capture.stored.template.sha256 for capture in captures}
    existing = conflicts.find_held(transaction, hashes, cutoff)
    ids_by_key = {(record.sha256, record.subject, record.hand): record.id for record in existing}
    rows: list[dict[str, Any]] = []
    ids_by_seq = {}
    for capture in captures:
        stored = capture.stored
        key = stored.template.sha256, stored.label.subject, stored.label.hand
        if key not in ids_by_key and len(rows) < free_count:
            record = _create_held_record(capture)
            rows.append(record.to_properties(stored.template))
            ids_by_key[key] = record.id
        if key in ids_by_key:
            ids_by_seq[stored.seq] = ids_by_key[key]
    conflicts.create_nodes(transaction, rows)
    return ids_by_seq


def delete_superseded_captures(transaction: Transaction, added: Sequence[TemplateMetadata]) -> None:
    """Delete the held-back captures whose images are now enrolled, by force or under a corrected label."""
    if not added:
        return
    superseded = {
        record: entry
        for record in conflicts.find_held(transaction, {entry.sha256 for entry in added})
        for entry in added
        # A `duplicate_image` is about exactly this: that the image is enrolled under another label.
        if entry.sha256 == record.sha256
        and (record.code != "duplicate_image" or may_share_palm(record, entry))
    }
    if superseded:
        conflicts.delete_conflicts(transaction, [record.id for record in superseded])
        conflicts.update_labels(transaction, {record.template: entry for record, entry in superseded.items()})


def record_findings(
    database: Database, findings: Sequence[LabelConflict], max_count: int
) -> list[LabelConflict]:
    """Return the `findings` that no review has dismissed. The first `max_count` replace the recorded ones."""
    different = conflicts.list_different_subjects(database, {finding.subject for finding in findings})
    findings = [
        finding for finding in findings if finding.other_subject not in different.get(finding.subject, ())
    ]
    if len(findings) > max_count:
        logger.warning("Only the first %s findings are kept for review.", f"{max_count:,}")
    if findings or any(record.origin == "dedupe" for record in conflicts.list_conflicts(database)):
        database.execute_write(lambda transaction: _replace_findings(transaction, findings[:max_count]))
    return findings


def _replace_findings(transaction: Transaction, findings: Sequence[LabelConflict]) -> None:
    """A finding that is already recorded keeps its id."""
    obsolete_ids = {
        frozenset((record.template, record.other_template)): record.id
        for record in conflicts.list_conflicts(transaction)
        if record.origin == "dedupe"
    }
    ids = {template for finding in findings for template in (finding.template, finding.other_template)}
    labels = {
        entry.template: (entry.subject, entry.hand) for entry in listing.find_metadata(transaction, ids=ids)
    }
    rows = []
    for finding in findings:
        # A template may have been deleted or relabelled since it was compared.
        is_current = labels.get(finding.template) == (finding.subject, finding.hand)
        is_current &= labels.get(finding.other_template) == (finding.other_subject, finding.other_hand)
        if is_current and not obsolete_ids.pop(frozenset((finding.template, finding.other_template)), None):
            rows.append(_create_finding_record(finding).to_properties())
    conflicts.delete_conflicts(transaction, obsolete_ids.values())
    conflicts.create_nodes(transaction, rows)


def _create_held_record(capture: HeldCapture) -> ConflictRecord:
    stored, conflict, attributes = capture
    return ConflictRecord(
        id=secrets.token_hex(8),
        origin="enrolment",
        code=conflict.code,
        created=time.time(),
        subject=stored.label.subject,
        hand=stored.label.hand,
        template=stored.id,
        other_subject=conflict.subject,
        other_hand=conflict.hand,
        other_template=conflict.template or conflict.pending_template,
        score=conflict.score,
        sha256=stored.template.sha256,
        session=stored.label.session,
        sample=stored.label.sample,
        source=stored.source,
        attributes=json.dumps(dict(attributes)) if attributes else None,
    )


def _create_finding_record(finding: LabelConflict) -> ConflictRecord:
    return ConflictRecord(
        id=secrets.token_hex(8),
        origin="dedupe",
        code=finding.kind,
        created=time.time(),
        subject=finding.subject,
        hand=finding.hand,
        template=finding.template,
        other_subject=finding.other_subject,
        other_hand=finding.other_hand,
        other_template=finding.other_template,
        score=finding.score,
    )
