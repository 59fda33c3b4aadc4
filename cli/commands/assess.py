"""`graphstore assess`."""

from collections.abc import Iterator

import typer

from .. import options, output, panels
from ..probes import read_probes

app = typer.Typer()

TABLE_COLUMNS = ("usable", "quality", "kind", "codes", "reason")


@app.command("assess", rich_help_panel=panels.SEARCH)
def assess_images(
    sources: options.Sources,
    profile_name: options.Profile = "default",
    pattern: options.Pattern = None,
    band: options.Band = None,
    kind: options.Kind = None,
    output_format: options.Format = "table",
) -> None:
    """Report each image's quality, kind and advice codes, such as too_dark. It needs no store.

    The formats jsonl and csv add the palm's outline. The exit status is 1 if an image is not usable.

    Example: graphstore assess palm.png --format jsonl
    """
    from graphstore import extract_all, get_assessment, get_profile

    captures = read_probes(sources, pattern, band)
    has_rejection = False

    def generate_rows() -> Iterator[output.Row]:
        nonlocal has_rejection
        with output.show_progress("Assessing") as progress:
            for done, (capture, result) in enumerate(
                extract_all(captures, get_profile(profile_name), kind), 1
            ):
                assessment = get_assessment(result)
                has_rejection |= not assessment.usable
                fields = assessment.to_dict()
                if output_format == "table":
                    fields = {key: fields[key] for key in TABLE_COLUMNS} | {
                        "codes": " ".join(assessment.codes)
                    }
                progress(done, len(captures))
                yield {"image": capture.name} | fields

    output.print_rows(generate_rows(), output_format)
    if has_rejection:
        raise typer.Exit(1)
