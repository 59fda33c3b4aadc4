"""Enforcement of a key's `where`. A subject outside it gets the very error of one that does not exist."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from graphstore import (
    MAX_PAGE_SIZE,
    Hand,
    Key,
    NotFound,
    Store,
    TemplateFilter,
    TemplateMetadata,
    matches_where,
    parse_assignments,
)

from .refusals import Refusal, require_scope


def combine_where(key: Key, assignments: list[str] | None) -> dict[str, str] | None:
    """Return the key's `where`, narrowed by a request's NAME=VALUE items, or None if neither has any.

    Narrowing requires `read`, since the result reveals whether a subject has an attribute value.
    """
    requested_where, key_where = parse_assignments(assignments, "where"), dict(key.where or {})
    require_unchanged_where(key, requested_where, "where")
    if requested_where.keys() - key_where.keys():
        require_scope(key, ["read"], ["where"])
    return requested_where | key_where or None


def require_unchanged_where(key: Key, attributes: Mapping[str, object], field: str) -> None:
    """Raise a 403 if `attributes`, by canonical name, contradict or remove a value of the key's `where`."""
    if not matches_where({**(key.where or {}), **attributes}, key.where):
        detail = f"{field}: this key is confined to its `where`, and cannot use other values for it."
        raise Refusal(403, "key_confined", detail, fields=[field])


def require_inside(store: Store, key: Key, selection: TemplateFilter) -> None:
    """Raise NotFound if the subject or the template that `selection` names is outside the key's `where`."""
    if not is_inside(store, key, selection):
        raise selection.create_not_found_error()


def list_entries(
    store: Store, key: Key, subject: str | None, hand: Hand | None
) -> Iterator[TemplateMetadata]:
    """Yield those of `store.entries(subject, hand)` that are inside the key's `where`."""
    if subject is not None or not key.where:
        if is_inside(store, key, TemplateFilter(subject)):
            yield from store.entries(subject, hand)
        return
    subject_ids = set(_list_subject_ids(store, key.where))
    yield from (entry for entry in store.entries(hand=hand) if entry.subject in subject_ids)


def is_inside(store: Store, key: Key, selection: TemplateFilter) -> bool:
    """Return whether the key has no `where`, or the subject of `selection` exists and matches it."""
    if not key.where:
        return True
    subject = selection.subject
    if subject is None:
        subject = next((entry.subject for entry in store.entries(template=selection.template)), None)
    with suppress(NotFound):
        return subject is not None and matches_where(store.subjects.get(subject).attributes, key.where)
    return False


def _list_subject_ids(store: Store, where: Mapping[str, str]) -> Iterator[str]:
    cursor = None
    while True:
        page = store.subjects.list(cursor, MAX_PAGE_SIZE, where=where)
        yield from (subject.id for subject in page.items)
        if (cursor := page.next_cursor) is None:
            return
