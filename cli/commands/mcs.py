"""`graphstore mcs`."""

from pathlib import Path
from typing import Annotated

import typer

from .. import options, output, panels
from ..output_paths import FIGURE_SUFFIXES, validate_output_path

app = typer.Typer()
group = typer.Typer(
    help="Record maximum common subgraphs (mcs), and analyse their topology.\n\n"
    "Example: graphstore mcs record",
    no_args_is_help=True,
)
app.add_typer(group, name="mcs", rich_help_panel=panels.ANALYSIS)


@group.command("record")
def record_comparisons(
    subjects: options.SubjectsFilter = None,
    hand: options.HandFilter = None,
    sessions: Annotated[
        list[str] | None, typer.Option("--session", help="Select this session. Repeatable.")
    ] = None,
    same_session: Annotated[
        bool | None,
        typer.Option(
            "--same-session/--across-sessions",
            help="Select the pairs within a session, or across sessions.",
            show_default="both",
        ),
    ] = None,
    per_palm: Annotated[
        int, typer.Option("--per-palm", min=0, help="The maximum number of genuine pairs per palm.")
    ] = 15,
    impostor_count: Annotated[
        int | None,
        typer.Option(
            "--impostors",
            min=0,
            help="The number of impostor pairs.",
            show_default="as many as genuine pairs",
        ),
    ] = None,
    seed: Annotated[int, typer.Option("--seed", help="The random seed for sampling pairs.")] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print how much would be written, and write nothing.")
    ] = False,
    scheduler: options.Scheduler = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Run BGM on pairs of stored templates, and store each mcs as a subgraph.

    It resumes after an interruption, and adds nothing when repeated.

    Example: graphstore mcs record --across-sessions --per-palm 5
    """
    from graphstore import Pairs, Store

    pairs = Pairs(
        subjects=subjects or (),
        hand=hand,
        sessions=sessions or (),
        same_session=same_session,
        per_palm=per_palm,
        impostors=impostor_count,
        seed=seed,
    )
    with Store.open(store_directory) as store:
        if dry_run:
            output.print_message(str(store.plan_mcs(pairs)))
            return
        with output.show_progress("Recording") as progress:
            added_count = store.record_mcs(pairs, scheduler=scheduler, progress=progress)
    output.print_message(f"{added_count:,} comparisons added")


@group.command("stats")
def print_statistics(
    summary: Annotated[
        bool, typer.Option("--summary", help="Print means by genuine or impostor, session and hand.")
    ] = False,
    plot_path: Annotated[
        Path | None,
        typer.Option(
            "--plot",
            metavar="FILE",
            help="Plot genuine against impostor pairs, as .png or .svg, instead of printing rows.",
        ),
    ] = None,
    print_cypher: Annotated[
        bool, typer.Option("--cypher", help="Print the Cypher query instead of running it.")
    ] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Print each recorded mcs's topology and ten measures, computed in Cypher from its subgraph.

    Example: graphstore mcs stats --format csv > mcs.csv

    Example: graphstore mcs stats --summary --plot mcs.png
    """
    if print_cypher:
        from graphstore import get_mcs_stats_query

        print(get_mcs_stats_query(summary).rstrip())
        return

    from graphstore import Store

    with Store.open(store_directory) as store:
        if plot_path:
            from graphstore import plot_mcs_stats

            validate_output_path(plot_path, FIGURE_SUFFIXES)
            with store.stream_mcs_stats() as records:
                plot_mcs_stats(records).savefig(plot_path)
            output.print_message(f"Wrote {plot_path}")
        if summary or not plot_path:
            with store.stream_mcs_stats(summary=summary) as records:
                output.print_rows(records, output_format)


@group.command("clear")
def clear_comparisons(store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY) -> None:
    """Remove every recorded comparison. The templates are kept.

    Example: graphstore mcs clear
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        output.print_message("Removing the recorded comparisons ...")
        output.print_message(f"{store.clear_mcs():,} comparisons removed")
