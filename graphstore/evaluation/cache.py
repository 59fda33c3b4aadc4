"""An SQLite cache of templates, keyed by image hash and extraction settings."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..model.codec import OPTIONAL_FIELDS, decode_template, encode_template
from ..model.template import Template

# A stored format: the table name holds its version, and `recipe` holds the extraction settings.
CREATE_TABLE_SQL = """CREATE TABLE IF NOT EXISTS templates_1 (
    sha256, recipe, extractor, kind, quality, descriptor, xy, edges, path_xy, path_start,
    PRIMARY KEY (sha256, recipe))"""
LIST_COLUMNS_SQL = "SELECT name FROM pragma_table_info('templates_1')"
SELECT_TEMPLATE_SQL = "SELECT * FROM templates_1 WHERE sha256 = ? AND recipe = ?"
INSERT_TEMPLATE_SQL = """INSERT OR REPLACE INTO templates_1 VALUES (
    :sha256, :recipe, :extractor, :kind, :quality, :descriptor, :xy, :edges, :path_xy, :path_start,
    :placement, :overlay_xy)"""


@dataclass(frozen=True)
class TemplateCache:
    """An open template cache."""

    connection: sqlite3.Connection

    def get_template(self, sha256: str, settings_key: str) -> Template | None:
        """Return the cached template of the image `sha256`, or None if its row is absent or unusable."""
        templates: list[Template] = []
        try:
            while row := self._select_row(sha256, settings_key, len(templates)):
                templates.append(decode_template(dict(row)))
        except InputError, ValueError, TypeError:
            return None
        return replace(templates[0], alternatives=tuple(templates[1:])) if templates else None

    def put_template(self, template: Template, settings_key: str) -> None:
        """Insert or replace `template`, with a further row for each of its alternatives."""
        rows = [
            encode_template(region) | {"recipe": _format_recipe(settings_key, index)}
            for index, region in enumerate((template, *template.alternatives))
        ]
        self.connection.executemany(INSERT_TEMPLATE_SQL, rows)

    def _select_row(self, sha256: str, settings_key: str, index: int) -> sqlite3.Row | None:
        cursor = self.connection.execute(SELECT_TEMPLATE_SQL, (sha256, _format_recipe(settings_key, index)))
        row: sqlite3.Row | None = cursor.fetchone()
        return row


def _format_recipe(settings_key: str, index: int) -> str:
    return f"{settings_key} {index}" if index else settings_key


@contextmanager
def open_cache(path: Path | None) -> Iterator[TemplateCache]:
    """Open the cache at `path`, creating it with mode 0600, or an in-memory cache if `path` is None.

    Inserts are committed even if the block raises, so that an interrupted run can resume.

    Raises:
        InputError: `path` cannot be written or is not a template cache.
    """
    if path:
        try:
            path.touch(0o600)
        except OSError as error:
            raise _create_cache_error(path, error.strerror, "Set `cache` to a writable file.") from error
    try:
        with closing(sqlite3.connect(path or ":memory:")) as connection:
            connection.row_factory = sqlite3.Row
            _create_table(connection)
            try:
                yield TemplateCache(connection)
            finally:
                connection.commit()
    except sqlite3.DatabaseError as error:
        raise _create_cache_error(path, str(error), "Delete it, or set `cache` to another file.") from error


def _create_table(connection: sqlite3.Connection) -> None:
    """Create the table, and add the columns that the first release lacked."""
    connection.execute(CREATE_TABLE_SQL)
    columns = {row["name"] for row in connection.execute(LIST_COLUMNS_SQL)}
    for name in OPTIONAL_FIELDS:
        if name not in columns:
            connection.execute(f"ALTER TABLE templates_1 ADD COLUMN {name}")


def _create_cache_error(path: Path | None, reason: str | None, remedy: str) -> InputError:
    message = f"The template cache {path} cannot be used ({reason}). {remedy}"
    return InputError(message, code="unusable_template_cache", parameters=["cache"], path=str(path))
