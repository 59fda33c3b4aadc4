"""`graphstore check`, `compact`, `export`, `import`, `train` and `calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from graphstore._utils.text import format_count

from .. import options, output, panels

app = typer.Typer()


@app.command("check", rich_help_panel=panels.MAINTENANCE)
def check_store(
    repair: Annotated[
        bool, typer.Option("--repair", help="Repair the faults that have an automatic remedy.")
    ] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Check the integrity of the graphs, the labels and the index.

    The exit status is 1 if a fault remains.

    Example: graphstore check --repair
    """
    from graphstore import Store

    with Store.open(store_directory) as store, output.show_progress("Checking") as progress:
        faults = store.check(repair=repair, progress=progress)
    output.print_rows((fault.to_dict() for fault in faults), output_format)
    if unrepaired_count := sum(not fault.repaired for fault in faults):
        hint = "" if repair else " --repair applies the automatic remedies."
        output.print_message(f"{format_count(unrepaired_count, 'fault')} left.{hint}")
        raise typer.Exit(1)
    output.print_message("All faults were repaired." if faults else "No faults found.")


@app.command("compact", rich_help_panel=panels.MAINTENANCE)
def compact_store(store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY) -> None:
    """Rewrite the store, so that the disk holds no deleted data.

    It needs disk space for a second copy. Searches and enrolments continue, and a kill loses nothing.

    Example: graphstore compact
    """
    from graphstore import Store

    with Store.open(store_directory) as store, output.show_progress("Rewriting") as progress:
        store.compact(progress=progress)
    output.print_message("Compacted.")


@app.command("export", rich_help_panel=panels.MAINTENANCE)
def export_archive(
    archive_path: Annotated[Path, typer.Argument(metavar="ARCHIVE", help="The file to write.")],
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Export the intact templates even if others are damaged.")
    ] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Write the whole store to a checksummed archive that only its owner can read.

    If a template is damaged, it fails and leaves an existing archive unchanged.

    Example: graphstore export backup.palms
    """
    from graphstore import Store

    with Store.open(store_directory) as store, output.show_progress("Exporting") as progress:
        template_count = store.export(archive_path, skip_damaged=skip_damaged, progress=progress)
    output.print_message(f"Exported {format_count(template_count, 'template')} to {archive_path}")


@app.command("import", rich_help_panel=panels.MAINTENANCE)
def import_archive(
    archive_path: Annotated[Path, typer.Argument(metavar="ARCHIVE", help="A file that export wrote.")],
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    uri: options.Uri = None,
) -> None:
    """Restore an archive into a new store.

    A damaged archive changes nothing, and a used store is refused. An interrupted import resumes.

    Example: graphstore import backup.palms --store restored
    """
    from graphstore import Archive, Store

    archive = Archive.verify(archive_path)
    with (
        Store.open(store_directory, create=True, profile=archive.profile, uri=uri) as store,
        output.show_progress("Importing") as progress,
    ):
        template_count = store.restore(archive, progress=progress)
    output.print_message(f"Imported {format_count(template_count, 'template')}.")


@app.command("train", rich_help_panel=panels.MAINTENANCE)
def train_basis(store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY) -> None:
    """Fit the EigenPalm basis to the store's templates, and rebuild the index.

    It needs no images, and affects only the shortlist: scores do not change.

    Example: graphstore train
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        output.print_message(f"Fitted the basis on {store.train():,} templates, and rebuilt the index.")


@app.command("calibrate", rich_help_panel=panels.MAINTENANCE)
def calibrate_scores(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the report, and keep the current calibration.")
    ] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Restore the shipped calibration.")] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Fit the score calibration to the store's impostor pairs.

    For each nominal false-match rate, it prints the fraction of those pairs that match before and after.
    Wrong labels bias the fit, so run dedupe first.

    Example: graphstore calibrate --dry-run
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        if reset and dry_run:
            output.print_message("Dry run: nothing changed.")
            return
        if reset:
            store.reset_calibration()
            output.print_message("The shipped calibration is in use.")
            return
        with output.show_progress("Comparing") as progress:
            report = store.calibrate(save=not dry_run, progress=progress)
    output.print_rows((rate.to_dict() for rate in report.rates), output_format)
    output.print_message(
        f"Fitted on {report.pair_count:,} impostor pairs among {report.template_count:,} templates"
        f"{', and not saved' if dry_run else ''}. "
        f"Rates under {report.min_measured_rate:.2g} are extrapolated."
    )
