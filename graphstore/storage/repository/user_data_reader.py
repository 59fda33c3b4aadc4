"""Finds everything that users added to a store in Cypher.

A label alone does not make a node part of the graph model, since users may reuse the labels. A node has a
`NodeKey` only if it is linked as the model requires. The remains of a template or a comparison that was
partly deleted in Cypher are neither, and are left out.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

from neo4j import Record

from ..connection import Database
from ..user_data_items import NodeRef, UserDataItem, UserNode, UserRelationship, UserSchemaItem
from .graph_model import NODE_PROPERTIES, RELATIONSHIP_TYPES, SCHEMA_NAMES

PAGE_SIZE = 2000

# Nearly all nodes are unmodified vertices, so those are ruled out first.
FIND_CANDIDATE_NODES_QUERY = """
MATCH (n)
WITH n, labels(n) AS labels, keys(n) AS keys
WHERE CASE
  WHEN size(labels) <> 1 THEN true
  WHEN labels[0] IN ['Vertex', 'McsVertex']
    THEN size(keys) <> 4 OR any(key IN keys WHERE NOT key IN $properties[labels[0]])
  ELSE true
END
RETURN elementId(n) AS element_id
"""

FIND_CANDIDATE_RELATIONSHIPS_QUERY = """
MATCH (a)-[r]->(b)
WHERE CASE type(r)
  WHEN 'VEIN' THEN NOT (a:Vertex AND b:Vertex) OR any(key IN keys(r) WHERE NOT key IN $types.VEIN[2])
  WHEN 'HAS_VERTEX' THEN NOT (a:Template AND b:Vertex) OR keys(r) <> []
  ELSE $types[type(r)] IS NULL OR NOT $types[type(r)][0] IN labels(a) OR NOT $types[type(r)][1] IN labels(b)
    OR any(key IN keys(r) WHERE NOT key IN $types[type(r)][2])
END
RETURN elementId(r) AS element_id, elementId(a) AS start, elementId(b) AS end, type(r) AS type,
  properties(r) AS properties
"""

LIST_RELATIONSHIPS_OF_QUERY = """
UNWIND $element_ids AS id MATCH (n) WHERE elementId(n) = id
MATCH (n)-[r]-()
RETURN elementId(r) AS element_id, elementId(startNode(r)) AS start, elementId(endNode(r)) AS end,
  type(r) AS type, properties(r) AS properties
"""

DESCRIBE_NODES_QUERY = """
UNWIND $element_ids AS id MATCH (n) WHERE elementId(n) = id
WITH n,
  CASE WHEN n:Template THEN n WHEN n:Vertex THEN [(t:Template)-[:HAS_VERTEX]->(n) | t][0] END AS t,
  CASE WHEN n:Comparison THEN n WHEN n:McsVertex THEN [(c:Comparison)-[:HAS_MCS_VERTEX]->(n) | c][0] END AS c
WITH n, t, c,
  t.seq > 0 AND EXISTS { (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(t) } AS is_owned,
  [(a:Template)<-[:PROBE]-(c)-[:REFERENCE]->(b:Template) WHERE a.seq > 0 AND b.seq > 0 | [a.id, b.id]][0]
    AS pair
WITH n,
  CASE
    WHEN is_owned AND n = t THEN ['Template', t.id]
    WHEN is_owned THEN ['Vertex', t.id, n.index]
    WHEN pair IS NOT NULL AND n = c THEN ['Comparison'] + pair
    WHEN pair IS NOT NULL THEN ['McsVertex'] + pair + n.reference_index
    WHEN n:Subject AND n.id IS :: STRING NOT NULL THEN ['Subject', n.id]
    WHEN n:Palm AND EXISTS { (n)-[:HAS_TEMPLATE]->(owned:Template) WHERE owned.seq > 0 }
      THEN [(s:Subject)-[:HAS_PALM]->(n) | ['Palm', s.id, n.hand]][0]
    WHEN n:Store AND n.key = 0 THEN ['Store']
    WHEN n:Migration AND n.version IS :: INTEGER NOT NULL THEN ['Migration', n.version]
  END AS key,
  (t.extractor IS NOT NULL AND t.checksum IS NOT NULL) OR (c.edit_cost IS NOT NULL AND c.s_e IS NOT NULL)
    AS was_built_in
WHERE key IS NOT NULL OR NOT was_built_in
RETURN elementId(n) AS element_id, key, labels(n) AS labels,
  [name IN keys(n) WHERE NOT name IN coalesce($properties[key[0]], []) | [name, n[name]]] AS properties,
  key[0] = 'Subject' AND NOT EXISTS { (n)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->(owned) WHERE owned.seq > 0 }
    AS is_unenrolled
"""

LIST_CONSTRAINTS_QUERY = (
    "SHOW CONSTRAINTS YIELD name, createStatement RETURN name, createStatement AS statement"
)
LIST_INDEXES_QUERY = """
SHOW INDEXES YIELD name, type, createStatement, owningConstraint
WHERE owningConstraint IS NULL AND type <> 'LOOKUP'
RETURN name, createStatement AS statement
"""
COUNT_LOGINS_QUERY = "SHOW USERS YIELD user RETURN count(user) AS login_count"


@dataclass(frozen=True)
class UserDataScan:
    """The result of one pass over every node and relationship."""

    node_ids: list[str]
    relationships: dict[str, Record]  # by element id


def scan_for_user_data(database: Database) -> UserDataScan:
    """Return the nodes and relationships that may hold user data. This is the slow step, in Neo4j alone."""
    nodes = database.read(FIND_CANDIDATE_NODES_QUERY, properties=NODE_PROPERTIES)
    relationships = database.read(FIND_CANDIDATE_RELATIONSHIPS_QUERY, types=RELATIONSHIP_TYPES)
    return UserDataScan(
        [record["element_id"] for record in nodes], {record["element_id"]: record for record in relationships}
    )


def stream_user_data(database: Database, scan: UserDataScan) -> Iterator[UserDataItem]:
    """Yield the user data that `scan` points to, and the users' indexes and constraints."""
    relationships = dict(scan.relationships)
    refs: dict[str, NodeRef] = {}

    def describe_nodes(element_ids: Iterable[str]) -> Iterator[UserNode]:
        for page in batched(element_ids, PAGE_SIZE, strict=False):
            for record in database.read(DESCRIBE_NODES_QUERY, element_ids=page, properties=NODE_PROPERTIES):
                key = record["key"]
                ref = refs[record["element_id"]] = tuple(key) if key else len(refs)
                labels = [label for label in record["labels"] if not key or label != key[0]]
                if not key or labels or record["properties"] or record["is_unenrolled"]:
                    yield UserNode(ref, labels, dict(record["properties"]))

    yield from describe_nodes(dict.fromkeys(scan.node_ids + _list_endpoints(relationships.values())))

    # The relationships of a user's own node are user data even if they look like those of the graph model.
    own_node_ids = [element_id for element_id, ref in refs.items() if isinstance(ref, int)]
    for page in batched(own_node_ids, PAGE_SIZE, strict=False):
        records = database.read(LIST_RELATIONSHIPS_OF_QUERY, element_ids=page)
        relationships |= {record["element_id"]: record for record in records}
    yield from describe_nodes(sorted(set(_list_endpoints(relationships.values())) - refs.keys()))

    for record in relationships.values():
        if record["start"] in refs and record["end"] in refs:
            yield _create_relationship(
                refs[record["start"]], refs[record["end"]], record["type"], record["properties"]
            )
    yield from list_user_schema(database)


def list_user_schema(database: Database) -> list[UserSchemaItem]:
    """Return the constraints and indexes that no migration created."""
    records = database.read(LIST_CONSTRAINTS_QUERY) + database.read(LIST_INDEXES_QUERY)
    return [UserSchemaItem(**record) for record in records if record["name"] not in SCHEMA_NAMES]


def has_added_logins(database: Database) -> bool:
    """Return whether a local server has any login besides the store's own."""
    return bool(database.read(COUNT_LOGINS_QUERY)[0]["login_count"] > 1)


def _list_endpoints(relationships: Iterable[Record]) -> list[str]:
    return [record[end] for record in relationships for end in ("start", "end")]


def _create_relationship(
    start: NodeRef, end: NodeRef, type_name: str, properties: dict[str, Any]
) -> UserRelationship:
    if type_name in RELATIONSHIP_TYPES and isinstance(start, tuple) and isinstance(end, tuple):
        start_label, end_label, built_in_properties = RELATIONSHIP_TYPES[type_name]
        if (start[0], end[0]) == (start_label, end_label):
            added = {key: value for key, value in properties.items() if key not in built_in_properties}
            return UserRelationship(start, end, type_name, added, is_built_in=True)
    return UserRelationship(start, end, type_name, properties, is_built_in=False)
