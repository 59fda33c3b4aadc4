"""`graphstore identify` and `verify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from graphstore import DEFAULT_FMR, DEFAULT_FPIR, MAX_FUSED_IMAGE_COUNT
from graphstore._utils.text import format_path

from .. import options, output, panels
from ..answers import print_answers
from ..probes import read_probes

app = typer.Typer()

NAME_SEPARATOR = " + "  # between the images of one presentation

Fuse = Annotated[
    bool,
    typer.Option(
        "--fuse",
        help=f"Make one decision on all the images: a burst or both hands, at most {MAX_FUSED_IMAGE_COUNT}.",
    ),
]


@app.command("identify", rich_help_panel=panels.SEARCH)
def identify_images(
    sources: options.Sources,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    top: Annotated[int, typer.Option("--top", metavar="K", help="The number of candidates per probe.")] = 5,
    fpir: Annotated[
        float,
        options.create_rate_option(
            "--fpir", "The false-positive identification rate: the fraction of impostors that may match"
        ),
    ] = DEFAULT_FPIR,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Skip the shortlist and score every template.")
    ] = False,
    fuse: Fuse = False,
    where: options.Where = None,
    pattern: options.Pattern = None,
    band: options.Band = None,
    kind: options.Kind = None,
    scheduler: options.Scheduler = None,
    output_format: options.Format = "table",
) -> None:
    """Identify the palm in each image (1:N).

    The decision is match, no_match, ambiguous or rejected. The exit status is 1 if an image was rejected.

    Example: graphstore identify session2.csv --top 3 --format jsonl
    """
    from graphstore import Answer, Store, parse_assignments

    conditions = parse_assignments(where, "where")
    probes = read_probes(sources, pattern, band)
    presentations = [probes] if fuse else [[probe] for probe in probes]
    with Store.open(store_directory) as store, output.show_progress("Searching") as progress:

        def generate_answers() -> Iterator[tuple[str, Answer]]:
            paths = ([probe.path for probe in presentation] for presentation in presentations)
            answers = store.identify_all(
                paths, top, fpir=fpir, exhaustive=exhaustive, kind=kind, scheduler=scheduler, where=conditions
            )
            for index, answer in enumerate(answers):
                progress(index + 1, len(presentations))
                yield NAME_SEPARATOR.join(probe.name for probe in presentations[index]), answer

        decisions = print_answers(generate_answers(), output_format)
    if "rejected" in decisions:
        raise typer.Exit(1)


@app.command("verify", rich_help_panel=panels.SEARCH)
def verify_image(
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE...", exists=True, dir_okay=False, help="The probe. Several need --fuse."
        ),
    ],
    subject: Annotated[str, typer.Option("--subject", metavar="ID", help="The claimed subject.")],
    hand: options.HandFilter = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    fmr: Annotated[
        float,
        options.create_rate_option("--fmr", "The false-match rate: the fraction of impostors that may match"),
    ] = DEFAULT_FMR,
    fuse: Fuse = False,
    kind: options.Kind = None,
    output_format: options.Format = "table",
) -> None:
    """Decide whether an image shows a subject's palm (1:1).

    The exit status is 0 for a match, and 1 for no match or a rejected image.

    Example: graphstore verify palm.png --subject 007
    """
    from graphstore import Store

    if len(images) > 1 and not fuse:
        raise typer.BadParameter("several images are one presentation, so add --fuse", param_hint="IMAGE")
    with Store.open(store_directory) as store:
        answer = store.verify(images, subject, hand, fmr=fmr, kind=kind)
    print_answers([(NAME_SEPARATOR.join(map(format_path, images)), answer)], output_format)
    if not answer:
        raise typer.Exit(1)
