"""Applies `migrations/V*.cypher` in order, and records each with its checksum.

Each statement runs in a transaction of its own and may run again after a crash, so it must be idempotent.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import partial
from importlib import resources

from ..errors import StoreUnavailable
from .connection import Database
from .repository import schema

FILE_NAME_PATTERN = re.compile(r"V(?P<version>\d+)__(?P<name>\w+)\.cypher")
STATEMENT_END_PATTERN = re.compile(r";\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Migration:
    """One migration file."""

    version: int
    name: str
    text: str

    @property
    def checksum(self) -> str:
        """The SHA-256 of the text, comments included."""
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def statements(self) -> list[str]:
        """The Cypher statements, in order."""
        return [statement for statement in STATEMENT_END_PATTERN.split(self.text) if statement.strip()]


def load_migrations() -> list[Migration]:
    """Return this release's migrations, in order of version."""
    migrations = [
        Migration(int(match["version"]), match["name"], file.read_text("utf-8"))
        for file in resources.files("graphstore.migrations").iterdir()
        if (match := FILE_NAME_PATTERN.fullmatch(file.name))
    ]
    return sorted(migrations, key=lambda migration: migration.version)


def apply_migrations(database: Database) -> None:
    """Upgrade the database to this release's schema. A newer or altered schema raises StoreUnavailable."""
    pending = {migration.version: migration for migration in load_migrations()}
    for version, checksum in schema.list_applied_migrations(database).items():
        if version not in pending:
            raise StoreUnavailable(
                f"This store has schema version {version}, which is newer than this graphstore. "
                "Upgrade palm-graphstore.",
                code="newer_format",
            )
        if checksum != pending.pop(version).checksum:
            raise StoreUnavailable(
                f"The checksum of migration {version} differs between this store and this graphstore. "
                "Reinstall palm-graphstore, or open the store with the release that created it."
            )
    for migration in pending.values():
        with database.lock_for_writing():
            for statement in migration.statements:
                database.execute_schema_change(statement)
            schema.await_indexes(database)
            record = partial(
                schema.record_migration,
                version=migration.version,
                name=migration.name,
                checksum=migration.checksum,
            )
            database.execute_write(record, check_free_space=False)
