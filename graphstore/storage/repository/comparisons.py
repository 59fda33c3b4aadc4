"""Recorded comparisons, each with its mcs as a native subgraph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from neo4j import Record

from ..connection import Database, Reader, Transaction
from .graph_model import NODE_PROPERTIES

WRITE_BATCH_SIZE = 64
DELETE_BATCH_SIZE = 256

CREATE_MCS_CLAUSES = """
CALL (c, row) {
  UNWIND row.vertices AS v
  CREATE (c)-[:HAS_MCS_VERTEX]->(m:McsVertex {x: v[0], y: v[1], probe_index: v[2], reference_index: v[3]})
  RETURN collect(m) AS vertices
}
CALL (row, vertices) {
  UNWIND row.edges AS e
  WITH e, vertices[e[0]] AS a, vertices[e[1]] AS b
  CREATE (a)-[:MCS_EDGE {length: e[2]}]->(b)
}
"""

# Labels are read under the write lock, so an earlier deletion or relabelling is respected.
CREATE_COMPARISONS_QUERY = f"""
UNWIND $rows AS row
MATCH (probe:Template {{id: row.probe}}) USING INDEX probe:Template(id)
MATCH (reference:Template {{id: row.reference}}) USING INDEX reference:Template(id)
WITH row, probe, reference SKIP 0
WITH row, probe, reference,
  [(probe)<-[:HAS_TEMPLATE]-(p) | p][0] = [(reference)<-[:HAS_TEMPLATE]-(p) | p][0] AS genuine
WHERE genuine IS NOT NULL AND NOT reference IN [(probe)<-[:PROBE]-()-[:REFERENCE]->(t) | t]
CREATE (probe)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(reference)
SET c = row.properties, c.genuine = genuine
WITH c, row
{CREATE_MCS_CLAUSES}
RETURN count(c) AS created_count
"""

READ_COMPARISONS_QUERY = """
MATCH (probe:Template)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(reference:Template)
WHERE probe.seq > 0 AND reference.seq > 0
RETURN probe.id AS probe, reference.id AS reference,
  [name IN keys(c) WHERE name IN $properties | [name, c[name]]] AS properties,
  [(c)-[:HAS_MCS_VERTEX]->(m) | [m.x, m.y, m.probe_index, m.reference_index]] AS vertices,
  [(c)-[:HAS_MCS_VERTEX]->(a)-[e:MCS_EDGE]->(b) | [a.reference_index, b.reference_index, e.length]] AS edges
"""

LIST_PAIRS_QUERY = """
MATCH (probe)<-[:PROBE]-(:Comparison)-[:REFERENCE]->(reference)
RETURN probe.id AS probe, reference.id AS reference
"""

UPDATE_GENUINE_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) WITH t SKIP 0
MATCH (t)<-[:PROBE|REFERENCE]-(c:Comparison) WITH DISTINCT c
MATCH (a)-[:HAS_TEMPLATE]->()<-[:PROBE]-(c)-[:REFERENCE]->()<-[:HAS_TEMPLATE]-(b)
SET c.genuine = a = b
"""

DELETE_COMPARISONS_OF_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) WITH t SKIP 0
MATCH (t)<-[:PROBE|REFERENCE]-(c:Comparison) WITH DISTINCT c
CALL (c) { MATCH (c)-[:HAS_MCS_VERTEX]->(m) DETACH DELETE m }
DETACH DELETE c
"""

DELETE_COMPARISON_BATCH_QUERY = """
MATCH (c:Comparison)
WHERE (c.edit_cost IS NOT NULL AND c.s_e IS NOT NULL) OR EXISTS { (c)-[:PROBE]->(t:Template) WHERE t.seq > 0 }
WITH c LIMIT $limit
CALL (c) { MATCH (c)-[:HAS_MCS_VERTEX]->(m) DETACH DELETE m }
DETACH DELETE c
RETURN count(*) AS deleted_count
"""


@dataclass(frozen=True)
class ComparisonRecord:
    """A comparison in plain values."""

    probe: str  # a template id
    reference: str
    properties: dict[str, Any]
    vertices: list[tuple[float, float, int, int]]  # x, y, probe_index, reference_index
    edges: list[tuple[int, int, float]]  # two indices into `vertices`, and the length

    def to_row(self) -> dict[str, Any]:
        """Return the `row` of a query that writes the comparison."""
        return {
            "probe": self.probe,
            "reference": self.reference,
            "properties": self.properties,
            "vertices": self.vertices,
            "edges": self.edges,
        }


def write_comparisons(transaction: Transaction, records: Sequence[ComparisonRecord]) -> int:
    """Create the comparisons that are new and whose templates exist. Return how many were created."""
    rows = [record.to_row() for record in records]
    return int(transaction.write(CREATE_COMPARISONS_QUERY, rows=rows)[0]["created_count"])


def stream_comparisons(database: Database) -> Iterator[ComparisonRecord]:
    """Yield every comparison, without its user data, in constant memory."""
    properties = NODE_PROPERTIES["Comparison"]
    return map(
        _parse_record,
        database.stream(READ_COMPARISONS_QUERY, fetch_size=WRITE_BATCH_SIZE, properties=properties),
    )


def list_compared_pairs(reader: Reader) -> list[tuple[str, str]]:
    """Return the template ids of each comparison, as (probe, reference)."""
    return [(record["probe"], record["reference"]) for record in reader.read(LIST_PAIRS_QUERY)]


def update_genuine_flags(transaction: Transaction, template_ids: Sequence[str]) -> None:
    """Recompute `genuine` in the comparisons of these templates."""
    transaction.write(UPDATE_GENUINE_QUERY, ids=list(template_ids))


def delete_comparisons_of(transaction: Transaction, template_ids: Sequence[str]) -> None:
    """Delete the comparisons of these templates."""
    transaction.write(DELETE_COMPARISONS_OF_QUERY, ids=list(template_ids))


def delete_comparison_batch(transaction: Transaction) -> int:
    """Delete up to `DELETE_BATCH_SIZE` comparisons, and return how many were deleted."""
    return int(transaction.write(DELETE_COMPARISON_BATCH_QUERY, limit=DELETE_BATCH_SIZE)[0]["deleted_count"])


def _parse_record(record: Record) -> ComparisonRecord:
    by_reference_index = {
        reference_index: (x, y, probe_index, reference_index)
        for x, y, probe_index, reference_index in record["vertices"]
    }
    reference_indices = sorted(by_reference_index)
    mcs_indices = {reference_index: index for index, reference_index in enumerate(reference_indices)}
    return ComparisonRecord(
        record["probe"],
        record["reference"],
        dict(record["properties"]),
        [by_reference_index[reference_index] for reference_index in reference_indices],
        sorted(
            (mcs_indices[first], mcs_indices[second], length) for first, second, length in record["edges"]
        ),
    )
