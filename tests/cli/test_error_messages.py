"""The translation of Python parameters into options."""

import shlex
from pathlib import Path

import pytest

from graphstore import InputError, NotFound
from graphstore.cli.error_messages import format_error

OPTION_NAMES = {"--merge", "--pattern", "--store", "--to-subject", "--timeout"}
PARAMETERS = ["merge", "pattern", "folder", "to_subject", "timeout", "scheduler"]


def format_message(message, **details):
    return format_error(InputError(message, parameters=PARAMETERS, **details), OPTION_NAMES)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass merge=True.", "Pass --merge."),
        (
            "The store's palm is in use (`merge=True` joins it).",
            "The store's palm is in use (--merge joins it).",
        ),
        ("Try:\n  pattern='{subject}/*'  (subject 1)", "Try:\n  --pattern '{subject}/*'  (subject 1)"),
        ("`to_subject` is required.", "--to-subject is required."),
        ("Use another `folder`, or timeout=0.5.", "Use another --store, or --timeout 0.5."),
    ],
)
def test_format_error_replaces_listed_parameters(message, expected):
    assert format_message(message) == expected


def test_format_error_suggests_only_listed_parameters_of_running_command():
    assert format_message("Set `scheduler`.") == "Set `scheduler`."
    assert format_error(InputError("Pass merge=True."), OPTION_NAMES) == "Pass merge=True."


@pytest.mark.parametrize(
    "subject", ["merge=True", "a `merge` b", "it's merge=True ", "\" ' merge=True ", "merge"]
)
def test_format_error_preserves_quoted_user_text(subject):
    message = format_message(f"subject={subject!r} is in use. Pass merge=True.", subject=subject)
    assert message == f"subject={subject!r} is in use. Pass --merge."


@pytest.mark.parametrize("path", ["my merge=True files/a.png", Path("a `pattern` b"), "timeout=5/1.png"])
def test_format_error_preserves_unquoted_path(path):
    assert (
        format_message(f"Cannot read {path}. Set `pattern`.", path=path)
        == f"Cannot read {path}. Set --pattern."
    )


@pytest.mark.parametrize("pattern", [r"{subject:\d+}", "o'neil/{subject}", "$HOME `id` \"x\" 'y'"])
def test_format_error_quotes_value_for_shell(pattern):
    assert shlex.split(format_message(f"pattern={pattern!r}")) == ["--pattern", pattern]


def test_format_error_appends_hint_for_code():
    assert "graphstore list" in format_error(NotFound("This store has no subject '1'."), OPTION_NAMES)
