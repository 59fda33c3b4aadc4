"""Iteration over the library's paged listings."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import output

if TYPE_CHECKING:
    from graphstore import Page

PAGE_SIZE = 1000

Cursor = Annotated[
    str | None, typer.Option("--cursor", help="Continue a listing that --limit ended, from this cursor.")
]
Limit = Annotated[
    int | None,
    typer.Option("--limit", help="Print one page of this size, up to 1,000.", show_default="every page"),
]


def iterate_items(
    get_page: Callable[[str | None, int], Page[Any]], cursor: str | None, limit: int | None
) -> Iterator[Any]:
    """Yield every item after `cursor`. With `limit`, yield one page and print the next cursor on stderr."""
    while True:
        page = get_page(cursor, PAGE_SIZE if limit is None else limit)
        yield from page.items
        cursor = page.next_cursor
        if cursor is None:
            return
        if limit is not None:
            output.print_message(f"There are more. Continue with --cursor {cursor}")
            return
