"""`graphstore compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from .. import options, output, panels

app = typer.Typer()

# Above this many pairs, the measures would dominate the run time, so they are off by default.
MAX_MEASURED_PAIR_COUNT = 1000


@app.command("compare", rich_help_panel=panels.SEARCH)
def compare_sources(
    probe_source: Annotated[
        Path, typer.Argument(metavar="PROBES", help="An image, a directory or a manifest.")
    ],
    reference_source: Annotated[
        Path, typer.Argument(metavar="REFERENCES", help="An image, a directory or a manifest.")
    ],
    with_measures: Annotated[
        bool | None,
        typer.Option(
            "--measures/--no-measures",
            help="Add the ten topology measures of each pair, which is much slower.",
            show_default=f"up to {MAX_MEASURED_PAIR_COUNT:,} pairs",
        ),
    ] = None,
    profile_name: options.Profile = "default",
    kind: options.Kind = None,
    pattern: options.Pattern = None,
    band: options.Band = None,
    output_format: options.Format = "table",
) -> None:
    """Score every probe against every reference. It needs no store.

    A score of 50 means that one impostor pair in 100,000 scores as high; 60, one in a million. With no
    gallery, it does not adapt to a sensor whose unrelated palms are more alike, as `verify` does.

    Example: graphstore compare session2.csv session1.csv --format csv > scores.csv
    """
    from graphstore import (
        Collection,
        RejectedImage,
        Template,
        compare_all,
        extract_all,
        get_profile,
        read_source,
    )

    profile = get_profile(profile_name)
    probes = read_source(probe_source, labelled=False, pattern=pattern, band=band)
    references = read_source(reference_source, labelled=False, pattern=pattern, band=band)
    summaries = [source.summary() for source in (probes, references) if source.notes or source.skipped]
    for summary in dict.fromkeys(summaries):
        output.print_message(summary)
    if with_measures is None:
        with_measures = len(probes.captures) * len(references.captures) <= MAX_MEASURED_PAIR_COUNT
    rejection_messages: set[str] = set()  # an image in both sources is reported once

    def extract_templates(collection: Collection, description: str) -> Iterator[tuple[str, Template]]:
        with output.show_progress(description) as progress:
            for done, (capture, result) in enumerate(extract_all(collection.captures, profile, kind), 1):
                if not isinstance(result, RejectedImage):
                    yield capture.name, result
                elif (message := f"Refused {capture.name}: {result}") not in rejection_messages:
                    rejection_messages.add(message)
                    output.print_message(message)
                progress(done, len(collection.captures))

    def generate_rows() -> Iterator[output.Row]:
        named_references = list(extract_templates(references, "References"))
        reference_templates = [template for _, template in named_references]
        named_probes = extract_templates(probes, "Probes")
        for probe_name, scores, measures in compare_all(
            named_probes, reference_templates, profile, with_measures
        ):
            for index, score in enumerate(scores.tolist()):
                row = {"probe": probe_name, "reference": named_references[index][0], "score": score}
                yield row | measures[index] if measures else row

    output.print_rows(generate_rows(), output_format)
    if rejection_messages:
        raise typer.Exit(1)
