"""`graphstore relabel` and `dedupe`."""

from typing import Annotated

import typer

from graphstore import Hand
from graphstore._utils.text import format_count

from .. import options, output, panels

app = typer.Typer()


@app.command("relabel", rich_help_panel=panels.CORRECTION)
def relabel_templates(
    subject: options.SubjectFilter = None,
    hand: options.HandFilter = None,
    template_id: options.TemplateFilter = None,
    session: Annotated[
        str | None, typer.Option("--session", help="Only the templates of this session.")
    ] = None,
    to_subject: Annotated[
        str | None, typer.Option("--to-subject", metavar="ID", help="The new subject.")
    ] = None,
    to_hand: Annotated[
        Hand | None, typer.Option("--to-hand", case_sensitive=False, help="The new hand.")
    ] = None,
    to_session: Annotated[str | None, typer.Option("--to-session", help="The new session.")] = None,
    to_sample: Annotated[str | None, typer.Option("--to-sample", help="The new sample.")] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Allow a target subject or palm that already has templates.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Join palms even if their templates do not match.")
    ] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Rename or merge subjects, correct a hand or a session, or move a template.

    Recorded comparisons and data that was added in Cypher follow the new labels.

    Example: graphstore relabel --subject 7 --to-subject 007 --merge

    Example: graphstore relabel --subject 007 --hand unknown --to-hand left
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        template_count = store.relabel(
            subject,
            hand,
            template=template_id,
            to_subject=to_subject,
            session=session,
            to_hand=to_hand,
            to_session=to_session,
            to_sample=to_sample,
            merge=merge,
            force=force,
        )
    output.print_message(f"Relabelled {format_count(template_count, 'template')}.")


@app.command("dedupe", rich_help_panel=panels.CORRECTION)
def list_label_conflicts(
    scheduler: options.Scheduler = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """List palms that are enrolled under two labels, and templates that contradict their palm.

    It changes no template. It records its findings, which `graphstore conflicts` lists and resolves.

    Example: graphstore dedupe --format csv
    """
    from graphstore import LabelConflict, Store

    with Store.open(store_directory) as store, output.show_progress("Comparing") as progress:
        conflicts = store.dedupe(scheduler=scheduler, progress=progress)
    output.print_rows((conflict.to_dict() for conflict in conflicts), output_format, LabelConflict.KEYS)
    output.print_message(f"{format_count(len(conflicts), 'label conflict')}.")
    if conflicts:
        output.print_message("`graphstore conflicts list` shows them for review.")
