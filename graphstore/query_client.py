"""Read-only Cypher on a store. This module imports neither FAISS nor Numba, so it loads quickly."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from .settings import DEFAULT_QUERY_TIMEOUT_SECONDS
from .storage.connection import Database
from .storage.directory import StoreDirectory
from .storage.lifecycle import open_database
from .storage.user_queries import Records, RecordStream


class QueryClient:
    """The query methods of a `Store`, without the matcher. It is thread-safe, and a context manager."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Connect to the store in the directory `folder`, starting its local Neo4j if necessary."""
        database, _ = open_database(StoreDirectory(folder))
        return cls(database)

    def close(self) -> None:
        """Disconnect."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def query(
        self,
        cypher: str,
        parameters: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = DEFAULT_QUERY_TIMEOUT_SECONDS,
        **named_parameters: Any,
    ) -> Records:
        """Run read-only Cypher, or a named query, and return a list of dicts that has `to_pandas`.

        `timeout` is in seconds; None or 0 disables it. An invalid query raises InputError.
        """
        return self.stream(cypher, parameters, timeout=timeout, **named_parameters).collect()

    def stream(
        self,
        cypher: str,
        parameters: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = DEFAULT_QUERY_TIMEOUT_SECONDS,
        **named_parameters: Any,
    ) -> RecordStream:
        """As `query`, one record at a time, in constant memory."""
        return RecordStream(self._database, cypher, {**(parameters or {}), **named_parameters}, timeout)
