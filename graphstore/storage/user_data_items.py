"""What users added to a store in Cypher, in a form that is independent of the database that holds it."""

from dataclasses import dataclass
from typing import Any

# Identifies a node of the graph model in any copy of a store: its label, followed by its natural key, such as
# ("Vertex", template id, index).
NodeKey = tuple[str | int, ...]
# A node of the graph model by its key, or a user's own node by a serial number.
NodeRef = NodeKey | int


@dataclass(frozen=True)
class UserNode:
    """A user's own node, or the labels and properties that a user added to a node of the graph model."""

    ref: NodeRef
    labels: list[str]
    properties: dict[str, Any]


@dataclass(frozen=True)
class UserRelationship:
    """A user's own relationship or, if `is_built_in`, the properties added to one of the graph model."""

    start: NodeRef
    end: NodeRef
    type: str
    properties: dict[str, Any]
    is_built_in: bool


@dataclass(frozen=True)
class UserSchemaItem:
    """A user's index or constraint."""

    name: str
    statement: str


# A stream holds all nodes, then all relationships, and then the schema.
UserDataItem = UserNode | UserRelationship | UserSchemaItem
