"""The replacement of a template's graph, and of its comparisons' mcs, under their existing nodes."""

from collections.abc import Collection, Sequence

from ...model.template import StoredTemplate
from ..connection import Reader, Transaction
from .comparisons import CREATE_MCS_CLAUSES, ComparisonRecord
from .graph_model import NODE_PROPERTIES, RELATIONSHIP_TYPES
from .templates import CREATE_SUBGRAPH_CLAUSES, encode_subgraph

LIST_BY_EXTRACTOR_QUERY = """
MATCH (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t:Template)
WHERE t.seq > 0 AND t.extractor IN $extractors
RETURN t.sha256 AS sha256, collect(DISTINCT t.id) AS ids
"""

FIND_ANNOTATED_IDS_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) WITH t SKIP 0
WITH t, [(t)-[:HAS_VERTEX]->(v) | v] + [(t)<-[:PROBE|REFERENCE]-()-[:HAS_MCS_VERTEX]->(m) | m] AS vertices
WHERE any(v IN vertices WHERE
  size(labels(v)) <> 1
  OR any(key IN keys(v) WHERE NOT key IN coalesce($properties[labels(v)[0]], []))
  OR EXISTS {
    (v)-[r]-(other)
    WHERE $types[type(r)] IS NULL OR any(key IN keys(r) WHERE NOT key IN $types[type(r)][2])
      OR NOT $types[type(r)][0] IN labels(startNode(r)) OR NOT $types[type(r)][1] IN labels(endNode(r))
  })
RETURN collect(t.id) AS ids
"""

REPLACE_GRAPHS_QUERY = f"""
UNWIND $templates AS row
MATCH (t:Template {{id: row.properties.id}}) USING INDEX t:Template(id) WITH t, row SKIP 0
CALL (t) {{ MATCH (t)-[:HAS_VERTEX]->(v) DETACH DELETE v }}
SET t += row.properties
{CREATE_SUBGRAPH_CLAUSES}"""

LIST_PAIRS_OF_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) WITH t SKIP 0
MATCH (t)<-[:PROBE|REFERENCE]-(c:Comparison) WITH DISTINCT c
MATCH (probe)<-[:PROBE]-(c)-[:REFERENCE]->(reference)
RETURN collect([probe.seq, reference.seq]) AS pairs
"""

REPLACE_MCS_QUERY = f"""
UNWIND $rows AS row
MATCH (probe:Template {{id: row.probe}}) USING INDEX probe:Template(id) WITH probe, row SKIP 0
MATCH (probe)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(reference) WHERE reference.id = row.reference
CALL (c) {{ MATCH (c)-[:HAS_MCS_VERTEX]->(m) DETACH DELETE m }}
SET c += row.properties
WITH c, row
{CREATE_MCS_CLAUSES}"""


def list_ids_by_hash(reader: Reader, extractors: Sequence[str]) -> dict[str, list[str]]:
    """Return the ids of the templates of `extractors`, by their image's SHA-256."""
    records = reader.read(LIST_BY_EXTRACTOR_QUERY, extractors=list(extractors))
    return {record["sha256"]: record["ids"] for record in records}


def find_annotated_ids(reader: Reader, ids: Collection[str]) -> set[str]:
    """Return those of `ids` that have user data on a vertex or an edge, of their graph or of an mcs."""
    records = reader.read(
        FIND_ANNOTATED_IDS_QUERY, ids=list(ids), properties=NODE_PROPERTIES, types=RELATIONSHIP_TYPES
    )
    return set(records[0]["ids"])


def replace_graphs(transaction: Transaction, batch: Sequence[StoredTemplate]) -> None:
    """Overwrite the templates that have the ids of `batch`, whose seqs are newly assigned."""
    transaction.write(REPLACE_GRAPHS_QUERY, templates=[encode_subgraph(stored) for stored in batch])


def list_compared_seqs(reader: Reader, ids: Collection[str]) -> list[tuple[int, int]]:
    """Return the seqs of the probe and the reference of each comparison that involves one of `ids`."""
    return [tuple(pair) for pair in reader.read(LIST_PAIRS_OF_QUERY, ids=list(ids))[0]["pairs"]]


def replace_comparisons(transaction: Transaction, records: Sequence[ComparisonRecord]) -> None:
    """Overwrite the measures and the mcs of existing comparisons."""
    transaction.write(REPLACE_MCS_QUERY, rows=[record.to_row() for record in records])
