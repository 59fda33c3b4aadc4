"""The record of applied migrations."""

from ..connection import Reader, Transaction

LIST_MIGRATIONS_QUERY = """
MATCH (m:Migration) WHERE m.version IS :: INTEGER NOT NULL RETURN m.version AS version, m.checksum AS checksum
"""
RECORD_MIGRATION_QUERY = "MERGE (m:Migration {version: $version}) SET m.name = $name, m.checksum = $checksum"
AWAIT_INDEXES_QUERY = "CALL db.awaitIndexes(3600)"


def list_applied_migrations(reader: Reader) -> dict[int, str]:
    """Return the checksum of each applied migration, by version."""
    return {record["version"]: record["checksum"] for record in reader.read(LIST_MIGRATIONS_QUERY)}


def record_migration(transaction: Transaction, version: int, name: str, checksum: str) -> None:
    """Record a migration as applied."""
    transaction.write(RECORD_MIGRATION_QUERY, version=version, name=name, checksum=checksum)


def await_indexes(reader: Reader) -> None:
    """Block until every index is online."""
    reader.read(AWAIT_INDEXES_QUERY)
