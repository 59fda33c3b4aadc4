"""Structural constraints that Neo4j cannot enforce: the queries that find and repair violations."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...model.template import StoredTemplate
from ..connection import Reader, Transaction
from . import metadata
from .templates import encode_subgraph

REPAIR_BATCH_SIZE = 20_000


@dataclass(frozen=True)
class IntegrityRule:
    """One kind of violation.

    `find_query` returns a row with `element_id` and `id` for each violating node. `repair_query` takes their
    `$element_ids`, and is None where the remedy needs the user's judgement.
    """

    problem: str
    remedy: str
    find_query: str
    repair_query: str | None = None
    deletes_data: bool = False


@dataclass(frozen=True)
class Violation:
    """A node that breaks a rule."""

    element_id: str
    id: object  # its `id` property, if it has one


@dataclass(frozen=True)
class DuplicatePalm:
    """Two palm nodes, by element id, that should be one."""

    subject: str
    source: str
    target: str


DELETE_NODES_QUERY = "UNWIND $element_ids AS id MATCH (n) WHERE elementId(n) = id DETACH DELETE n"

DELETE_TEMPLATES_QUERY = """
UNWIND $element_ids AS id MATCH (t) WHERE elementId(t) = id
CALL (t) { MATCH (t)-[:HAS_VERTEX]->(v) DETACH DELETE v }
DETACH DELETE t
"""

FIND_DUPLICATE_PALMS_QUERY = """
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm) WHERE p.hand IN ['left', 'right', 'unknown']
WITH s, p.hand AS hand, collect(DISTINCT p) AS palms
UNWIND palms[1..] AS duplicate
RETURN s.id AS subject, elementId(duplicate) AS source, elementId(palms[0]) AS target
"""

# In order, since a repair may leave violations of a later rule. Users may reuse the labels, so a rule applies
# only to nodes that also have the links or the properties that graphstore writes.
LABEL_RULES = (
    IntegrityRule(
        "template with no subject",
        "remove it",
        """MATCH (n:Template) WHERE n.extractor IS NOT NULL AND n.checksum IS NOT NULL
          AND NOT (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(n)
        RETURN elementId(n) AS element_id, n.id AS id""",
        DELETE_TEMPLATES_QUERY,
        deletes_data=True,
    ),
    IntegrityRule(
        "template under two labels",
        "delete the wrong relationship in Cypher",
        """MATCH (n:Template) WHERE COUNT { (:Subject)-[:HAS_PALM]->()-[:HAS_TEMPLATE]->(n) } > 1
        RETURN elementId(n) AS element_id, n.id AS id""",
    ),
    IntegrityRule(
        "template with no id or seq",
        "remove it, and enrol its image again",
        """MATCH (n:Template) WHERE n.extractor IS NOT NULL AND n.checksum IS NOT NULL
          AND (n.id IS NULL OR n.nonce IS NULL OR NOT coalesce(n.seq > 0, false))
        RETURN elementId(n) AS element_id, n.id AS id""",
        DELETE_TEMPLATES_QUERY,
        deletes_data=True,
    ),
    IntegrityRule(
        "subject whose id is not text",
        "set its id in Cypher",
        """MATCH (n:Subject) WHERE NOT n.id IS :: STRING NOT NULL
          AND EXISTS { (n)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t:Template) WHERE t.seq > 0 }
        RETURN elementId(n) AS element_id, n.id AS id""",
    ),
    IntegrityRule(
        "palm whose hand is not left, right or unknown",
        "set it to unknown",
        """MATCH (n:Palm) WHERE NOT coalesce(n.hand IN ['left', 'right', 'unknown'], false)
          AND EXISTS { (n)-[:HAS_TEMPLATE]->(t:Template) WHERE t.seq > 0 }
        RETURN elementId(n) AS element_id, n.id AS id""",
        "UNWIND $element_ids AS id MATCH (n) WHERE elementId(n) = id SET n.hand = 'unknown'",
    ),
)

SUBGRAPH_RULES = (
    IntegrityRule(
        "comparison that has lost a template",
        "remove it",
        """MATCH (n:Comparison) WHERE n.edit_cost IS NOT NULL AND n.s_e IS NOT NULL
          AND (NOT (n)-[:PROBE]->() OR NOT (n)-[:REFERENCE]->())
        RETURN elementId(n) AS element_id, n.id AS id""",
        """UNWIND $element_ids AS id MATCH (c) WHERE elementId(c) = id
        CALL (c) { MATCH (c)-[:HAS_MCS_VERTEX]->(m) DETACH DELETE m }
        DETACH DELETE c""",
        deletes_data=True,
    ),
    IntegrityRule(
        "comparison whose `genuine` disagrees with the labels",
        "correct it",
        """MATCH (a)-[:HAS_TEMPLATE]->()<-[:PROBE]-(n:Comparison)-[:REFERENCE]->()<-[:HAS_TEMPLATE]-(b)
        WHERE n.genuine <> (a = b) RETURN elementId(n) AS element_id, n.id AS id""",
        """UNWIND $element_ids AS id MATCH (c) WHERE elementId(c) = id
        MATCH (a)-[:HAS_TEMPLATE]->()<-[:PROBE]-(c)-[:REFERENCE]->()<-[:HAS_TEMPLATE]-(b)
        SET c.genuine = a = b""",
    ),
    # In the next two, the counts take constant time, and avoid a scan of millions of nodes when they agree.
    IntegrityRule(
        "vertex of no template",
        "remove it",
        """CALL () { MATCH (n:Vertex) RETURN count(n) AS node_count }
        CALL () { MATCH ()-[r:HAS_VERTEX]->(:Vertex) RETURN count(r) AS link_count }
        WITH node_count, link_count WHERE node_count <> link_count
        CALL () { MATCH (n:Vertex) WHERE NOT ()-[:HAS_VERTEX]->(n) RETURN n }
        WITH n WHERE size(labels(n)) = 1 AND size(keys(n)) = 4 AND NOT EXISTS { (n)-[:!VEIN]-() }
          AND all(key IN keys(n) WHERE key IN ['index', 'x', 'y', 'degree'])
        RETURN elementId(n) AS element_id, n.id AS id""",
        DELETE_NODES_QUERY,
        deletes_data=True,
    ),
    IntegrityRule(
        "mcs vertex of no comparison",
        "remove it",
        """CALL () { MATCH (n:McsVertex) RETURN count(n) AS node_count }
        CALL () { MATCH ()-[r:HAS_MCS_VERTEX]->(:McsVertex) RETURN count(r) AS link_count }
        WITH node_count, link_count WHERE node_count <> link_count
        CALL () { MATCH (n:McsVertex) WHERE NOT ()-[:HAS_MCS_VERTEX]->(n) RETURN n }
        WITH n WHERE size(labels(n)) = 1 AND size(keys(n)) = 4 AND NOT EXISTS { (n)-[:!MCS_EDGE]-() }
          AND all(key IN keys(n) WHERE key IN ['x', 'y', 'probe_index', 'reference_index'])
        RETURN elementId(n) AS element_id, n.id AS id""",
        DELETE_NODES_QUERY,
        deletes_data=True,
    ),
    IntegrityRule(
        "last_seq is behind the templates",
        "advance it",
        """CALL () { MATCH (t:Template) WHERE t.seq > 0 RETURN max(t.seq) AS max_seq }
        MATCH (n:Store {key: 0}) WHERE n.last_seq < max_seq RETURN elementId(n) AS element_id, n.id AS id""",
        """CALL () { MATCH (t:Template) WHERE t.seq > 0 RETURN max(t.seq) AS max_seq }
        MATCH (n:Store) WHERE elementId(n) IN $element_ids SET n.last_seq = max_seq""",
    ),
)

# The properties that are derived from a graph's points, which its checksum does not cover.
SUM_DERIVED_PROPERTIES_QUERY = """
UNWIND $seqs AS seq MATCH (t:Template {seq: seq}) USING INDEX t:Template(seq) WITH t SKIP 0
CALL (t) {
  MATCH (t)-[:HAS_VERTEX]->(v) RETURN sum(toFloatOrNull(v.degree) * (v.index + 1)) AS vertex_sum
}
CALL (t) {
  MATCH (t)-[:HAS_VERTEX]->()-[e:VEIN]->()
  RETURN sum(toFloatOrNull(e.length) + toFloatOrNull(e.slope) + toFloatOrNull(e.arc_length)) AS edge_sum
}
RETURN t.seq AS seq, vertex_sum, edge_sum
"""

SET_DERIVED_PROPERTIES_QUERY = """
MATCH (t:Template {id: $row.properties.id})-[:HAS_VERTEX]->(a) SET a.degree = $row.degree[a.index]
WITH a MATCH (a)-[vein:VEIN]->(b)
WITH vein, [e IN $row.edges WHERE e[0] = a.index AND e[1] = b.index][0] AS e
SET vein.length = e[2], vein.slope = e[3], vein.arc_length = e[4]
"""
DERIVED_SUM_TOLERANCE = 1e-4


def find_violations(reader: Reader, rule: IntegrityRule) -> list[Violation]:
    """Return the nodes that break `rule`."""
    return [Violation(**record) for record in reader.read(rule.find_query)]


def repair_violations(transaction: Transaction, rule: IntegrityRule, violations: Sequence[Violation]) -> None:
    """Apply the remedy of `rule`, which must have a `repair_query`, to `violations`."""
    assert rule.repair_query
    if rule.deletes_data:
        metadata.record_pending_erasure(transaction)
    transaction.write(rule.repair_query, element_ids=[violation.element_id for violation in violations])


def find_duplicate_palms(reader: Reader) -> list[DuplicatePalm]:
    """Return each palm that has the same subject and hand as another."""
    return [DuplicatePalm(**record) for record in reader.read(FIND_DUPLICATE_PALMS_QUERY)]


def find_wrong_derived_properties(reader: Reader, page: Sequence[StoredTemplate]) -> list[StoredTemplate]:
    """Return the templates whose stored degrees, lengths or slopes disagree with their points."""
    by_seq = {stored.seq: stored for stored in page}
    inconsistent = []
    for record in reader.read(SUM_DERIVED_PROPERTIES_QUERY, seqs=list(by_seq)):
        stored = by_seq[record["seq"]]
        graph = stored.template.graph
        vertex_error = record["vertex_sum"] - int(graph.degrees @ range(1, len(graph.xy) + 1))
        edge_error = record["edge_sum"] - (graph.lengths + graph.slopes + graph.arc_lengths).sum()
        if not abs(vertex_error) + abs(edge_error) <= DERIVED_SUM_TOLERANCE:  # also true for NaN
            inconsistent.append(stored)
    return inconsistent


def reset_derived_properties(transaction: Transaction, stored: StoredTemplate) -> None:
    """Recompute a template's degrees, lengths and slopes."""
    transaction.write(SET_DERIVED_PROPERTIES_QUERY, row=encode_subgraph(stored))
