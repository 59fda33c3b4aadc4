"""Generate docs/cli.md from the commands' help: `python scripts/cli_reference.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer

from graphstore.cli.main import app

REFERENCE_PATH = Path(__file__).parent.parent / "docs" / "cli.md"
EXAMPLE_PREFIX = "Example: "
INTRODUCTION = """# Command line

Generated from the commands' help by `python scripts/cli_reference.py`.

A SOURCE is an image, a directory or a manifest: see [Collections](collections.md). Results go to stdout, and
progress and messages to stderr. `GRAPHSTORE_DIR` sets the default of `--store`. `graphstore --version` prints
the version.

An option can be given only once, unless it is marked as repeatable. On SIGINT (Ctrl-C), SIGTERM or
SIGHUP a command removes its temporary files and exits with 128 plus the signal's number; a running `serve`
shuts down and exits with 0.
"""


def walk_commands(group: Any, prefix: str = "graphstore") -> Iterator[tuple[str, Any]]:
    """Yield the full name and the command object of every command under `group`, sorted by name."""
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from walk_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def render_command(name: str, command: Any) -> str:
    """Return the Markdown section of one command."""
    lines, examples = [f"## {name}", ""], []
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        if paragraph.startswith(EXAMPLE_PREFIX):
            examples.append(paragraph.removeprefix(EXAMPLE_PREFIX))
        else:
            lines += [paragraph, ""]
    lines += ["```sh", *examples, "```", ""]
    if command.params:
        annotations = get_type_hints(inspect.unwrap(command.callback))
        rows = [render_parameter(parameter, annotations[parameter.name]) for parameter in command.params]
        lines += ["| Argument | Meaning | Default |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def list_choices(annotation: Any) -> list[str]:
    """Return the strings of every `Literal` in `annotation`."""
    if isinstance(annotation, str):
        return [annotation]
    return [choice for argument in get_args(annotation) for choice in list_choices(argument)]


def format_usage(parameter: Any, annotation: Any) -> str:
    """Return a parameter's syntax, such as `--top K`."""
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    names = ", ".join(parameter.opts + parameter.secondary_opts)
    if parameter.is_flag:
        return names
    default_metavar = parameter.opts[0].removeprefix("--").replace("-", "_").upper()
    return f"{names} {parameter.metavar or '|'.join(list_choices(annotation)) or default_metavar}"


def format_default(parameter: Any) -> str:
    """Return a parameter's default as the table shows it."""
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    return "" if parameter.default is None or parameter.default is False else str(parameter.default)


def render_parameter(parameter: Any, annotation: Any) -> str:
    """Return the table row of one argument or option."""
    cells = f"`{format_usage(parameter, annotation)}`", parameter.help or "", format_default(parameter)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def render_reference() -> str:
    """Return the text of docs/cli.md."""
    root = typer.main.get_command(app)
    sections = [render_command(name, command) for name, command in walk_commands(root)]
    return "\n".join([INTRODUCTION, f"{root.epilog}\n", *sections])


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), encoding="utf-8")
