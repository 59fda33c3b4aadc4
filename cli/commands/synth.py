"""`graphstore synth`."""

from pathlib import Path
from typing import Annotated

import typer

from graphstore import ImageKind

from .. import output, panels

app = typer.Typer()


@app.command("synth", rich_help_panel=panels.EXAMPLES)
def generate_collection(
    output_directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="The directory for the images and manifests.")
    ],
    subject_count: Annotated[
        int, typer.Option("--subjects", min=1, help="The number of subjects, each with two palms.")
    ] = 10,
    session_count: Annotated[
        int, typer.Option("--sessions", min=1, help="The number of sessions per palm.")
    ] = 2,
    sample_count: Annotated[
        int, typer.Option("--samples", min=1, help="The number of images per palm and session.")
    ] = 3,
    seed: Annotated[int, typer.Option("--seed", min=0, help="The random seed.")] = 0,
    kind: Annotated[ImageKind, typer.Option("--kind", help="Whole hands, docked frames or crops.")] = "crop",
) -> None:
    """Generate palm images, with one manifest for all of them and one per session.

    They are for functional and load tests, and do not predict accuracy on real hands.

    Example: graphstore synth palms --subjects 50 --kind hand
    """
    from graphstore import write_collection

    with output.show_progress("Generating") as progress:
        manifest_path = write_collection(
            output_directory, subject_count, session_count, sample_count, seed, kind, progress
        )
    image_count = 2 * subject_count * session_count * sample_count
    output.print_message(f"Generated {image_count:,} images, listed in {manifest_path}")
