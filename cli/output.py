"""Results go to stdout; messages and progress to stderr. Users' text is never interpreted as markup."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len

from graphstore._utils.csv_escaping import escape_cell
from graphstore._utils.progress import Progress, ignore_progress

from .options import FormatName

Row = Mapping[str, Any]

# A table's column widths are computed from this many rows, so that the remaining rows can stream.
WIDTH_SAMPLE_ROW_COUNT = 200

# Control characters, bidirectional overrides, and the surrogates for a file name's undecodable bytes.
UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_unprintable(text: str) -> str:
    """Return `text` on one line, with the characters that a terminal would interpret escaped."""
    return UNPRINTABLE_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(text: str) -> None:
    """Print `text` on stderr."""
    print("\n".join(map(escape_unprintable, text.split("\n"))), file=sys.stderr)


def print_rows(rows: Iterable[Row], output_format: FormatName, columns: Sequence[str] = ()) -> None:
    """Stream `rows` to stdout. The header is the first row's keys, or `columns` if there are no rows."""
    rows = iter(rows)
    first_row = next(rows, None)
    if first_row is not None:
        columns = list(first_row)
        rows = chain([first_row], rows)
    if output_format == "jsonl":
        for row in rows:
            print(_encode_json(row))
    elif columns and output_format == "csv":
        _print_csv(columns, rows)
    elif columns:
        _print_table(columns, rows)
    sys.stdout.flush()


def print_record(record: Row, output_format: FormatName) -> None:
    """Print a single record. The table format has one line per field."""
    if output_format != "table":
        print_rows([record], output_format)
        return
    width = max(map(len, record))
    for name, value in record.items():
        print(f"{name:<{width}}  {_format_table_cell(value)}".rstrip())


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    """Show a progress bar if stderr is a terminal, and yield the callback that updates it."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    import rich.progress
    from rich.console import Console

    with rich.progress.Progress(
        rich.progress.TextColumn(description, markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TextColumn("{task.fields[rate]:.0f}/s"),
        rich.progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(description, total=None, rate=0)
        yield lambda done, total: bar.update(task, completed=done, total=total, rate=bar.tasks[0].speed or 0)


def _encode_json(value: Any) -> str:
    try:
        return json.dumps(value, default=str, allow_nan=False)
    except ValueError:  # JSON has no NaN or infinity, so they become null
        return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def _needs_json_encoding(value: Any) -> bool:
    return isinstance(value, dict | list | tuple | bool)


def _print_csv(columns: Sequence[str], rows: Iterator[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(escape_cell, columns))
    for row in rows:
        writer.writerow([_format_csv_cell(row.get(column)) for column in columns])


def _format_csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_cell(value)
    return _encode_json(value) if _needs_json_encoding(value) else value


def _print_table(columns: Sequence[str], rows: Iterator[Row]) -> None:
    sample_rows = list(islice(rows, WIDTH_SAMPLE_ROW_COUNT))
    widths, numeric_flags = [], []
    for column in columns:
        values = [row.get(column) for row in sample_rows]
        widths.append(max(map(cell_len, [column, *map(_format_table_cell, values)])))
        numeric_flags.append(any(type(value) in (int, float) for value in values))

    def print_line(cells: Iterable[str]) -> None:
        padded_cells = []
        for cell, width, is_numeric in zip(cells, widths, numeric_flags, strict=True):
            padding = " " * (width - cell_len(cell))
            padded_cells.append(padding + cell if is_numeric else cell + padding)
        print("  ".join(padded_cells).rstrip())

    print_line(map(escape_unprintable, columns))
    print_line("-" * width for width in widths)
    for row in chain(sample_rows, rows):
        print_line(_format_table_cell(row.get(column)) for column in columns)


def _format_table_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    if _needs_json_encoding(value):
        value = json.dumps(value, default=str, ensure_ascii=False)
    return escape_unprintable(str(value))
