"""Parsing of manifests, in the CSV dialects that spreadsheets export."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from .._utils.csv_escaping import unescape_cell
from ..errors import InputError
from .manifest_header import EXAMPLE_HEADER, ManifestHeader, clean_name, find_fields, get_field

DELIMITERS = ",;\t|"
MAX_MANIFEST_BYTES = 256_000_000
MAX_HEADER_LINE_NUMBER = 100
MAX_LINE_LENGTH = 1_000_000
# Bounds the rows that are parsed one by one and then discarded, beyond one for each data row.
MAX_DISCARDED_ROW_COUNT = 100_000
LINE_PATTERN = re.compile(rf"([^\r\n]{{0,{MAX_LINE_LENGTH + 1}}})(?:\r\n?|\n)?")


class ManifestReader:
    """Iterates once over a manifest's rows, as (first line number, values by field).

    The constructor and the iterator raise InputError, with the line number, if the manifest is invalid.
    """

    def __init__(self, path: Path, required_fields: Sequence[str], with_attributes: bool) -> None:
        self._with_attributes = with_attributes
        self._path = path
        self._required_fields = required_fields
        self._line_number = 1  # of the row being parsed
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise InputError(
                f"{path} exceeds the limit of {MAX_MANIFEST_BYTES // 10**6} MB. Split it.",
                code="invalid_manifest",
                path=str(path),
            )
        data = path.read_bytes()
        with self._locate_errors():
            # The BOM distinguishes UTF-8 from UTF-16. Invalid bytes are an error only in a cell that is used.
            text = data.decode(json.detect_encoding(data), "surrogateescape")
            self._line_number, self._delimiter, cells = _find_header(_LineCursor(text))
            self.header = ManifestHeader.parse(cells, self._with_attributes)
            for field in required_fields:
                if field not in self.header.index_by_field:
                    raise InputError(f"no {field} column; expected a header like {EXAMPLE_HEADER}")
        self._lines = _LineCursor(text)
        for _ in range(self._line_number):
            next(self._lines)

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        rows = csv.reader(self._lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        delimiter = re.escape(self._delimiter)
        empty_cells_pattern = re.compile(rf'(?:[\s{delimiter}]++|"[^\S\r\n]*+"(?=[\r\n{delimiter}]))*+')
        data_row_count = discarded_row_count = 0
        with self._locate_errors():
            while True:
                self._lines.skip_lines(empty_cells_pattern)
                self._line_number = self._lines.line_count + 1
                cells = next(rows, None)
                if cells is None:
                    return
                if _has_content(cells) and not self._is_repeated_header(cells):
                    data_row_count += 1
                    yield self._line_number, self._parse_row(cells)
                    continue
                discarded_row_count += 1
                if discarded_row_count > data_row_count + MAX_DISCARDED_ROW_COUNT:
                    raise InputError(f"over {MAX_DISCARDED_ROW_COUNT:,} rows have no data; remove them")

    def create_error(self, line_number: int, reason: str) -> InputError:
        """Return the error for a line of this manifest."""
        return InputError(
            f"{self._path}, line {line_number}: {reason.removesuffix('.')}.",
            code="invalid_manifest",
            path=str(self._path),
            line_number=line_number,
        )

    @contextmanager
    def _locate_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.create_error(self._line_number, str(error)) from error
        except (csv.Error, UnicodeError) as error:
            reason = f"not valid CSV ({error}); check its quotes"
            raise self.create_error(self._line_number, reason) from error

    def _is_repeated_header(self, cells: list[str]) -> bool:
        """Return whether `cells` is the header of a concatenated file. Its columns must be the same."""
        path_index = self.header.index_by_field["path"]
        if path_index >= len(cells) or not get_field(cells[path_index]) or "path" not in find_fields(cells):
            return False
        if ManifestHeader.parse(cells, self._with_attributes).index_by_field != self.header.index_by_field:
            raise InputError("a second header with other columns; give every row the same columns")
        return True

    def _parse_row(self, cells: list[str]) -> dict[str, str]:
        if _has_content(cells[len(self.header.names) :]):
            raise InputError(f"more cells than columns; quote any cell that contains {self._delimiter!r}")
        values = {
            field: unescape_cell(cells[index].strip()).strip()
            for field, index in self.header.index_by_field.items()
            if index < len(cells)
        }
        for field in self._required_fields:
            if not values.get(field):
                raise InputError(f"the {field} is empty; fill it in or remove the row")
        return values


class _LineCursor:
    """An iterator over the lines of a text, which can skip many lines without a Python loop."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._offset = 0
        self.line_count = 0

    def __iter__(self) -> _LineCursor:
        return self

    def __next__(self) -> str:
        match = LINE_PATTERN.match(self._text, self._offset)
        if not match or not match[0]:
            raise StopIteration
        if len(match[1]) > MAX_LINE_LENGTH:
            raise InputError(f"a line exceeds the limit of {MAX_LINE_LENGTH:,} characters")
        self._offset = match.end()
        self.line_count += 1
        return match[0]

    def skip_lines(self, pattern: re.Pattern[str]) -> None:
        """Skip the complete lines within the match of `pattern` at the current offset."""
        match = pattern.match(self._text, self._offset)
        if not match or not match[0]:
            return
        matched_text = match[0]
        self._offset += max(matched_text.rfind("\n"), matched_text.rfind("\r")) + 1
        self.line_count += matched_text.count("\n") + matched_text.count("\r") - matched_text.count("\r\n")


def _has_content(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


def _find_header(lines: _LineCursor) -> tuple[int, str, list[str]]:
    """Return the header's line number, delimiter and cells."""
    fallback_header = None
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE_NUMBER), 1):
        if not any(map(str.isalpha, set(line))):
            continue
        cells_by_delimiter = {
            delimiter: next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            for delimiter in DELIMITERS
        }
        delimiter = max(DELIMITERS, key=lambda key: len(find_fields(cells_by_delimiter[key])))
        cells = cells_by_delimiter[delimiter]
        fields = find_fields(cells)
        if "path" not in fields:
            continue
        if len(fields) > 1 or any(clean_name(cell).lower() == "path" for cell in cells):
            return line_number, delimiter, cells
        # A lone synonym, such as `File`, may belong to a title above the header.
        fallback_header = fallback_header or (line_number, delimiter, cells)
    if fallback_header is None:
        raise InputError(f"no header with a path column, such as {EXAMPLE_HEADER}")
    return fallback_header
