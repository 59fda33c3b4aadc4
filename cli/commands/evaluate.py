"""`graphstore evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from graphstore import MirrorAxis
from graphstore._utils.rate_formatting import format_interval, format_measured_rate, format_target_rate

from .. import options, output, panels

app = typer.Typer()


@app.command("evaluate", rich_help_panel=panels.ANALYSIS)
def evaluate_collection(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A labelled directory or manifest.")],
    output_directory: Annotated[
        Path,
        typer.Option("--out", metavar="DIR", help="The output directory for the report and the score files."),
    ],
    studies: Annotated[
        bool, typer.Option("--studies", help="Also run the experiments of both papers, which take longer.")
    ] = False,
    mirror_axis: Annotated[
        MirrorAxis | None,
        typer.Option(
            "--mirror-axis",
            help="The flip that turns a crop into the other hand, for twin impostors: left-right if the "
            "fingers point up or down, otherwise top-bottom. Implies --studies.",
        ),
    ] = None,
    seed: Annotated[
        int,
        typer.Option("--seed", min=0, help="The random seed of the subject groups and confidence intervals."),
    ] = 0,
    cache: Annotated[
        Path | None,
        typer.Option(
            "--cache", metavar="FILE", help="The template cache.", show_default="DIR/templates.sqlite"
        ),
    ] = None,
    profile: options.Profile = "default",
    kind: options.Kind = None,
    pattern: options.Pattern = None,
    band: options.Band = None,
    scheduler: options.Scheduler = None,
    output_format: options.Format = "table",
) -> None:
    """Measure error rates on a labelled collection, across sessions. No store is required.

    Example: graphstore evaluate palms/ --out report/
    """
    import graphstore

    report = graphstore.evaluate(
        source,
        output_directory,
        profile=profile,
        studies=studies,
        mirror_axis=mirror_axis,
        seed=seed,
        kind=kind,
        pattern=pattern,
        band=band,
        cache=cache,
        scheduler=scheduler,
        progress=output.show_progress,
    )
    for notice in _list_notices(report):
        output.print_message(notice)
    rates = _select_rates(report)
    if output_format == "table":
        rows = [_format_rate_row(name, rate) for name, rate in rates.items()]
    else:
        rows = [{"figure": name, **rate} for name, rate in rates.items()]
    output.print_rows(rows, output_format)
    output.print_message(f"Report: {output_directory / 'report.html'}")
    if report["refused"]:
        raise typer.Exit(1)


def _list_notices(report: dict[str, Any]) -> list[str]:
    return [
        f"Layout: {report['layout']}",
        *report["notes"],
        *(f"Dropped {row['path']}: duplicate of {row['copy_of']}" for row in report["duplicates"]),
        *(f"Refused {row['path']}: {row['reason']}" for row in report["refused"]),
        *report["warnings"],
    ]


def _select_rates(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the rates to print, by their name in the `figure` column."""
    verification, closed_set, open_set = report["verification"], report["identification"], report["open_set"]
    rates = {"EER": verification["eer"]}
    for point in verification["fnmr_at_fmr"]:
        rates[f"FNMR at FMR {format_target_rate(point['at'])}"] = point["missed"]
    rates["FMR of verify"] = verification["default"]["fmr"]
    rates["FNMR of verify"] = verification["default"]["fnmr"]
    if "skipped" not in closed_set:
        rates["Rank-1"] = closed_set["ranks"]["system"][0]["found"]
        rates["Shortlist recall"] = closed_set["shortlist_recall"][-1]["found"]
    if "skipped" not in open_set:
        rates["FPIR of identify"] = open_set["default"]["fpir"]
        rates["FNIR of identify"] = open_set["default"]["fnir"]
    for row in report["fusion"].get("rows", []):
        rates[f"FMR of verify, {row['name']}"] = row["fmr"]
        rates[f"FNMR of verify, {row['name']}"] = row["fnmr"]
    rates["Failure to enrol"] = report["failure_to_enrol"]
    return rates


def _format_rate_row(name: str, rate: dict[str, Any]) -> dict[str, Any]:
    return {
        "figure": name,
        "value": format_measured_rate(rate["value"], rate["trials"]),
        "95% interval": format_interval(rate["low"], rate["high"], rate["trials"]),
        "trials": rate["trials"],
    }
