"""The `graphstore` application, assembled from the modules in `commands`."""

import importlib
import pkgutil
from typing import Annotated

import typer

from . import commands
from .command import Command

app = typer.Typer(
    help="A palm-vein template store: vein graphs in Neo4j, EigenPalm vectors in FAISS.",
    epilog="Exit status: 0 success; 1 no match, a fault found, or images refused or held back; "
    "2 invalid usage or input; 3 store or database unavailable.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from graphstore import __version__

        print(f"graphstore {__version__}")
        raise typer.Exit()


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


def _set_command_class(group: typer.Typer) -> None:
    """Make every command under `group` a `Command`, so that no module can omit its checks."""
    for command in group.registered_commands:
        command.cls = Command
    for subgroup in group.registered_groups:
        if subgroup.typer_instance:
            _set_command_class(subgroup.typer_instance)


for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
_set_command_class(app)
