"""API keys. This module has no heavy imports, so the CLI can list the scopes at startup."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

Scope = Literal["decide", "enrol", "review", "read", "admin"]

SCOPES: tuple[Scope, ...] = get_args(Scope)

# The names under which `admin.token` and `decision.token` act. No stored key may have one.
TOKEN_SCOPES: dict[str, Scope] = {"admin": "admin", "decision": "decide"}


@dataclass(frozen=True)
class Key:
    """A named credential of the HTTP API, without its secret.

    Attributes:
        where: If not None, the key reaches only the subjects that have these attribute values.
        created: An ISO 8601 time in UTC, as is `revoked`. It is None for a token file.
    """

    name: str
    scopes: tuple[Scope, ...]
    where: Mapping[str, str] | None = None
    created: str | None = None
    revoked: str | None = None

    KEYS = ("name", "scopes", "where", "created", "revoked")

    def has_scope(self, scope: Scope) -> bool:
        """Return whether the key has `scope`. `admin` implies every other."""
        return scope in self.scopes or "admin" in self.scopes

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore keys list` prints and `keys.json` stores."""
        return {
            "name": self.name,
            "scopes": list(self.scopes),
            "where": None if self.where is None else dict(self.where),
            "created": self.created,
            "revoked": self.revoked,
        }


@dataclass(frozen=True, repr=False)
class CreatedKey:
    """A new key and its secret, which cannot be retrieved later."""

    key: Key
    secret: str
