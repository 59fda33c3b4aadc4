"""Neo4j property values as JSON, without loss. A type that JSON lacks is an object keyed by its name."""

import base64
import math
from datetime import UTC
from typing import Any

import pytz
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time
from neo4j.vector import Vector

from ..errors import InputError


def to_parameter(value: Any) -> Any:
    """Return a value from the driver in the form that writes it back unchanged. Containers are traversed.

    The driver reads the offset `Z` as pytz's UTC, which it would write as the named zone `Z[UTC]`.
    """
    match value:
        case dict():
            return {key: to_parameter(item) for key, item in value.items()}
        case list():
            return [to_parameter(item) for item in value]
        case DateTime() if value.tzinfo is pytz.utc:
            return value.replace(tzinfo=UTC)
    return value


def encode_property(value: Any) -> Any:
    """Return the JSON form of a property value as the driver gives it."""
    match value:
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case bool() | int() | float() | str():
            return value
        case list():
            return [encode_property(item) for item in value]
        case bytes():
            return {"bytes": base64.b64encode(value).decode()}
        case Date():
            return {"date": value.iso_format()}
        case Time():
            return {"time": value.iso_format()}
        case DateTime():
            zone_name = getattr(
                value.tzinfo, "zone", None
            )  # pytz, which the driver uses, has none for an offset
            return {"datetime": [value.iso_format(), zone_name]}
        case Duration():
            return {"duration": [value.months, value.days, value.seconds, value.nanoseconds]}
        case CartesianPoint():
            return {"cartesian_point": list(value)}
        case WGS84Point():
            return {"wgs84_point": list(value)}
        case Vector():
            return {"vector": [value.dtype.value, base64.b64encode(value.raw()).decode()]}
    raise InputError(f"A property of type {type(value).__name__} cannot be archived. Convert it in Cypher.")


def decode_property(encoded: Any) -> Any:
    """Invert `encode_property`. Any other input raises ValueError or TypeError."""
    match encoded:
        case bool() | float() | str():
            return encoded
        case int() if -(2**63) <= encoded < 2**63:
            return encoded
        case list() if not any(isinstance(item, list) for item in encoded):
            return [decode_property(item) for item in encoded]
        case {"float": text}:
            return float(text)
        case {"bytes": text}:
            return base64.b64decode(text, validate=True)
        case {"date": text}:
            return Date.from_iso_format(text)
        case {"time": text}:
            return Time.from_iso_format(text)
        case {"datetime": [text, zone_name]}:
            value = DateTime.from_iso_format(text)
            return value.as_timezone(pytz.timezone(zone_name)) if zone_name else value
        case {"duration": [months, days, seconds, nanoseconds]}:
            return Duration(months=months, days=days, seconds=seconds, nanoseconds=nanoseconds)
        case {"cartesian_point": coordinates}:
            return CartesianPoint(coordinates)
        case {"wgs84_point": coordinates}:
            return WGS84Point(coordinates)
        case {"vector": [dtype, text]}:
            return Vector(base64.b64decode(text, validate=True), dtype)
    raise ValueError("not a property value")
