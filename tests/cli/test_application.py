"""What holds for every command: help, version, options and the reference page."""

import runpy
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from graphstore.cli.main import app

from support.cli_process import list_imported_modules

REFERENCE_SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "cli_reference.py"))
COMMANDS = dict(REFERENCE_SCRIPT["walk_commands"](typer.main.get_command(app)))


def test_help_imports_no_heavy_library():
    modules = list_imported_modules("--help")
    assert modules & {"typer", "numpy", "faiss", "numba", "neo4j", "fastapi"} == {"typer"}


def test_version_prints_installed_version(run_cli):
    result = run_cli("--version")
    assert (result.exit_code, result.stdout) == (0, f"graphstore {version('palm-graphstore')}\n")


def test_reference_page_is_current():
    text = REFERENCE_SCRIPT["REFERENCE_PATH"].read_text("utf-8")
    assert text == REFERENCE_SCRIPT["render_reference"](), "run: python scripts/cli_reference.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_command_help_has_example(name):
    assert f"Example: {name}" in COMMANDS[name].help


@pytest.mark.parametrize("name", COMMANDS)
def test_command_rejects_repeated_single_valued_option(run_cli, name):
    for option in COMMANDS[name].params:
        if option.param_type_name != "option":
            continue
        assert option.multiple == ("Repeatable." in option.help)
        if not option.multiple:
            value = [] if option.is_flag else ["1"]
            last_spelling = (option.opts + option.secondary_opts)[-1]
            result = run_cli(*name.split()[1:], option.opts[0], *value, last_spelling, *value)
            assert result.exit_code == 2
            assert "was given 2 times" in result.stderr, option.opts


def test_option_value_is_not_counted_as_option(run_cli, palm_directory):
    result = run_cli("ingest", palm_directory / "session1.csv", "--subject-prefix", "--dry-run", "--dry-run")
    assert result.exit_code == 0
