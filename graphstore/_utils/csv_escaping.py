"""Escaping of CSV cells that a spreadsheet would evaluate as formulas."""

import re

# Leading apostrophes match too, so that `unescape_cell` inverts `escape_cell` for every string.
FORMULA_PATTERN = re.compile(r"'*[=+\-@\t\r]")


def escape_cell(text: str) -> str:
    """Prefix an apostrophe to `text` if a spreadsheet would evaluate it."""
    return f"'{text}" if FORMULA_PATTERN.match(text) else text


def unescape_cell(cell: str) -> str:
    """Return the text that `escape_cell` encoded as `cell`."""
    return cell[1:] if cell.startswith("'") and FORMULA_PATTERN.match(cell) else cell
