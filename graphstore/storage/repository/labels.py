"""Subjects and palms: moving templates between them, merging them and removing them."""

from collections.abc import Sequence
from typing import Any

from ...model.types import Hand
from ..connection import Transaction
from .node_merging import merge_nodes, merge_properties

MOVE_TEMPLATES_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) WITH t SKIP 0
MATCH (s:Subject)-[:HAS_PALM]->(p)-[old_link:HAS_TEMPLATE]->(t)
WITH t, old_link, coalesce($subject, s.id) AS subject, coalesce($hand, p.hand) AS hand
MERGE (new_subject:Subject {id: subject})
MERGE (new_subject)-[:HAS_PALM]->(new_palm:Palm {hand: hand})
CREATE (new_palm)-[new_link:HAS_TEMPLATE]->(t)
SET new_link = properties(old_link)
DELETE old_link
"""

SET_TEMPLATE_PROPERTIES_QUERY = """
UNWIND $rows AS row MATCH (t:Template {id: row.id}) USING INDEX t:Template(id) SET t += row.properties
"""

CREATE_TARGET_PALMS_QUERY = """
MATCH (:Subject {id: $subject})-[:HAS_PALM]->(source:Palm)
WHERE source.hand IN ['left', 'right', 'unknown'] AND source.hand = coalesce($hand, source.hand)
MERGE (s:Subject {id: $to_subject})
MERGE (s)-[:HAS_PALM]->(target:Palm {hand: coalesce($to_hand, source.hand)})
WITH source, min(elementId(target)) AS target WHERE target <> elementId(source)
RETURN elementId(source) AS source, target
"""

DETACH_PALM_QUERY = """
MATCH (:Subject)-[source_link:HAS_PALM]->(source) WHERE elementId(source) = $source
MATCH (:Subject)-[target_link:HAS_PALM]->(target) WHERE elementId(target) = $target
WITH source_link, properties(source_link) AS source, properties(target_link) AS target
DELETE source_link
RETURN source, target
"""

SET_PALM_LINK_QUERY = """
MATCH (:Subject)-[link:HAS_PALM]->(p) WHERE elementId(p) = $palm SET link += $properties
"""

FIND_SUBJECT_PAIR_QUERY = """
MATCH (source:Subject {id: $subject}), (target:Subject {id: $to_subject})
RETURN elementId(source) AS source, elementId(target) AS target
"""

DELETE_SUBJECT_QUERY = """
MATCH (s:Subject {id: $subject})
CALL (s) { MATCH (s)-[:HAS_PALM]->(p:Palm) DETACH DELETE p }
DETACH DELETE s
RETURN count(*) AS deleted_count
"""

DELETE_PALM_QUERY = """
MATCH (:Subject {id: $subject})-[:HAS_PALM]->(p:Palm {hand: $hand}) DETACH DELETE p
RETURN count(*) AS deleted_count
"""

# A node to which a user has added a label, a property or a relationship is kept.
DELETE_UNUSED_LABELS_QUERY = """
MATCH (s:Subject {id: $subject})
CALL (s) {
  MATCH (s)-[link:HAS_PALM]->(p:Palm)
  WHERE p.hand IN $hands AND size(labels(p)) = 1 AND keys(p) = ['hand'] AND keys(link) = []
    AND COUNT { (p)--() } = 1
  DETACH DELETE p
}
WITH s WHERE size(labels(s)) = 1 AND keys(s) = ['id'] AND NOT EXISTS { (s)-[:!GRAPHSTORE_DIFFERENT_FROM]-() }
DETACH DELETE s
"""


def move_templates(
    transaction: Transaction, ids: Sequence[str], subject: str | None, hand: Hand | None
) -> None:
    """Link the templates to another palm. A `subject` or `hand` of None keeps each template's own."""
    transaction.write(MOVE_TEMPLATES_QUERY, ids=list(ids), subject=subject, hand=hand)


def set_template_properties(transaction: Transaction, properties_by_id: dict[str, dict[str, Any]]) -> None:
    """Set each template's `session`, `sample` or `source`. A value of None removes the property."""
    rows = [{"id": template_id, "properties": values} for template_id, values in properties_by_id.items()]
    transaction.write(SET_TEMPLATE_PROPERTIES_QUERY, rows=rows)


def move_palms(
    transaction: Transaction, subject: str, hand: Hand | None, to_subject: str, to_hand: Hand | None
) -> None:
    """Move one or all palms of `subject`, with their templates and user data.

    If all move to another subject, the subject's own user data follows. Conflicting values raise InputError.
    """
    for record in transaction.write(
        CREATE_TARGET_PALMS_QUERY, subject=subject, hand=hand, to_subject=to_subject, to_hand=to_hand
    ):
        merge_palms(transaction, record["source"], record["target"])
    if hand is None and to_subject != subject:
        for record in transaction.read(FIND_SUBJECT_PAIR_QUERY, subject=subject, to_subject=to_subject):
            merge_nodes(transaction, record["source"], record["target"], key_property="id")


def merge_palms(transaction: Transaction, source: str, target: str) -> None:
    """Merge the palm with element id `source` into `target`. Conflicting values raise InputError."""
    for record in transaction.write(DETACH_PALM_QUERY, source=source, target=target):
        properties = merge_properties(record["source"], record["target"])
        transaction.write(SET_PALM_LINK_QUERY, palm=target, properties=properties)
    merge_nodes(transaction, source, target, key_property="hand")


def delete_label(transaction: Transaction, subject: str, hand: Hand | None) -> bool:
    """Delete a subject, or one of its palms, with its user data. Return whether it existed."""
    query = DELETE_SUBJECT_QUERY if hand is None else DELETE_PALM_QUERY
    return bool(transaction.write(query, subject=subject, hand=hand)[0]["deleted_count"])


def delete_unused_labels(transaction: Transaction, subject: str, hands: Sequence[Hand]) -> None:
    """Delete these palms of `subject`, and then the subject, if they hold neither templates nor user data."""
    transaction.write(DELETE_UNUSED_LABELS_QUERY, subject=subject, hands=list(hands))
