"""The service's own errors, and the body that every error has."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import HTTPException, Response

from graphstore import Key, Scope


class Refusal(HTTPException):
    """A request that is not carried out.

    Args:
        status_code: The HTTP status.
        code: A stable identifier of the cause. `docs/http.md` lists them.
        detail: The cause and the fix, in terms of HTTP fields.
        fields: The HTTP fields that cause or resolve it.
        headers: Further response headers.
        values: Further keys of the body. They must be JSON values.
    """

    def __init__(
        self,
        status_code: int,
        code: str,
        detail: str,
        *,
        fields: Sequence[str] = (),
        headers: Mapping[str, str] | None = None,
        values: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(status_code, detail, headers)
        self.code = code
        self.fields = list(fields)
        self.values = dict(values or {})

    def create_response(self) -> Response:
        """Return the JSON response. It is ASCII, since a request's text may hold a lone surrogate."""
        common = {"detail": self.detail, "code": self.code, "fields": self.fields}
        body = common | {name: value for name, value in self.values.items() if name not in common}
        return Response(json.dumps(body), self.status_code, self.headers, "application/json")


def require_scope(key: Key, scopes: Sequence[Scope], fields: Sequence[str] = ()) -> None:
    """Raise a 403 unless `key` has one of `scopes`, which the route or its `fields` require."""
    if not any(map(key.has_scope, scopes)):
        target = f"Setting {' or '.join(fields)}" if fields else "This route"
        detail = f"{target} requires a key with the scope {' or '.join(scopes)}."
        raise Refusal(403, "scope_required", detail, fields=fields, values={"scopes": list(scopes)})


def create_retry_refusal(code: str, detail: str, delay_seconds: int) -> Refusal:
    """Return a 429 that asks the client to retry after `delay_seconds`."""
    headers = {"Retry-After": str(delay_seconds)}
    return Refusal(429, code, detail, headers=headers, values={"retry_after": delay_seconds})
