"""Conversion of the driver's nodes, relationships and paths to JSON and to display text."""

import base64
import json
from typing import Any

from neo4j.graph import Entity, Node, Path, Relationship
from neo4j.time import Duration

SCALAR_TYPES = frozenset((type(None), bool, int, float, str))


def to_json_value(value: Any) -> Any:
    """Return `value` in JSON's types. Bytes become Base64, and times ISO 8601."""
    if type(value) in SCALAR_TYPES:
        return value
    match value:
        case Node():
            return {"labels": sorted(value.labels), "properties": to_json_value(dict(value))}
        case Relationship():
            return {"type": value.type, "properties": to_json_value(dict(value))}
        case Path():
            return {"nodes": to_json_value(value.nodes), "relationships": to_json_value(value.relationships)}
        case dict():
            return {key: to_json_value(item) for key, item in value.items()}
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case list() | tuple() if not isinstance(value, Duration):
            return [to_json_value(item) for item in value]
    return str(value)


def to_display_value(value: Any) -> Any:
    """Return a scalar unchanged, and any other `value` in Cypher syntax, such as `(:Palm {hand: "left"})`."""
    return value if type(value) in SCALAR_TYPES else _format_value(value)


def _format_value(value: Any) -> str:
    if type(value) in SCALAR_TYPES:
        return json.dumps(value, ensure_ascii=False)
    match value:
        case Node():
            return f"({_format_entity(value, sorted(value.labels))})"
        case Relationship():
            return f"[{_format_entity(value, [value.type])}]"
        case Path():
            text = _format_value(value.start_node)
            for relationship, node in zip(value.relationships, value.nodes[1:], strict=True):
                text += (
                    f"-{_format_value(relationship)}->"
                    if relationship.end_node == node
                    else f"<-{_format_value(relationship)}-"
                ) + _format_value(node)
            return text
        case dict():
            return "{" + ", ".join(f"{key}: {_format_value(item)}" for key, item in value.items()) + "}"
        case bytes() | bytearray():
            return f"<{len(value)} bytes>"
        case list() | tuple() if not isinstance(value, Duration):
            return "[" + ", ".join(map(_format_value, value)) + "]"
    return str(value)


def _format_entity(entity: Entity, labels: list[str]) -> str:
    names = "".join(f":{label}" for label in labels)
    return f"{names} {_format_value(dict(sorted(entity.items())))}".lstrip() if entity else names
