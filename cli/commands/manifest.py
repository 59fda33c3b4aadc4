"""`graphstore manifest`."""

from pathlib import Path
from typing import Annotated

import typer

from .. import options, output, panels

app = typer.Typer()


@app.command("manifest", rich_help_panel=panels.ENROLMENT)
def print_manifest(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A directory of images.")],
    pattern: options.Pattern = None,
    band: options.Band = None,
    output_format: options.Format = "csv",
) -> None:
    """Print the labels that ingest would read from a directory, as an editable manifest.

    Paths are absolute, so the file can be saved anywhere.

    Example: graphstore manifest palms/ > labels.csv
    """
    from graphstore import read_source

    collection = read_source(directory, labelled=True, pattern=pattern, band=band)
    output.print_message(collection.summary())
    rows = (
        {"path": str(capture.path.absolute())} | capture.label.to_dict()
        for capture in collection.captures
        if capture.label
    )
    output.print_rows(rows, output_format)
