"""Recreates user data in a copy of a store. An item whose node the copy lacks is skipped."""

from collections import ChainMap
from collections.abc import Iterable, Sequence

from ..connection import Reader, Transaction
from ..property_codec import to_parameter
from ..user_data_items import NodeKey, NodeRef, UserNode, UserRelationship
from .node_merging import CREATE_RELATIONSHIPS_QUERY

UNMARK_BATCH_SIZE = 10_000

# A user's own node is marked with its serial number until its relationships have been written, so that an
# interrupted import can find it again.
CREATE_NODES_QUERY = """
UNWIND $rows AS row CREATE (n:GraphstoreImport)
SET n = row.properties, n.graphstore_import_ref = row.ref, n:$(row.labels)
"""
LIST_MARKED_NODES_QUERY = """
MATCH (n:GraphstoreImport) RETURN n.graphstore_import_ref AS ref, elementId(n) AS element_id
"""
UNMARK_NODES_QUERY = """
MATCH (n:GraphstoreImport) WITH n LIMIT $limit REMOVE n:GraphstoreImport, n.graphstore_import_ref
RETURN count(*) AS unmarked_count
"""

CREATE_SUBJECTS_QUERY = "UNWIND $ids AS id MERGE (:Subject {id: id})"

UPDATE_NODES_QUERY = """
UNWIND $rows AS row MATCH (n) WHERE elementId(n) = row.element_id SET n += row.properties, n:$(row.labels)
"""

UPDATE_RELATIONSHIPS_QUERY = """
UNWIND $rows AS row
MATCH (a) WHERE elementId(a) = row.start
MATCH (a)-[r]->(b) WHERE elementId(b) = row.end AND type(r) = row.type
SET r += row.properties
"""

FIND_NODES_BY_KEY_QUERY = """
UNWIND $keys AS key
CALL (key) {
  WITH key WHERE key[0] IN ['Subject', 'Palm']
  MATCH (s:Subject {id: key[1]}) USING INDEX s:Subject(id)
  RETURN CASE key[0] WHEN 'Subject' THEN s ELSE [(s)-[:HAS_PALM]->(p) WHERE p.hand = key[2] | p][0] END AS n
  UNION
  WITH key WHERE key[0] IN ['Template', 'Vertex', 'Comparison', 'McsVertex']
  MATCH (t:Template {id: key[1]}) USING INDEX t:Template(id)
  RETURN CASE key[0]
    WHEN 'Template' THEN t
    WHEN 'Vertex' THEN [(t)-[:HAS_VERTEX]->(v) WHERE v.index = key[2] | v][0]
    WHEN 'Comparison' THEN [(t)<-[:PROBE]-(c)-[:REFERENCE]->(r) WHERE r.id = key[2] | c][0]
    ELSE COLLECT {
      MATCH (t)<-[:PROBE]-(c)-[:REFERENCE]->(r) WHERE r.id = key[2]
      MATCH (c)-[:HAS_MCS_VERTEX]->(m) WHERE m.reference_index = key[3] RETURN m
    }[0]
  END AS n
  UNION
  WITH key WHERE key[0] = 'Store' MATCH (n:Store {key: 0}) RETURN n
  UNION
  WITH key WHERE key[0] = 'Migration' MATCH (n:Migration {version: key[1]}) RETURN n
}
WITH key, n WHERE n IS NOT NULL
RETURN key, elementId(n) AS element_id
"""


def write_nodes(transaction: Transaction, nodes: Sequence[UserNode]) -> None:
    """Create the users' own nodes, marked, and add the user data of the graph model's nodes."""
    keys = [node.ref for node in nodes if isinstance(node.ref, tuple)]
    transaction.write(CREATE_SUBJECTS_QUERY, ids=[key[-1] for key in keys if key[0] == "Subject"])
    element_ids = _find_nodes(transaction, keys)
    rows = [
        {
            "ref": node.ref,
            "element_id": element_ids.get(node.ref),
            "labels": node.labels,
            "properties": to_parameter(node.properties),
        }
        for node in nodes
    ]
    transaction.write(CREATE_NODES_QUERY, rows=[row for row in rows if isinstance(row["ref"], int)])
    transaction.write(UPDATE_NODES_QUERY, rows=[row for row in rows if row["element_id"]])


def list_marked_nodes(reader: Reader) -> dict[NodeRef, str]:
    """Return the element id of each node that `write_nodes` created, by serial number."""
    return {record["ref"]: record["element_id"] for record in reader.read(LIST_MARKED_NODES_QUERY)}


def write_relationships(
    transaction: Transaction, relationships: Sequence[UserRelationship], marked_nodes: dict[NodeRef, str]
) -> None:
    """Create the users' own relationships, and add the user data of the graph model's relationships."""
    keys = {ref for item in relationships for ref in (item.start, item.end) if isinstance(ref, tuple)}
    element_ids = ChainMap(_find_nodes(transaction, keys), marked_nodes)
    for query, is_built_in in (CREATE_RELATIONSHIPS_QUERY, False), (UPDATE_RELATIONSHIPS_QUERY, True):
        rows = [
            {
                "start": element_ids[item.start],
                "end": element_ids[item.end],
                "type": item.type,
                "properties": to_parameter(item.properties),
            }
            for item in relationships
            if item.is_built_in == is_built_in and item.start in element_ids and item.end in element_ids
        ]
        transaction.write(query, rows=rows)


def unmark_node_batch(transaction: Transaction) -> int:
    """Remove the marks of up to `UNMARK_BATCH_SIZE` nodes, and return how many there were."""
    return int(transaction.write(UNMARK_NODES_QUERY, limit=UNMARK_BATCH_SIZE)[0]["unmarked_count"])


def _find_nodes(reader: Reader, keys: Iterable[NodeKey]) -> dict[NodeRef, str]:
    records = reader.read(FIND_NODES_BY_KEY_QUERY, keys=list(keys))
    return {tuple(record["key"]): record["element_id"] for record in records}
