"""Looking subjects up by id. New ids are canonical, but stores from earlier releases may hold any text."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ...model.label import normalize_text
from ...model.template_filter import TemplateFilter
from ..connection import Reader

# Stored ids are found by index seeks, so only padding that starts with one of these is recognised.
PADDING_CHARACTERS = " \t\n\r\u00a0\u3000"

FIND_SPELLINGS_QUERY = """
UNWIND $ids AS id MATCH (s:Subject {id: id}) USING INDEX s:Subject(id) RETURN s.id AS id
UNION
UNWIND $prefixes AS prefix MATCH (s:Subject) USING INDEX s:Subject(id) WHERE s.id STARTS WITH prefix
RETURN s.id AS id
"""

LIST_SUBJECTS_QUERY = "MATCH (s:Subject) WHERE s.id IS :: STRING NOT NULL RETURN collect(s.id) AS ids"

FIND_ENROLLED_SUBJECTS_QUERY = """
UNWIND $ids AS id MATCH (s:Subject {id: id}) USING INDEX s:Subject(id) WITH s SKIP 0
WHERE EXISTS { (s)-[:HAS_PALM]->()-[:HAS_TEMPLATE]->() } RETURN collect(s.id) AS ids
"""

FIND_OWNER_FROM_SEQ_QUERY = """
MATCH (store:Store {key: 0}) WITH toInteger($fraction * store.last_seq) AS start
UNWIND [start, 0] AS min_seq
CALL (min_seq) {
  MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq > min_seq
  WITH t ORDER BY t.seq LIMIT 1
  MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t) RETURN s.id AS subject, p.hand AS hand
}
RETURN subject, hand
"""


def resolve_subjects(reader: Reader, ids: Iterable[str]) -> dict[str, str]:
    """Map each id to the stored id with the same canonical form or, if there is none, to that form.

    If several spellings are stored, the given one has priority, and then the canonical one.
    """
    canonical_ids = {subject: normalize_text(subject) for subject in ids}
    forms = {
        unicodedata.normalize(form, subject) for subject in canonical_ids.values() for form in ("NFC", "NFD")
    }
    prefixes = [
        prefix
        for form in forms
        for padding in PADDING_CHARACTERS
        for prefix in (form + padding, padding + form)
    ]
    records = reader.read(FIND_SPELLINGS_QUERY, ids=[*forms, *canonical_ids], prefixes=prefixes)
    spellings = _group_by_canonical_form(record["id"] for record in records if record["id"])
    resolved = {}
    for subject, canonical_id in canonical_ids.items():
        stored_ids = spellings[canonical_id]
        if subject in stored_ids:
            resolved[subject] = subject
        elif stored_ids and canonical_id not in stored_ids:
            resolved[subject] = stored_ids[0]
        else:
            resolved[subject] = canonical_id
    return resolved


def resolve_filter(reader: Reader, template_filter: TemplateFilter) -> TemplateFilter:
    """Return `template_filter` with the stored spelling of its subject."""
    if (subject := template_filter.subject) is None:
        return template_filter
    return replace(template_filter, subject=resolve_subjects(reader, [subject])[subject])


def find_colliding_subjects(reader: Reader) -> list[list[str]]:
    """Return each group of stored ids that have the same canonical form."""
    groups = _group_by_canonical_form(reader.read(LIST_SUBJECTS_QUERY)[0]["ids"])
    return [group for group in groups.values() if len(group) > 1]


def find_enrolled_subjects(reader: Reader, ids: Iterable[str]) -> set[str]:
    """Return those of the subjects `ids` that have a template."""
    return set(reader.read(FIND_ENROLLED_SUBJECTS_QUERY, ids=list(ids))[0]["ids"])


def find_palm_at(reader: Reader, fraction: float) -> TemplateFilter | None:
    """Return the palm whose template is `fraction` of the way through the enrolments, if there is any."""
    records = reader.read(FIND_OWNER_FROM_SEQ_QUERY, fraction=fraction)
    return TemplateFilter(records[0]["subject"], records[0]["hand"]) if records else None


def _group_by_canonical_form(ids: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for subject in sorted(ids):
        groups[normalize_text(subject)].append(subject)
    return groups
