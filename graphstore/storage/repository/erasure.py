"""The queries of an erasure in place."""

import base64
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from neo4j.exceptions import DriverError, Neo4jError

from ..connection import Database, Reader, Transaction
from .control_queries import PING_QUERY

FILLER_LABEL, FILLER_TYPE = "GraphstoreFiller", "GRAPHSTORE_FILLER"
FILLER_KEYS = tuple(f"graphstore_filler_{index}" for index in range(8))
# Neo4j encodes this as a header and three zero blocks, which fill one property record.
PROPERTY_FILLER = "0" * 54
# The values that take two and three blocks, all zero but the first, by block count.
PADDING_VALUES = {2: "0" * 22, 3: "0" * 38}
PADDING_KEYS = tuple(f"graphstore_padding_{index}" for index in range(64))
# An element id is `TYPE:DATABASE:RECORD`.
NODE_ID_TYPE, RELATIONSHIP_ID_TYPE = "4", "5"
# The data of one string or array record, and the header that precedes a byte array's elements.
RECORD_DATA_SIZE, BYTE_ARRAY_HEADER_SIZE = 120, 3

# The indexes whose keys identify a person or an image.
PERSONAL_SCHEMA_NAMES = "subject_id", "template_id", "template_sha256"

CREATE_FILLER_NODES_QUERY = f"""
UNWIND range(1, $node_count) AS i CREATE (n:{FILLER_LABEL}) SET n = $properties
FOREACH (j IN range(1, $loop_count) | CREATE (n)-[:{FILLER_TYPE}]->(n))
"""
DELETE_FILLER_QUERY = f"MATCH (n:{FILLER_LABEL}) DETACH DELETE n"

READ_ELEMENT_ID_QUERY = "MATCH (s:Store {key: 0}) RETURN elementId(s) AS element_id"
ELEMENT_PATTERNS = {NODE_ID_TYPE: "(e)", RELATIONSHIP_ID_TYPE: "()-[e]->()"}
# Neo4j stores a long string or an array in new records whenever it is set.
REWRITE_VALUES_QUERY = """
UNWIND $rows AS row MATCH {pattern} WHERE elementId(e) = row.element_id
WITH e, properties(e) AS values SET e = {{}} WITH e, values SET e = values
"""
UPDATE_ELEMENTS_QUERY = """
UNWIND $rows AS row MATCH {pattern} WHERE elementId(e) = row.element_id SET e += row.properties
"""

LIST_GUARDS_QUERY = """
SHOW TRANSACTIONS YIELD transactionId AS id, metaData WHERE metaData.graphstore = 'reuse guard' RETURN id
"""
TERMINATE_TRANSACTIONS_QUERY = "TERMINATE TRANSACTIONS $ids"

DROP_SCHEMA_QUERIES = "DROP CONSTRAINT {name} IF EXISTS", "DROP INDEX {name} IF EXISTS"
LIST_SCHEMA_NAMES_QUERY = """
SHOW INDEXES YIELD name, owningConstraint WHERE name = 'template_sha256' OR owningConstraint IS NOT NULL
RETURN name
"""

READ_RECORD_FORMAT_QUERY = "SHOW HOME DATABASE YIELD store"
READ_STORE_NODE_QUERY = "MATCH (s:Store {key: 0}) RETURN s.key"
# A bookmark is a PackStream list that holds the database's id and then a transaction's id.
BOOKMARK_PREFIX, BOOKMARK_TRANSACTION_ID = "FB:", slice(19, -1)
LIST_USED_LABELS_QUERY = "CALL db.labels() YIELD label RETURN collect(label) AS names"
LIST_USED_TYPES_QUERY = (
    "CALL db.relationshipTypes() YIELD relationshipType RETURN collect(relationshipType) AS names"
)
# Each count takes constant time.
HAS_UNOWNED_NODES_QUERY = """
RETURN COUNT { (:Palm) } > COUNT { (:Subject)-[:HAS_PALM]->() }
  OR COUNT { (:Template) } > COUNT { (:Palm)-[:HAS_TEMPLATE]->() }
  OR COUNT { (:Vertex) } > COUNT { (:Template)-[:HAS_VERTEX]->() }
  OR COUNT { (:Comparison) } > COUNT { ()-[:PROBE]->(:Template) }
  OR COUNT { (:Comparison) } > COUNT { ()-[:REFERENCE]->(:Template) }
  OR COUNT { (:McsVertex) } > COUNT { (:Comparison)-[:HAS_MCS_VERTEX]->() } AS has_unowned_nodes
"""
IS_KEY_USED_QUERY = """
RETURN CASE WHEN EXISTS { MATCH (n) WHERE n[$key] IS NOT NULL } THEN true
  ELSE EXISTS { MATCH ()-[r]->() WHERE r[$key] IS NOT NULL } END AS is_used
"""


def write_record_filler(transaction: Transaction, property_count: int, relationship_count: int) -> None:
    """Create filler that takes at least this many property records, and this many relationship records."""
    node_count = math.ceil(property_count / len(FILLER_KEYS))
    transaction.write(
        CREATE_FILLER_NODES_QUERY,
        node_count=node_count,
        properties=dict.fromkeys(FILLER_KEYS, PROPERTY_FILLER),
        loop_count=math.ceil(relationship_count / node_count),
    )


def write_dynamic_filler(transaction: Transaction, string_count: int, array_count: int) -> None:
    """Create filler that takes this many string records, and this many array records."""
    string = "\0" * (RECORD_DATA_SIZE * string_count)
    array = bytes(RECORD_DATA_SIZE * array_count - BYTE_ARRAY_HEADER_SIZE)
    # One value per node, since a freed property record keeps every block except its first.
    for value in string, array:
        transaction.write(
            CREATE_FILLER_NODES_QUERY, node_count=1, properties={FILLER_KEYS[0]: value}, loop_count=0
        )


def delete_filler(transaction: Transaction) -> None:
    """Delete all filler."""
    transaction.write(DELETE_FILLER_QUERY)


def read_database_id(reader: Reader) -> str:
    """Return the middle part of every element id."""
    return str(reader.read(READ_ELEMENT_ID_QUERY)[0]["element_id"]).split(":")[1]


def format_element_id(database_id: str, is_node: bool, record_id: int) -> str:
    """Return the element id of the node or the relationship in this record."""
    return f"{NODE_ID_TYPE if is_node else RELATIONSHIP_ID_TYPE}:{database_id}:{record_id}"


def rewrite_values(transaction: Transaction, element_ids: Iterable[str]) -> None:
    """Set every property of these nodes and relationships to the value that it has."""
    _write_elements(transaction, REWRITE_VALUES_QUERY, {element_id: {} for element_id in element_ids})


def add_padding(transaction: Transaction, padding: Mapping[str, Mapping[str, int]], block_count: int) -> None:
    """Set the properties that take `block_count` blocks. `padding` has counts by element id and key."""
    properties = {
        element_id: {key: PADDING_VALUES[count] for key, count in counts.items() if count == block_count}
        for element_id, counts in padding.items()
    }
    _write_elements(transaction, UPDATE_ELEMENTS_QUERY, properties)


def remove_padding(transaction: Transaction, padding: Mapping[str, Mapping[str, int]]) -> None:
    """Undo `add_padding`."""
    properties = {element_id: dict.fromkeys(counts) for element_id, counts in padding.items()}
    _write_elements(transaction, UPDATE_ELEMENTS_QUERY, properties)


def drop_schema_item(database: Database, name: str) -> None:
    """Drop the constraint or the index `name`, which must be one of `PERSONAL_SCHEMA_NAMES`."""
    for query in DROP_SCHEMA_QUERIES:
        database.execute_schema_change(query.format(name=name))


def list_schema_names(reader: Reader) -> set[str]:
    """Return names that include each of `PERSONAL_SCHEMA_NAMES` that exists."""
    return {record["name"] for record in reader.read(LIST_SCHEMA_NAMES_QUERY)}


@contextmanager
def open_guard_transaction(database: Database) -> Iterator[Callable[[], bool]]:
    """Keep an idle transaction open, and yield a function that returns whether it still is."""

    def is_open() -> bool:
        try:
            transaction.run(PING_QUERY).consume()
        except Neo4jError, DriverError:
            return False
        return True

    with database.open_read_session() as session:
        transaction = session.begin_transaction(metadata={"graphstore": "reuse guard"})
        yield is_open


def terminate_guard_transactions(reader: Reader) -> None:
    """End the transaction of every `open_guard_transaction`, in any process."""
    if ids := [record["id"] for record in reader.read(LIST_GUARDS_QUERY)]:
        reader.read(TERMINATE_TRANSACTIONS_QUERY, ids=ids)


def read_record_format(reader: Reader) -> str:
    """Return the name of the format of the database's files."""
    return str(reader.read(READ_RECORD_FORMAT_QUERY)[0]["store"])


def read_last_transaction_id(database: Database) -> int:
    """Return a number that each write transaction of a local server increases by one."""
    # The Community Edition reports it nowhere else.
    with database.open_read_session() as session:
        session.run(READ_STORE_NODE_QUERY).consume()
        [bookmark] = session.last_bookmarks().raw_values
    encoded = base64.b64decode(bookmark.removeprefix(BOOKMARK_PREFIX))[BOOKMARK_TRANSACTION_ID]
    return int.from_bytes(encoded[1:] or encoded)  # an integer above 127 starts with a type marker


def has_unowned_nodes(reader: Reader) -> bool:
    """Return whether the graph model has more nodes of any label than links to their owners."""
    return bool(reader.read(HAS_UNOWNED_NODES_QUERY)[0]["has_unowned_nodes"])


def list_used_labels(reader: Reader) -> set[str]:
    """Return the labels that a node has."""
    return set(reader.read(LIST_USED_LABELS_QUERY)[0]["names"])


def list_used_relationship_types(reader: Reader) -> set[str]:
    """Return the types that a relationship has."""
    return set(reader.read(LIST_USED_TYPES_QUERY)[0]["names"])


def is_property_key_used(reader: Reader, key: str) -> bool:
    """Return whether a node or a relationship has the property `key`. It may scan the whole database."""
    return bool(reader.read(IS_KEY_USED_QUERY, key=key)[0]["is_used"])


def _write_elements(
    transaction: Transaction, query: str, properties_by_id: Mapping[str, Mapping[str, str | None]]
) -> None:
    for id_type, pattern in ELEMENT_PATTERNS.items():
        rows = [
            {"element_id": element_id, "properties": properties}
            for element_id, properties in properties_by_id.items()
            if element_id.startswith(id_type)
        ]
        if rows:
            transaction.write(query.format(pattern=pattern), rows=rows)
