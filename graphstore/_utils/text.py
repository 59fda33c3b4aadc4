"""Formatting and ordering of text."""

import re
from pathlib import Path

# NUL, and the surrogates that represent bytes which are not valid UTF-8.
INVALID_TEXT_PATTERN = re.compile("[\x00\ud800-\udfff]")


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_path(path: str | Path) -> str:
    """Return `path` as encodable text, with bytes that are not valid UTF-8 escaped."""
    return str(path).encode(errors="backslashreplace").decode()


def get_natural_sort_key(text: str) -> list[str | int]:
    """Return a sort key that orders `2` before `10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,30})", text))]
