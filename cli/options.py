"""Options that several commands share, as annotations: `output_format: options.Format = "table"`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
import typer

from graphstore import Hand, ImageKind, ProfileName

FormatName = Literal["table", "jsonl", "csv"]

DEFAULT_STORE_DIRECTORY = platformdirs.user_data_path("graphstore", appauthor=False) / "store"

StoreDirectory = Annotated[
    Path,
    typer.Option(
        "--store",
        envvar="GRAPHSTORE_DIR",
        metavar="DIR",
        help="The store directory.",
        show_default="in the per-user data directory",
    ),
]
Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Images, directories or manifests.")]
Format = Annotated[FormatName, typer.Option("--format", help="The output format.")]
Profile = Annotated[
    ProfileName,
    typer.Option("--profile", help="`default` is the most accurate; `paper` is the published method."),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="NAME=VALUE", help="Only subjects with this attribute. Repeatable."),
]
Kind = Annotated[
    ImageKind | None,
    typer.Option("--kind", help="The kind of the images.", show_default="detected for each image"),
]
Pattern = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        help="How labels are parsed from a directory's paths: a preset name, or fields as in "
        "'{subject}/{hand}/{session}_{sample}'.",
        show_default="inferred",
    ),
]
Band = Annotated[
    str | None,
    typer.Option("--band", help="The band to select from a multispectral set.", show_default="near-infrared"),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on the Dask scheduler at this address."),
]
Uri = Annotated[
    str | None,
    typer.Option(
        "--uri",
        help="Create the store on a Neo4j server that you run. The credentials are NEO4J_USERNAME and "
        "NEO4J_PASSWORD.",
        show_default="a local Neo4j in the store directory",
    ),
]
SubjectFilter = Annotated[str | None, typer.Option("--subject", metavar="ID", help="Select this subject.")]
SubjectsFilter = Annotated[
    list[str] | None, typer.Option("--subject", metavar="ID", help="Select this subject. Repeatable.")
]
HandFilter = Annotated[Hand | None, typer.Option("--hand", case_sensitive=False, help="Select this hand.")]
TemplateFilter = Annotated[str | None, typer.Option("--template", metavar="ID", help="Select this template.")]


def create_rate_option(name: str, description: str) -> Any:
    """Return the option `name`, whose value is a fraction or a percentage."""
    return typer.Option(name, parser=_parse_rate, metavar="RATE", help=f"{description}, as 0.001 or 0.1%.")


def _parse_rate(value: str | float) -> float:
    text = str(value)
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)
