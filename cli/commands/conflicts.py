"""`graphstore conflicts`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from graphstore import ConflictAction, Hand, InputError

from .. import options, output, pagination, panels
from ..output_paths import FIGURE_SUFFIXES, validate_output_path

TABLE_KEYS = ("id", "code", "subject", "hand", "other_subject", "other_hand", "score", "source", "expires")

app = typer.Typer()
group = typer.Typer(
    help="Review held-back captures and the findings of dedupe.\n\nExample: graphstore conflicts list",
    no_args_is_help=True,
)
app.add_typer(group, name="conflicts", rich_help_panel=panels.CORRECTION)


@group.command("list")
def list_conflicts(
    where: Annotated[
        list[str] | None,
        typer.Option(
            "--where", metavar="NAME=VALUE", help="Only if both subjects have this attribute. Repeatable."
        ),
    ] = None,
    limit: pagination.Limit = None,
    cursor: pagination.Cursor = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """List the conflicts that await review, oldest first, and erase those that have expired.

    Example: graphstore conflicts list --where site=north
    """
    from graphstore import Conflict, Store, parse_assignments

    conditions = parse_assignments(where, "where")
    keys = TABLE_KEYS if output_format == "table" else Conflict.KEYS
    with Store.open(store_directory) as store:
        store.conflicts.expire()
        conflicts = pagination.iterate_items(partial(store.conflicts.list, where=conditions), cursor, limit)
        records = (conflict.to_dict() for conflict in conflicts)
        output.print_rows(({key: record[key] for key in keys} for record in records), output_format, keys)


@group.command("show")
def print_conflict(
    conflict_id: Annotated[str, typer.Argument(metavar="ID", help="The conflict's id.")],
    output_path: Annotated[
        Path | None, typer.Option("--out", help="Draw both sides' graphs in this PNG or SVG file.")
    ] = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Print a conflict, with the actions that can resolve it.

    Example: graphstore conflicts show 5d41402abc4b2a76 --out pair.png
    """
    from graphstore import Store

    if output_path:
        validate_output_path(output_path, FIGURE_SUFFIXES)
    with Store.open(store_directory) as store:
        conflict = store.conflicts.get(conflict_id)
    output.print_record(conflict.to_dict(), output_format)
    if output_path:
        from graphstore import plot_graphs

        graphs = {
            f"{conflict.subject}, {conflict.hand} (in question)": conflict.graph,
            f"{conflict.other_subject}, {conflict.other_hand}": conflict.other_graph,
        }
        existing_graphs = {title: graph for title, graph in graphs.items() if graph is not None}
        if not existing_graphs:
            raise InputError("Neither side of this conflict has a graph to draw.")
        plot_graphs(existing_graphs).savefig(output_path)
        output.print_message(f"Wrote {output_path}")


@group.command("resolve")
def resolve_conflicts(
    conflict_ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The conflicts' ids.")],
    action: Annotated[
        ConflictAction, typer.Argument(metavar="ACTION", help="enrol, move, merge, discard or different.")
    ],
    subject: Annotated[
        str | None,
        typer.Option(
            "--subject",
            metavar="ID",
            help="For move, the new subject. For merge, the id to keep.",
            show_default="the other side's",
        ),
    ] = None,
    hand: Annotated[
        Hand | None, typer.Option("--hand", case_sensitive=False, help="For move, the new hand.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Skip the label checks.")] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Resolve conflicts, in order, with one action.

    `enrol` accepts a held-back capture as it is labelled. `move` gives the capture or the template another
    label. `merge` joins both subjects. `discard` deletes and erases the capture or the template. `different`
    marks the subjects as different people, so that the pair is not raised again, and enrols a held-back
    capture.

    Example: graphstore conflicts resolve 5d41402abc4b2a76 move --subject 012
    """
    from graphstore import Store

    rows = []
    with Store.open(store_directory) as store:
        try:
            for conflict_id in dict.fromkeys(conflict_ids):
                rows.append(
                    store.conflicts.resolve(conflict_id, action, subject, hand, force=force).to_dict()
                )
        finally:
            output.print_rows(rows, output_format)


@group.command("retention")
def set_retention(
    days: Annotated[
        float | None, typer.Argument(metavar="DAYS", help="The new retention. With 0, nothing is kept.")
    ] = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Print or set the number of days after which conflicts expire and are erased.

    Example: graphstore conflicts retention 7
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        if days is not None:
            store.conflicts.set_retention_days(days)
        print(f"{store.conflicts.get_retention_days():g}")
