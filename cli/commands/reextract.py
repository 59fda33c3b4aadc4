"""`graphstore reextract`."""

import typer

from graphstore._utils.text import format_count

from .. import options, output, panels

app = typer.Typer()


@app.command("reextract", rich_help_panel=panels.ENROLMENT)
def reextract_templates(
    sources: options.Sources,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    pattern: options.Pattern = None,
    band: options.Band = None,
    kind: options.Kind = None,
    scheduler: options.Scheduler = None,
    output_format: options.Format = "table",
) -> None:
    """Upgrade the templates of an earlier extractor from their images, which are matched by SHA-256.

    Ids, labels and user data are kept, and recorded comparisons are recomputed. Templates without an
    image stay as they are, and are still searched. The rows are those that were kept for another reason.

    Example: graphstore reextract palms/
    """
    from graphstore import Store

    with Store.open(store_directory) as store, output.show_progress("Extracting") as progress:
        summaries = [
            store.reextract(
                source, pattern=pattern, band=band, kind=kind, scheduler=scheduler, progress=progress
            )
            for source in sources
        ]
    rows = [
        {"template": kept.template, "path": kept.path, "reason": kept.reason}
        for summary in summaries
        for kept in summary.kept
    ]
    output.print_rows(rows, output_format, ("template", "path", "reason"))
    upgraded_count = sum(summary.upgraded for summary in summaries)
    output.print_message(
        f"Upgraded {format_count(upgraded_count, 'template')}. "
        f"Templates of an earlier extractor that remain: {summaries[-1].outdated:,}."
    )
    if rows:
        raise typer.Exit(1)
