"""Subjects' attributes, which are the properties of their nodes, and selection by them."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import InputError
from ...model.attributes import MAX_ATTRIBUTE_COUNT, AttributeChanges, list_spellings, parse_number
from ..connection import Reader, Transaction
from ..property_codec import to_parameter
from . import metadata
from .erasure import PADDING_KEYS

# Per store. Neo4j never frees a property key.
MAX_NAME_COUNT = 1000
HIDDEN_KEYS = frozenset(("id", *PADDING_KEYS))

# The Cypher form of `matches_where`. A condition is [name, texts, number or null].
MATCHES_WHERE_PREDICATE = """all(condition IN $conditions WHERE
  toStringOrNull(s[condition[0]]) IN condition[1] OR s[condition[0]] = condition[2])"""

LIST_SUBJECTS_QUERY = f"""
MATCH (s:Subject) USING INDEX s:Subject(id)
WHERE s.id > $after AND toLower(s.id) CONTAINS toLower($search) AND {MATCHES_WHERE_PREDICATE}
WITH s ORDER BY s.id LIMIT $limit
RETURN properties(s) AS properties
"""

READ_ATTRIBUTES_QUERY = """
UNWIND $ids AS id MATCH (s:Subject {id: id}) USING INDEX s:Subject(id) RETURN properties(s) AS properties
"""

LIST_MATCHING_SEQS_QUERY = f"""
MATCH (s:Subject) WHERE {MATCHES_WHERE_PREDICATE} WITH s SKIP 0
MATCH (s)-[:HAS_PALM]->()-[:HAS_TEMPLATE]->(t) WHERE t.seq > 0
RETURN collect(t.seq) AS seqs
"""

LIST_NEW_MATCHING_SEQS_QUERY = f"""
MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq > $after_seq WITH t SKIP 0
MATCH (s:Subject)-[:HAS_PALM]->()-[:HAS_TEMPLATE]->(t) WHERE {MATCHES_WHERE_PREDICATE}
RETURN collect(t.seq) AS seqs
"""

SET_ATTRIBUTES_QUERY = """
UNWIND $rows AS row MATCH (s:Subject {id: row.id}) USING INDEX s:Subject(id) SET s += row.changes
"""

LIST_NAMES_QUERY = "MATCH (s:Store {key: 0}) RETURN coalesce(s.attribute_names, []) AS names"
LIST_USED_NAMES_QUERY = "MATCH (s:Subject) UNWIND keys(s) AS name RETURN collect(DISTINCT name) AS names"

AttributesBySubject = dict[str, dict[str, Any]]


def list_subjects(
    reader: Reader, after: str, limit: int, search: str, where: Mapping[str, str]
) -> AttributesBySubject:
    """Return up to `limit` subjects whose id follows `after` and contains `search`, ordered by id."""
    records = reader.read(
        LIST_SUBJECTS_QUERY, after=after, limit=limit, search=search, conditions=encode_conditions(where)
    )
    return _split_ids(record["properties"] for record in records)


def read_attributes(reader: Reader, ids: Iterable[str]) -> AttributesBySubject:
    """Return the attributes of those of the subjects `ids` that exist."""
    return _split_ids(record["properties"] for record in reader.read(READ_ATTRIBUTES_QUERY, ids=list(ids)))


def list_matching_seqs(reader: Reader, where: Mapping[str, str], after_seq: int = 0) -> list[int]:
    """Return, unordered, the seqs above `after_seq` of the templates whose subject matches `where`.

    `where` comes from `normalize_where`. With `after_seq`, only the newer templates are read.
    """
    query = LIST_NEW_MATCHING_SEQS_QUERY if after_seq else LIST_MATCHING_SEQS_QUERY
    return list(reader.read(query, conditions=encode_conditions(where), after_seq=after_seq)[0]["seqs"])


def find_changes(reader: Reader, requested: Mapping[str, AttributeChanges]) -> AttributesBySubject:
    """Return the `requested` values that differ from the stored ones, for the subjects that exist.

    Raises:
        InputError: A subject would have more than `MAX_ATTRIBUTE_COUNT` attributes.
    """
    changes_by_subject = {}
    for subject, stored in read_attributes(reader, requested).items():
        changes = {
            name: value
            for name, value in requested[subject].items()
            if value != stored.get(name) or type(value) is not type(stored.get(name))
        }
        new_count = sum(value is not None for value in (stored | changes).values())
        if new_count > max(MAX_ATTRIBUTE_COUNT, len(stored)):
            raise InputError(
                f"subject={subject!r} would have {new_count} attributes; the limit is {MAX_ATTRIBUTE_COUNT}.",
                code="invalid_attribute",
                parameters=["attributes"],
                subject=subject,
            )
        if changes:
            changes_by_subject[subject] = changes
    return changes_by_subject


def write_changes(transaction: Transaction, changes_by_subject: AttributesBySubject) -> None:
    """Set each subject's values. None removes one. Raises InputError beyond `MAX_NAME_COUNT` names."""
    if not changes_by_subject:
        return
    _register_names(transaction, {name for changes in changes_by_subject.values() for name in changes})
    rows = [{"id": subject, "changes": changes} for subject, changes in changes_by_subject.items()]
    transaction.write(SET_ATTRIBUTES_QUERY, rows=to_parameter(rows))


def list_names(reader: Reader) -> set[str]:
    """Return the names that `write_changes` has written, whether or not a subject still has them."""
    return set(reader.read(LIST_NAMES_QUERY)[0]["names"])


def _register_names(transaction: Transaction, names: set[str]) -> None:
    known_names = list_names(transaction)
    if names <= known_names:
        return
    if len(known_names | names) > MAX_NAME_COUNT:
        known_names &= set(transaction.read(LIST_USED_NAMES_QUERY)[0]["names"])
    if len(known_names | names) > MAX_NAME_COUNT:
        raise InputError(
            f"The store would have more than {MAX_NAME_COUNT:,} distinct attribute names.",
            code="invalid_attribute",
            parameters=["attributes"],
        )
    transaction.write(
        metadata.SET_PROPERTIES_QUERY, properties={"attribute_names": sorted(known_names | names)}
    )


def encode_conditions(where: Mapping[str, str]) -> list[list[Any]]:
    """Return the `$conditions` of `MATCHES_WHERE_PREDICATE`."""
    return [[name, list_spellings(text), parse_number(text)] for name, text in where.items()]


def _split_ids(property_maps: Iterable[dict[str, Any]]) -> AttributesBySubject:
    # A node that is being deleted can be returned without its properties.
    return {
        properties["id"]: {
            name: value for name, value in sorted(properties.items()) if name not in HIDDEN_KEYS
        }
        for properties in property_maps
        if "id" in properties
    }
