"""Conflicts that await review, and the pairs of subjects that a review found to be different people.

A conflict is one node with no relationships, and holds a held-back capture's template as encoded properties.
No query on the graph model can reach it, and export and compaction copy it as they copy user data. The number
of conflicts is capped, so a scan of the label needs no index, which an erasure would have to rebuild.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ...model import codec
from ...model.conflict import ConflictCode, ConflictOrigin, FindingCode
from ...model.label import rename_in_sample
from ...model.template import Template, TemplateMetadata
from ...model.types import Hand
from ..connection import Reader, Transaction
from . import labels, metadata
from .graph_model import CONFLICT_KEYS, DIFFERENT_TYPE

DEFAULT_RETENTION_DAYS = 30
SECONDS_PER_DAY = 86_400

RECORD_PROJECTION = f"c {{{', '.join(f'.{key}' for key in CONFLICT_KEYS)}}} AS properties"

LIST_CONFLICTS_QUERY = f"""
MATCH (c:GraphstoreConflict) WHERE c.created > $min_created RETURN {RECORD_PROJECTION}
ORDER BY c.created, c.id
"""
FIND_BY_HASH_QUERY = f"""
MATCH (c:GraphstoreConflict) WHERE c.sha256 IN $hashes AND c.created > $min_created RETURN {RECORD_PROJECTION}
"""
COUNT_HELD_QUERY = """
MATCH (c:GraphstoreConflict {origin: 'enrolment'}) WHERE c.created > $min_created RETURN count(c) AS count
"""
READ_NODES_QUERY = "MATCH (c:GraphstoreConflict) WHERE c.id IN $ids RETURN properties(c) AS properties"
CREATE_CONFLICTS_QUERY = "UNWIND $rows AS row CREATE (c:GraphstoreConflict) SET c = row"

DELETE_CLAUSES = (
    "WITH c, c.subject AS subject, c.other_subject AS other DETACH DELETE c RETURN subject, other"
)
DELETE_BY_ID_QUERY = f"MATCH (c:GraphstoreConflict) WHERE c.id IN $ids {DELETE_CLAUSES}"
DELETE_BY_LABEL_QUERY = f"""
MATCH (c:GraphstoreConflict)
WHERE any(side IN [[c.subject, c.hand], [c.other_subject, c.other_hand]]
  WHERE side[0] = $subject AND side[1] IN $hands)
{DELETE_CLAUSES}"""
# A held-back capture outlives the template that it conflicts with, unless that was its subject's last.
DELETE_BY_TEMPLATE_QUERY = f"""
MATCH (c:GraphstoreConflict)
WHERE (c.origin = 'dedupe' AND (c.template IN $ids OR c.other_template IN $ids))
  OR (c.other_subject IN $subjects
    AND NOT EXISTS {{ (:Subject {{id: c.other_subject}})-[:HAS_PALM]->()-[:HAS_TEMPLATE]->() }})
{DELETE_CLAUSES}"""
CLEAR_OTHER_TEMPLATE_QUERY = """
MATCH (c:GraphstoreConflict) WHERE c.other_template IN $ids REMOVE c.other_template
"""

LIST_EXPIRED_QUERY = """
MATCH (s:Store {key: 0}) WITH $now - $day * coalesce(s.conflict_retention_days, $default_days) AS max_created
MATCH (c:GraphstoreConflict) WHERE c.created <= max_created RETURN c.id AS id, c.origin AS origin
"""
READ_RETENTION_QUERY = "MATCH (s:Store {key: 0}) RETURN s.conflict_retention_days AS days"

# $entries maps a template's id to its new [id, subject, hand].
UPDATE_OTHER_SIDES_QUERY = """
MATCH (c:GraphstoreConflict) WITH c, $entries[c.other_template] AS entry WHERE entry IS NOT NULL
SET c.other_template = entry[0], c.other_subject = entry[1], c.other_hand = entry[2]
"""
UPDATE_FINDINGS_QUERY = """
MATCH (c:GraphstoreConflict {origin: 'dedupe'}) WITH c, $entries[c.template] AS entry WHERE entry IS NOT NULL
SET c.subject = entry[1], c.hand = entry[2]
"""
DELETE_OBSOLETE_FINDINGS_QUERY = """
MATCH (c:GraphstoreConflict {origin: 'dedupe'})
WHERE CASE c.code
  WHEN 'duplicate'
    THEN c.subject = c.other_subject AND (c.hand = c.other_hand OR 'unknown' IN [c.hand, c.other_hand])
  ELSE c.subject <> c.other_subject
END
DETACH DELETE c
"""
# A path usually names the subject.
RENAME_SUBJECT_QUERY = """
MATCH (c:GraphstoreConflict)
CALL (c) { WITH c WHERE c.subject = $subject SET c.subject = $new_subject, c.sample = $samples[c.id]
  REMOVE c.source }
CALL (c) { WITH c WHERE c.other_subject = $subject SET c.other_subject = $new_subject }
"""

MARK_DIFFERENT_QUERY = f"""
MERGE (a:Subject {{id: $subject}}) MERGE (b:Subject {{id: $other_subject}}) MERGE (a)-[:{DIFFERENT_TYPE}]-(b)
"""
LIST_DIFFERENT_QUERY = f"""
UNWIND $ids AS id MATCH (s:Subject {{id: id}}) USING INDEX s:Subject(id) WITH s SKIP 0
MATCH (s)-[:{DIFFERENT_TYPE}]-(other) WHERE other <> s
RETURN s.id AS subject, collect(other.id) AS others
"""


@dataclass(frozen=True)
class ConflictRecord:
    """A conflict's node, without the held-back template. The field names are the stored format."""

    id: str
    origin: ConflictOrigin
    code: ConflictCode | FindingCode
    created: float  # seconds since the epoch
    subject: str
    hand: Hand
    template: str  # for a held-back capture, the id that it would have had
    other_subject: str
    other_hand: Hand
    other_template: str | None  # a stored template, or another conflict's `template`; None once deleted
    score: float | None
    # The remaining fields are those of a held-back capture.
    sha256: str | None = None
    session: str | None = None
    sample: str | None = None
    source: str | None = None
    attributes: str | None = None  # the JSON of those given at enrolment

    def to_properties(self, template: Template | None = None) -> dict[str, Any]:
        """Return the properties of the node, with those of the held-back `template`."""
        fields = codec.encode_template(template) if template else {}
        return {key: getattr(self, key) for key in CONFLICT_KEYS} | fields


def read_retention_days(reader: Reader) -> float:
    """Return the age, in days, at which a conflict expires."""
    days = reader.read(READ_RETENTION_QUERY)[0]["days"]
    return float(DEFAULT_RETENTION_DAYS if days is None else days)


def set_retention_days(transaction: Transaction, days: float) -> None:
    """Set the age, in days, at which a conflict expires."""
    transaction.write(metadata.SET_PROPERTIES_QUERY, properties={"conflict_retention_days": days})


def read_expiry_cutoff(reader: Reader) -> float:
    """Return the latest creation time, in seconds since the epoch, of a conflict that has expired."""
    return time.time() - read_retention_days(reader) * SECONDS_PER_DAY


def list_conflicts(reader: Reader, min_created: float = -float("inf")) -> list[ConflictRecord]:
    """Return the conflicts that were created after `min_created`, oldest first."""
    records = reader.read(LIST_CONFLICTS_QUERY, min_created=min_created)
    return [ConflictRecord(**record["properties"]) for record in records]


def find_held(
    reader: Reader, hashes: Iterable[str], min_created: float = -float("inf")
) -> list[ConflictRecord]:
    """Return the held-back captures of these images that were created after `min_created`."""
    records = reader.read(FIND_BY_HASH_QUERY, hashes=list(hashes), min_created=min_created)
    return [ConflictRecord(**record["properties"]) for record in records]


def count_held(reader: Reader, min_created: float) -> int:
    """Return the number of held-back captures that were created after `min_created`."""
    return int(reader.read(COUNT_HELD_QUERY, min_created=min_created)[0]["count"])


def read_nodes(reader: Reader, ids: Iterable[str]) -> list[dict[str, Any]]:
    """Return every property of each of these conflicts."""
    return [record["properties"] for record in reader.read(READ_NODES_QUERY, ids=list(ids))]


def fetch_held_template(reader: Reader, conflict_id: str) -> Template | None:
    """Return a conflict's held-back template, or None if it is deleted or damaged."""
    try:
        return codec.decode_template(read_nodes(reader, [conflict_id])[0])
    except InputError, ValueError, TypeError, LookupError:
        return None


def create_nodes(transaction: Transaction, rows: Sequence[dict[str, Any]]) -> None:
    """Create a conflict from each of `rows`, which `to_properties` or `read_nodes` returned."""
    if rows:
        transaction.write(CREATE_CONFLICTS_QUERY, rows=list(rows))


def delete_conflicts(transaction: Transaction, ids: Iterable[str]) -> None:
    """Delete the conflicts with these `ids`."""
    if id_list := list(ids):
        _delete(transaction, DELETE_BY_ID_QUERY, ids=id_list)


def delete_by_label(transaction: Transaction, subject: str, hands: Sequence[Hand]) -> int:
    """Delete the conflicts that have one of these palms on either side, and return their number."""
    return _delete(transaction, DELETE_BY_LABEL_QUERY, subject=subject, hands=list(hands))


def remove_deleted_templates(transaction: Transaction, entries: Sequence[TemplateMetadata]) -> None:
    """Remove every reference to these templates, which have just been deleted."""
    ids, subjects = [entry.template for entry in entries], list({entry.subject for entry in entries})
    _delete(transaction, DELETE_BY_TEMPLATE_QUERY, ids=ids, subjects=subjects)
    transaction.write(CLEAR_OTHER_TEMPLATE_QUERY, ids=ids)


def list_expired(reader: Reader) -> dict[str, ConflictOrigin]:
    """Return the origin of each expired conflict, by id."""
    records = reader.read(
        LIST_EXPIRED_QUERY, now=time.time(), day=SECONDS_PER_DAY, default_days=DEFAULT_RETENTION_DAYS
    )
    return {record["id"]: record["origin"] for record in records}


def has_expired_capture(reader: Reader) -> bool:
    """Return whether a held-back capture has expired, and is not yet deleted."""
    return "enrolment" in list_expired(reader).values()


def delete_expired(transaction: Transaction) -> int:
    """Delete the expired conflicts, record their captures' erasure as pending, and return their number."""
    origins = list_expired(transaction)
    delete_conflicts(transaction, origins)
    if "enrolment" in origins.values():
        metadata.record_pending_erasure(transaction)
    return len(origins)


def update_labels(transaction: Transaction, entries_by_old_id: dict[str, TemplateMetadata]) -> None:
    """Point the conflicts at these templates' new ids and labels, and delete the findings that this ends."""
    entries = {old: [entry.template, entry.subject, entry.hand] for old, entry in entries_by_old_id.items()}
    for query in UPDATE_OTHER_SIDES_QUERY, UPDATE_FINDINGS_QUERY, DELETE_OBSOLETE_FINDINGS_QUERY:
        transaction.write(query, entries=entries)


def rename_subject(transaction: Transaction, subject: str, new_subject: str) -> None:
    """Replace `subject` on either side of every conflict."""
    samples = {
        record.id: rename_in_sample(record.sample, subject, new_subject)
        for record in list_conflicts(transaction)
        if record.subject == subject
    }
    transaction.write(RENAME_SUBJECT_QUERY, subject=subject, new_subject=new_subject, samples=samples)


def mark_different(transaction: Transaction, subject: str, other_subject: str) -> None:
    """Record that two subjects are different people. A subject that does not exist yet is created."""
    transaction.write(MARK_DIFFERENT_QUERY, subject=subject, other_subject=other_subject)


def list_different_subjects(reader: Reader, ids: Iterable[str]) -> dict[str, frozenset[str]]:
    """Return, for those of the subjects `ids` that have any, the subjects that are marked as other people."""
    records = reader.read(LIST_DIFFERENT_QUERY, ids=list(ids))
    return {record["subject"]: frozenset(record["others"]) for record in records}


def _delete(transaction: Transaction, query: str, **parameters: Any) -> int:
    """Also delete each subject that `mark_different` created for a capture that was never enrolled."""
    records = transaction.write(query, **parameters)
    subjects = {subject for record in records for subject in record.values()}
    for subject in list_different_subjects(transaction, subjects) if subjects else ():
        labels.delete_unused_labels(transaction, subject, [])
    return len(records)
