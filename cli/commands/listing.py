"""`graphstore list` and `info`."""

import typer

from .. import options, output, panels

app = typer.Typer()


@app.command("list", rich_help_panel=panels.MAINTENANCE)
def list_templates(
    subject: options.SubjectFilter = None,
    hand: options.HandFilter = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """List the enrolled templates, ordered by subject and hand.

    Example: graphstore list --subject 007
    """
    from graphstore import Store, TemplateMetadata

    with Store.open(store_directory) as store:
        rows = (metadata.to_dict() for metadata in store.entries(subject, hand))
        output.print_rows(rows, output_format, TemplateMetadata.KEYS)


@app.command("info", rich_help_panel=panels.MAINTENANCE)
def print_info(
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Print a store's counts and settings, its sensor patterns, and whether an erasure is pending.

    Example: graphstore info --format jsonl
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        info = store.info()
    output.print_record(info.to_dict(), output_format)
    for pattern in info.sensor_patterns:
        output.print_message(f"{pattern} `graphstore show --sensor-patterns` draws it.")
    if info.pending_erasure:
        output.print_message(
            "An erasure is pending: the disk still holds deleted data. Run `graphstore compact`."
        )
