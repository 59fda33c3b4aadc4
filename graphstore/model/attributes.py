"""Subjects' attributes: their canonical form, their limits, and the rule by which `where` selects them."""

import math
import re
from collections.abc import Iterable, Mapping

from .._utils.text import INVALID_TEXT_PATTERN
from ..errors import InputError
from .label import normalize_text

MAX_ATTRIBUTE_COUNT = 32  # per subject
MAX_NAME_LENGTH = 64
MAX_VALUE_LENGTH = 1024
RESERVED_NAME, RESERVED_PREFIX = "id", "graphstore_"

NAME_SEPARATOR_PATTERN = re.compile(r"[\s-]+")
NUMBER_PATTERN = re.compile(r"-?(0|[1-9][0-9]{0,18})(?P<fraction>(\.[0-9]+)?([eE][+-]?[0-9]+)?)")
INTEGER_RANGE = range(-(2**63), 2**63)

AttributeValue = str | int | float | bool
# A value of None removes the attribute.
AttributeChanges = Mapping[str, AttributeValue | None]
# Selects the subjects that have every one of these values.
Where = Mapping[str, AttributeValue]


def normalize_name(name: str, parameter: str = "attributes") -> str:
    """Return `name` in lower case, with underscores for spaces and hyphens, or raise InputError."""
    text = name if isinstance(name, str) else ""
    canonical = NAME_SEPARATOR_PATTERN.sub("_", normalize_text(text.lower()))
    if not (canonical[:1].isalpha() and canonical.isidentifier() and len(canonical) <= MAX_NAME_LENGTH):
        raise _create_error(
            f"The attribute name {name!r:.80} must be a letter followed by letters, digits or underscores, "
            f"{MAX_NAME_LENGTH} characters at most.",
            parameter,
        )
    if canonical == RESERVED_NAME or canonical.startswith(RESERVED_PREFIX):
        raise _create_error(f"The attribute name {name!r} is reserved. Choose another.", parameter)
    return canonical


def normalize_attributes(attributes: AttributeChanges | None) -> dict[str, AttributeValue | None]:
    """Return `attributes` with canonical names and text. Raises InputError if one cannot be stored."""
    return {
        name: None if value is None else _normalize_value(name, value, "attributes")
        for name, value in _normalize_names(attributes, "attributes").items()
    }


def normalize_where(where: Where | None) -> dict[str, str]:
    """Return `where` with canonical names, and each value in its text form. Raises InputError."""
    return {
        name: format_value(_normalize_value(name, value, "where"))
        for name, value in _normalize_names(where, "where").items()
    }


def parse_assignments(assignments: Iterable[str] | None, parameter: str = "attributes") -> dict[str, str]:
    """Return the text values of `NAME=VALUE` items, by canonical name. Errors name `parameter`."""
    values: dict[str, str] = {}
    for assignment in assignments or ():
        name, separator, value = assignment.partition("=")
        if not separator:
            raise _create_error(f"`{parameter}` takes NAME=VALUE, not {assignment!r:.80}.", parameter)
        name = normalize_name(name, parameter)
        if name in values:
            raise _create_error(f"`{parameter}` names the attribute {name!r} twice.", parameter)
        values[name] = str(_normalize_value(name, value, parameter))
    return values


def format_value(value: AttributeValue) -> str:
    """Return the text form of `value`. That of a boolean is `true` or `false`."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_number(text: str) -> int | float | None:
    """Return the number that `text` denotes in JSON, or None. `007` is not a number."""
    match = NUMBER_PATTERN.fullmatch(text)
    if match is None:
        return None
    return float(text) if match["fraction"] or int(text) not in INTEGER_RANGE else int(text)


def list_spellings(text: str) -> list[str]:
    """Return the texts that a condition's `text` matches. pandas writes 3 as 3.0 in a column with a blank."""
    return [text, f"{text}.0"] if isinstance(parse_number(text), int) else [text]


def matches_where(attributes: Mapping[str, object], where: Where | None) -> bool:
    """Return whether `attributes` has every value of `where`: the same text form, or an equal number."""
    return all(_matches_text(attributes.get(name), text) for name, text in normalize_where(where).items())


def _matches_text(value: object, text: str) -> bool:
    if isinstance(value, str | bool):
        return format_value(value) in list_spellings(text)
    return isinstance(value, int | float) and value == parse_number(text)


def _normalize_names[Value](values: Mapping[str, Value] | None, parameter: str) -> dict[str, Value]:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise _create_error(f"`{parameter}` must map names to values, not {values!r:.80}.", parameter)
    if len(values) > MAX_ATTRIBUTE_COUNT:
        raise _create_error(
            f"{len(values):,} attributes exceed the limit of {MAX_ATTRIBUTE_COUNT} per subject.", parameter
        )
    normalized = {}
    for name, value in values.items():
        canonical = normalize_name(name, parameter)
        if canonical in normalized:
            raise _create_error(f"`{parameter}` names the attribute {canonical!r} twice.", parameter)
        normalized[canonical] = value
    return normalized


def _normalize_value(name: str, value: object, parameter: str) -> AttributeValue:
    match value:
        case bool():
            return value
        case int() if int(value) in INTEGER_RANGE:
            return int(value)
        case float() if math.isfinite(value):
            return float(value)
        case str() if len(value) > MAX_VALUE_LENGTH:
            problem = f"exceeds the limit of {MAX_VALUE_LENGTH:,} characters"
        case str() if value.strip() and not INVALID_TEXT_PATTERN.search(value):
            return normalize_text(value)
        case str():
            problem = f"must be UTF-8 text that is not blank, not {value!a:.80}"
        case _:
            problem = "must be text, a boolean, a 64-bit integer or a finite float"
    raise _create_error(f"The value of the attribute {name!r} {problem}.", parameter)


def _create_error(message: str, parameter: str) -> InputError:
    return InputError(message, code="invalid_attribute", parameters=[parameter])
