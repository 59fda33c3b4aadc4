"""A store's database as a Dask worker reads it: by its URI, with the login in the worker's environment."""

import os
import socket
import weakref
from typing import Any

from ..errors import InputError, StoreUnavailable
from .connection import Database
from .directory import GenerationRef, StoreDirectory
from .repository.metadata import read_metadata


class WorkerDatabase(Database):
    """A read-only use of a user's server, with no store directory. Its pickle holds no credentials."""

    def __init__(self, uri: str, store_uuid: str) -> None:
        super().__init__(StoreDirectory(os.devnull), GenerationRef("", uri))
        self._store_uuid = store_uuid
        weakref.finalize(self, self._connector.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return _connect_worker, (self.generation.uri, self._store_uuid)


def export_database(database: Database) -> WorkerDatabase:
    """Return a picklable reference to `database`. Raises InputError if its Neo4j is local."""
    uri = database.generation.uri
    if uri is None:
        raise InputError(
            "Dask workers cannot reach this store's local Neo4j. Omit `scheduler`, or import an archive of "
            "the store into one that is created with `uri`.",
            code="scheduler_requires_uri",
            parameters=["scheduler"],
        )
    return WorkerDatabase(uri, read_metadata(database).uuid)


def _connect_worker(uri: str, store_uuid: str) -> WorkerDatabase:
    """On another machine, the same `uri` may name another server, and NEO4J_DATABASE another database."""
    database, host = WorkerDatabase(uri, store_uuid), socket.gethostname()
    try:
        if read_metadata(database).uuid != store_uuid:
            raise StoreUnavailable("It finds another store there. Check the address and NEO4J_DATABASE.")
    except StoreUnavailable as error:
        raise StoreUnavailable(
            f"The Dask worker on {host} cannot read the store at {uri}. {error}",
            code="worker_store_unavailable",
            parameters=["scheduler"],
            host=host,
            uri=uri,
        ) from error
    return database
