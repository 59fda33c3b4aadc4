"""Merges one node into another, keeping every label, property and relationship of both."""

from typing import Any

from ...errors import InputError
from ..connection import Transaction
from ..property_codec import to_parameter

READ_NODES_QUERY = """
MATCH (source) WHERE elementId(source) = $source
MATCH (target) WHERE elementId(target) = $target
RETURN labels(source) AS labels, properties(source) AS source, properties(target) AS target,
  COLLECT {
    MATCH (source)-[r]-() WITH DISTINCT r
    RETURN {
      type: type(r), properties: properties(r),
      start: CASE WHEN startNode(r) = source THEN $target ELSE elementId(startNode(r)) END,
      end: CASE WHEN endNode(r) = source THEN $target ELSE elementId(endNode(r)) END
    }
  } AS relationships
"""

DELETE_NODE_QUERY = "MATCH (n) WHERE elementId(n) = $element_id DETACH DELETE n"
UPDATE_NODE_QUERY = "MATCH (n) WHERE elementId(n) = $element_id SET n += $properties, n:$($labels)"

CREATE_RELATIONSHIPS_QUERY = """
UNWIND $rows AS row
MATCH (a) WHERE elementId(a) = row.start
MATCH (b) WHERE elementId(b) = row.end
CREATE (a)-[r:$(row.type)]->(b) SET r = row.properties
"""


def merge_properties(source: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
    """Return the union of two property maps, or raise InputError if they disagree on a key."""
    for key in sorted(source.keys() & target.keys()):
        if source[key] != target[key]:
            raise InputError(
                f"The merge would lose a value of the property {key!r}: {source[key]!r:.80} or "
                f"{target[key]!r:.80}. Nothing was changed. Make them equal, or remove one: as a "
                "subject's attribute, or else in Cypher.",
                code="merge_conflict",
                property=key,
            )
    merged: dict[str, Any] = to_parameter(source | target)
    return merged


def merge_nodes(transaction: Transaction, source: str, target: str, key_property: str) -> None:
    """Merge the node with element id `source` into `target`, which keeps its own `key_property`."""
    [record] = transaction.read(READ_NODES_QUERY, source=source, target=target)
    source_properties = {key: value for key, value in record["source"].items() if key != key_property}
    properties = merge_properties(source_properties, record["target"])
    # The source is deleted first, or the copied values would violate a user's uniqueness constraint.
    transaction.write(DELETE_NODE_QUERY, element_id=source)
    transaction.write(UPDATE_NODE_QUERY, element_id=target, properties=properties, labels=record["labels"])
    transaction.write(CREATE_RELATIONSHIPS_QUERY, rows=to_parameter(record["relationships"]))
