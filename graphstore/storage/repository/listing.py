"""Templates' labels, ids and descriptors, without their graphs.

The index hints and `SKIP 0` keep a plan on the index even if it was cached while the store was empty.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from neo4j import Record

from ...model.template import TemplateMetadata
from ...model.template_filter import TemplateFilter
from ..connection import Database, Reader

LIST_ALL_METADATA_QUERY = """
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t:Template)
RETURN s.id AS subject, p.hand AS hand, t.id AS template, t.session AS session, t.sample AS sample,
  t.quality AS quality, t.vertex_count AS vertices, t.edge_count AS edges, t.source AS source,
  t.seq AS seq, t.sha256 AS sha256
ORDER BY subject, hand, seq
"""

FIND_METADATA_QUERY = """
CALL () {
  UNWIND $subjects AS id MATCH (s:Subject {id: id}) USING INDEX s:Subject(id) WITH s SKIP 0
  MATCH (s)-[:HAS_PALM]->()-[:HAS_TEMPLATE]->(t) RETURN t
  UNION UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) RETURN t
  UNION UNWIND $seqs AS seq MATCH (t:Template {seq: seq}) USING INDEX t:Template(seq) RETURN t
  UNION UNWIND $hashes AS hash MATCH (t:Template {sha256: hash}) USING INDEX t:Template(sha256) RETURN t
}
WITH t SKIP 0
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t)
RETURN s.id AS subject, p.hand AS hand, t.id AS template, t.session AS session, t.sample AS sample,
  t.quality AS quality, t.vertex_count AS vertices, t.edge_count AS edges, t.source AS source,
  t.seq AS seq, t.sha256 AS sha256
ORDER BY subject, hand, seq
"""

LIST_OWNERS_QUERY = """
MATCH (s:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t:Template) WHERE s.id IS :: STRING NOT NULL
WITH s, t {.seq, .id, .sha256, .source} AS fields WHERE fields.seq > 0
RETURN collect([fields.seq, fields.id, s.id, fields.sha256, fields.source IS NOT NULL]) AS rows
"""

LIST_OWNED_TEMPLATES_QUERY = """
MATCH (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t:Template) WHERE t.seq > 0
WITH DISTINCT t ORDER BY t.seq
RETURN collect([t.seq, t.id]) AS pairs
"""

LIST_NONCES_QUERY = """
MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq >= $min_seq
WITH t.seq AS seq, t.nonce AS nonce WHERE seq IS NOT NULL ORDER BY seq
RETURN collect(seq) AS seqs, collect(coalesce(nonce, 0)) AS nonces
"""

COUNT_TEMPLATES_UP_TO_QUERY = """
MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq <= $max_seq RETURN count(t) AS template_count
"""

READ_DESCRIPTORS_QUERY = """
UNWIND $seqs AS seq MATCH (t:Template {seq: seq}) USING INDEX t:Template(seq)
RETURN seq, t.descriptor AS descriptor
"""

FIND_UNOWNED_IDS_QUERY = """
UNWIND $hashes AS hash MATCH (t:Template {sha256: hash}) USING INDEX t:Template(sha256) WITH t SKIP 0
WHERE t.checksum IS NOT NULL AND NOT (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t)
RETURN collect(t.id) AS ids
"""

FIND_EXISTING_IDS_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) RETURN collect(id) AS ids
"""

LIST_IDS_QUERY = "MATCH (t:Template) WHERE t.seq > 0 RETURN collect(t.id) AS ids"
FIND_ANY_EXTRACTOR_QUERY = """
MATCH (t:Template) WHERE t.extractor IS NOT NULL AND t.checksum IS NOT NULL
RETURN t.extractor AS extractor LIMIT 1
"""

# Unlike LIST_OWNED_TEMPLATES_QUERY, this includes a template whose seq was removed in Cypher.
COUNT_OWNED_TEMPLATES_QUERY = """
MATCH (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t:Template)
WHERE t.seq > 0 OR (t.extractor IS NOT NULL AND t.checksum IS NOT NULL)
RETURN count(DISTINCT t) AS template_count
"""


class Ownership(NamedTuple):
    """A template and its subject."""

    seq: int
    template: str
    subject: str
    sha256: str
    has_source: bool


def stream_all_metadata(database: Database) -> Iterator[TemplateMetadata]:
    """Yield every template that has a subject, ordered by subject, hand and seq."""
    return _parse_metadata(database.stream(LIST_ALL_METADATA_QUERY))


def find_metadata(
    reader: Reader,
    *,
    subjects: Iterable[str] = (),
    ids: Iterable[str] = (),
    seqs: Iterable[int] = (),
    hashes: Iterable[str] = (),
) -> list[TemplateMetadata]:
    """Return the templates that have any of the given keys, ordered by subject, hand and seq."""
    records = reader.read(
        FIND_METADATA_QUERY, subjects=list(subjects), ids=list(ids), seqs=list(seqs), hashes=list(hashes)
    )
    return list(_parse_metadata(records))


def select_metadata(reader: Reader, template_filter: TemplateFilter) -> list[TemplateMetadata]:
    """Return the templates that `template_filter` selects. It must name a subject or a template."""
    template_filter.require_target()
    if template_filter.template is not None:
        entries = find_metadata(reader, ids=[template_filter.template])
    else:
        entries = find_metadata(reader, subjects=[template_filter.subject or ""])
    return [entry for entry in entries if template_filter.matches(entry)]


def list_owners(reader: Reader) -> list[Ownership]:
    """Return every template that has a subject, in no order. It is much quicker than the full metadata."""
    return [Ownership(*row) for row in reader.read(LIST_OWNERS_QUERY)[0]["rows"]]


def list_owned_templates(reader: Reader) -> dict[int, str]:
    """Return the id of each template that has a subject, by ascending seq."""
    return dict(reader.read(LIST_OWNED_TEMPLATES_QUERY)[0]["pairs"])


def count_owned_templates(reader: Reader) -> int:
    """Return the number of templates that have a subject, intact or not."""
    return int(reader.read(COUNT_OWNED_TEMPLATES_QUERY)[0]["template_count"])


def list_nonces(reader: Reader, min_seq: int = 1) -> dict[int, int]:
    """Return the nonce of each template from `min_seq` on, by ascending seq."""
    record = reader.read(LIST_NONCES_QUERY, min_seq=min_seq)[0]
    return dict(zip(record["seqs"], record["nonces"], strict=True))


def count_templates_up_to(reader: Reader, max_seq: int) -> int:
    """Return the number of templates whose seq is at most `max_seq`."""
    return int(reader.read(COUNT_TEMPLATES_UP_TO_QUERY, max_seq=max_seq)[0]["template_count"])


def read_descriptors(reader: Reader, seqs: Sequence[int], size: int) -> dict[int, bytes]:
    """Return the descriptor of each template that exists and has one of `size` bytes, by seq."""
    return {
        record["seq"]: record["descriptor"]
        for record in reader.read(READ_DESCRIPTORS_QUERY, seqs=list(seqs))
        if isinstance(record["descriptor"], bytes) and len(record["descriptor"]) == size
    }


def find_unowned_ids(reader: Reader, hashes: Iterable[str]) -> list[str]:
    """Return the templates of these images whose subject or palm was deleted in Cypher."""
    return list(reader.read(FIND_UNOWNED_IDS_QUERY, hashes=list(hashes))[0]["ids"])


def find_existing_ids(reader: Reader, ids: Iterable[str]) -> set[str]:
    """Return those of the template `ids` that exist."""
    return set(reader.read(FIND_EXISTING_IDS_QUERY, ids=list(ids))[0]["ids"])


def list_ids(reader: Reader) -> set[str]:
    """Return the id of every template, with or without a subject."""
    return set(reader.read(LIST_IDS_QUERY)[0]["ids"])


def find_any_extractor(reader: Reader) -> str | None:
    """Return the extractor id of an arbitrary template, or None if there is no template."""
    records = reader.read(FIND_ANY_EXTRACTOR_QUERY)
    return records[0]["extractor"] if records else None


def _parse_metadata(records: Iterable[Record]) -> Iterator[TemplateMetadata]:
    for record in records:
        entry = TemplateMetadata(**record)
        # A node that is being deleted can be returned without its properties.
        if None not in (entry.subject, entry.hand, entry.template, entry.seq):
            yield entry
