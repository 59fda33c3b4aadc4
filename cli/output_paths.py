"""Validation of output files, before any work is done for them."""

from collections.abc import Sequence
from pathlib import Path

from graphstore import InputError

FIGURE_SUFFIXES = (".png", ".svg")


def validate_output_path(path: Path, suffixes: Sequence[str]) -> None:
    """Raise InputError unless `path` ends in one of `suffixes` and its directory exists."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The file name {path} must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise InputError(f"The directory {path.parent} does not exist. Create it first.")
