"""Reading of the unlabelled sources that a command names."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from . import output

if TYPE_CHECKING:
    from graphstore import Capture


def read_probes(sources: Iterable[Path], pattern: str | None, band: str | None) -> list[Capture]:
    """Return the captures of images, directories and manifests, and report the files that were skipped."""
    from graphstore import read_source

    captures = []
    for source in sources:
        collection = read_source(source, labelled=False, pattern=pattern, band=band)
        if collection.skipped or collection.notes:
            output.print_message(collection.summary())
        captures += collection.captures
    return captures
