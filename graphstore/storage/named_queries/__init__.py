"""The named queries. Each is a Cypher file that users can print, adapt and run as it is."""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

from ...errors import InputError

NAME_PATTERN = re.compile(r"[a-z]+(-[a-z]+)*", re.IGNORECASE)
# A comment that gives a parameter its default, as in `// $width = 2`.
DEFAULT_VALUE_PATTERN = re.compile(r"^// \$(\w+) = (-?\d+(?:\.\d+)?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class NamedQuery:
    """A query that ships with graphstore."""

    name: str
    text: str

    @property
    def description(self) -> str:
        """The first comment line."""
        return self.text.splitlines()[0].removeprefix("// ")

    @property
    def parameters(self) -> dict[str, Any]:
        """The default value of each parameter."""
        return parse_default_parameters(self.text)


@cache
def list_named_queries() -> dict[str, NamedQuery]:
    """Return the named queries, by name."""
    files = {file.name: file for file in resources.files(__name__).iterdir()}
    names = sorted(name.removesuffix(".cypher") for name in files if name.endswith(".cypher"))
    return {name: NamedQuery(name, files[f"{name}.cypher"].read_text("utf-8")) for name in names}


def get_named_query(name: str) -> NamedQuery:
    """Return the query called `name`, in any letter case, or raise InputError."""
    if query := list_named_queries().get(name.lower()):
        return query
    raise InputError(f"There is no named query {name!r}.", code="no_such_query", name=name)


def resolve_query(query: str) -> str:
    """Return the Cypher of `query`, which is either the name of a query or Cypher itself."""
    return get_named_query(query).text if NAME_PATTERN.fullmatch(query) else query


def parse_default_parameters(cypher: str) -> dict[str, Any]:
    """Return the parameter defaults that the comments in `cypher` declare."""
    return {name: json.loads(value) for name, value in DEFAULT_VALUE_PATTERN.findall(cypher)}
