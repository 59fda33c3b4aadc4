"""`graphstore audit`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from .. import options, output, panels

app = typer.Typer()

# Every entry has these keys. A table or a CSV file has the others in one more column, `details`.
COMMON_KEYS = ("time", "token", "action", "subjects", "templates")


def _create_time_option(name: str, description: str) -> Any:
    return typer.Option(
        name,
        parser=_parse_time,
        metavar="TIME",
        help=f"{description}, as 2030-01-31 or 2030-01-31T09:00+01:00. The default zone is UTC.",
    )


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not an ISO 8601 time, such as 2030-01-31T09:00.") from None


@app.command("audit", rich_help_panel=panels.MAINTENANCE)
def print_audit_log(
    key: Annotated[
        str | None, typer.Option("--key", metavar="NAME", help="Select the requests made with this key.")
    ] = None,
    action: Annotated[
        str | None,
        typer.Option("--action", metavar="ACTION", help="Select this action, such as verify or delete."),
    ] = None,
    subject: options.SubjectFilter = None,
    since: Annotated[datetime | None, _create_time_option("--since", "Select from this time")] = None,
    until: Annotated[datetime | None, _create_time_option("--until", "Select before this time")] = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Print the audit log, oldest first. The column `token` is the name of the key that acted.

    Example: graphstore audit --key north-desk --action enrol --since 2030-01-31
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        entries = store.audit_log.read(key=key, action=action, subject=subject, since=since, until=until)
        rows = entries if output_format == "jsonl" else map(_group_details, entries)
        output.print_rows(rows, output_format, [*COMMON_KEYS, "details"])


def _group_details(entry: dict[str, Any]) -> dict[str, Any]:
    details = {name: value for name, value in entry.items() if name not in COMMON_KEYS}
    return {name: entry.get(name) for name in COMMON_KEYS} | {"details": details}
