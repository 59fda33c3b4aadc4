"""Pagination by cursor."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import InputError

DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000


class _Serializable(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Page[Item: _Serializable]:
    """A part of a listing. Pass `next_cursor` as `cursor` to get the next part; it is None on the last."""

    items: list[Item]
    next_cursor: str | None

    def to_dict(self) -> dict[str, Any]:
        """Return the page as the HTTP API sends it."""
        return {"items": [item.to_dict() for item in self.items], "next_cursor": self.next_cursor}


def create_page[Item: _Serializable](
    items: Sequence[Item], limit: int, get_sort_key: Callable[[Item], str]
) -> Page[Item]:
    """Return the first `limit` of the sorted `items`, with a cursor if there are more."""
    if len(items) <= limit:
        return Page(list(items), None)
    cursor = base64.urlsafe_b64encode(get_sort_key(items[limit - 1]).encode()).decode()
    return Page(list(items[:limit]), cursor)


def decode_cursor(cursor: str | None) -> str:
    """Return the sort key after which a page starts: empty for the first page. Raises InputError."""
    try:
        return base64.b64decode(cursor or "", altchars="-_", validate=True).decode()
    except (ValueError, TypeError) as error:
        raise InputError(
            "`cursor` must be the `next_cursor` of an earlier page.",
            code="invalid_cursor",
            parameters=["cursor"],
        ) from error


def validate_limit(limit: int) -> None:
    """Raise InputError unless `limit` is a valid page size."""
    if not isinstance(limit, int) or not 1 <= limit <= MAX_PAGE_SIZE:
        raise InputError(f"`limit` must be from 1 to {MAX_PAGE_SIZE:,}, not {limit!r}.", parameters=["limit"])
