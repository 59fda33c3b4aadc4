"""`graphstore query`."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from graphstore import InputError

from .. import options, output, panels

app = typer.Typer()

TEXT_PROPERTY_REGEX = r"\b(id|subject|session|sample|source|sha256)\b"
COMPARISON_OPERATOR_REGEX = r"\s*(:|=|<>|[<>]=?|STARTS\s+WITH|ENDS\s+WITH|CONTAINS)\s*"


@app.command("query", rich_help_panel=panels.ANALYSIS)
def run_query(
    query: Annotated[
        str | None, typer.Argument(metavar="CYPHER", help="Cypher, or the name of a named query.")
    ] = None,
    query_path: Annotated[
        Path | None, typer.Option("--file", help="Read the Cypher from this file; - is stdin.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="NAME=VALUE",
            help="The value of $NAME: JSON if it parses as JSON, otherwise text. Repeatable.",
        ),
    ] = None,
    list_queries: Annotated[bool, typer.Option("--list", help="List the named queries.")] = False,
    shown_query_name: Annotated[
        str | None, typer.Option("--show", metavar="NAME", help="Print a named query's Cypher.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            "--timeout", metavar="SECONDS", min=0, help="The time limit; 0 disables it.", show_default="120"
        ),
    ] = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Run read-only Cypher, or a named query, and stream its records.

    Example: graphstore query graph-statistics

    Example: graphstore query 'MATCH (s:Subject {id: $id})-->(p) RETURN p.hand' --param id=007
    """
    from graphstore import get_named_query, list_named_queries, resolve_query

    if sum([query is not None, query_path is not None, list_queries, shown_query_name is not None]) != 1:
        raise InputError("Pass exactly one of: Cypher or a query name, --file, --list and --show.")
    if list_queries:
        rows = (
            {
                "name": name,
                "description": named_query.description,
                "parameters": named_query.parameters or None,
            }
            for name, named_query in list_named_queries().items()
        )
        output.print_rows(rows, output_format)
    elif shown_query_name is not None:
        print(get_named_query(shown_query_name).text, end="")
    else:
        cypher = _read_query_file(query_path) if query_path else resolve_query(query or "")
        parameters = dict(_parse_parameter(assignment, cypher) for assignment in assignments or ())
        _print_records(store_directory, cypher, parameters, timeout, output_format)


def _print_records(
    store_directory: Path,
    cypher: str,
    parameters: dict[str, Any],
    timeout: float | None,
    output_format: options.FormatName,
) -> None:
    # A Store would import FAISS and Numba, which takes longer than most queries.
    from graphstore import DEFAULT_QUERY_TIMEOUT_SECONDS, QueryClient, to_display_value, to_json_value

    convert_value = to_json_value if output_format == "jsonl" else to_display_value
    if timeout is None:
        timeout = DEFAULT_QUERY_TIMEOUT_SECONDS
    with (
        QueryClient.open(store_directory) as client,
        client.stream(cypher, parameters, timeout=timeout) as records,
    ):
        rows = ({key: convert_value(value) for key, value in record.items()} for record in records)
        output.print_rows(rows, output_format, records.columns)


def _read_query_file(path: Path) -> str:
    content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        return re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from error


def _parse_parameter(assignment: str, cypher: str) -> tuple[str, Any]:
    """Return the name and the value in a `--param` assignment."""
    name, separator, text = assignment.partition("=")
    name = name.strip().removeprefix("$")
    if not (name and separator):
        raise InputError(f"--param must be NAME=VALUE, not {assignment!r}.")
    reference_regex = rf"\${re.escape(name)}\b"
    if not re.search(rf"{reference_regex}|\$`{re.escape(name)}`", cypher):
        raise InputError(f"The query has no ${name}. Check the name, and that the shell did not expand it.")
    # Labels are text, so subject 101 parsed as a number would silently match nothing.
    is_compared_with_text = re.search(
        rf"{TEXT_PROPERTY_REGEX}{COMPARISON_OPERATOR_REGEX}{reference_regex}"
        rf"|{reference_regex}{COMPARISON_OPERATOR_REGEX}\w+\.{TEXT_PROPERTY_REGEX}",
        cypher,
        re.IGNORECASE,
    )
    with suppress(ValueError):
        value = json.loads(text)
        if isinstance(value, str) or not is_compared_with_text:
            return name, value
    return name, text
