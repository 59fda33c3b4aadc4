"""Makes a local Neo4j overwrite its freed records and its indexes, through Cypher alone.

While the database holds filler or padding, or lacks an index, a marker file exists. `recover_database`
restores the database after a kill.
"""

import fcntl
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, BinaryIO

from .._utils.files import open_private, write_text_atomic
from ..errors import StoreUnavailable
from .connection import Database, Transaction
from .migration_runner import load_migrations
from .repository import erasure, schema

if TYPE_CHECKING:  # it imports Numba, which a QueryClient does without
    from .local_server.residue_owners import ResidueOwner

MARKER_FILE_NAME = "overwriting"
OWNER_BATCH_SIZE = 2000
# Neo4j makes freed records available on its second maintenance run, and the runs are 0.2 s apart.
RELEASE_DELAY_SECONDS = 0.8
# This much filler exceeds the size of a file of the transaction log, so Neo4j starts a new one.
MIN_ARRAY_RECORD_COUNT = 10_000
QUERY_WAIT_SECONDS, QUERY_POLL_INTERVAL_SECONDS = 10, 0.05


class ReuseGuard:
    """Keeps Neo4j from reusing freed records, in which new values would leave parts of the old ones.

    Neo4j reuses a record only after every transaction that was open when it was freed has ended. The guard is
    such a transaction. If it is lost, an erasure only has to fall back to a rewrite. It is thread-safe.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.RLock()
        self._stack = ExitStack()
        self._ping: Callable[[], bool] | None = None

    def acquire(self) -> None:
        """Protect the records that are freed from now on, and any that are protected already."""
        with self._lock:
            if self._ping and self._ping():
                return
            self.release()
            self._ping = self._stack.enter_context(erasure.open_guard_transaction(self._database))
            self._ping()

    def release(self) -> None:
        """End the transaction, if there is one."""
        with self._lock, suppress(StoreUnavailable):
            self._ping = None
            self._stack.close()


def overwrite_free_records(
    database: Database, relationship_count: int, property_count: int, string_count: int, array_count: int
) -> bool:
    """Fill this many free records of each file with zeros. Writers and users' queries wait meanwhile.

    Return false, with nothing written, if users' queries have run without a pause for `QUERY_WAIT_SECONDS`.
    """

    def write_records(transaction: Transaction) -> None:
        erasure.write_record_filler(transaction, property_count, relationship_count)

    write_values = partial(
        erasure.write_dynamic_filler,
        string_count=string_count,
        array_count=max(array_count, MIN_ARRAY_RECORD_COUNT),
    )
    with _exclude_writers_and_queries(database) as is_excluded:
        if is_excluded:
            erasure.terminate_guard_transactions(database)
            time.sleep(RELEASE_DELAY_SECONDS)
            with _mark_as_incomplete(database):
                # The property records go first, so that the values' own are taken from clean ones.
                for work in write_records, write_values, erasure.delete_filler:
                    database.execute_write(work)
        return is_excluded


def overwrite_live_residue(database: Database, owners: Sequence[ResidueOwner]) -> bool:
    """Remove the residue from the records of `owners`, and change no value. Return as the function above.

    Long values move to other records, so the free ones must be clean, and must be overwritten again later.
    The unused blocks of a property record are zeroed by a temporary property that takes exactly those.
    """
    database_id = erasure.read_database_id(database)
    for batch in batched(owners, OWNER_BATCH_SIZE, strict=False):
        padding = {}
        for owner in batch:
            block_counts = [count for count in owner.free_block_counts if count in erasure.PADDING_VALUES]
            element_id = erasure.format_element_id(database_id, owner.is_node, owner.record_id)
            padding[element_id] = dict(zip(erasure.PADDING_KEYS, block_counts, strict=False))
        with _exclude_writers_and_queries(database) as is_excluded:
            if not is_excluded:
                return False
            with _mark_as_incomplete(database, json.dumps(padding)):
                database.execute_write(partial(erasure.rewrite_values, element_ids=padding))
                # A property goes to the first record that it fits, so the larger ones come first.
                for block_count in sorted(erasure.PADDING_VALUES, reverse=True):
                    database.execute_write(
                        partial(erasure.add_padding, padding=padding, block_count=block_count)
                    )
                database.execute_write(partial(erasure.remove_padding, padding=padding))
        time.sleep(QUERY_POLL_INTERVAL_SECONDS)  # lets a waiting writer take the lock
    return True


def rebuild_personal_indexes(database: Database) -> None:
    """Replace the indexes whose pages may keep deleted keys. Writers wait, so uniqueness holds meanwhile."""
    for name in erasure.PERSONAL_SCHEMA_NAMES:
        with database.directory.lock_for_writing(), _mark_as_incomplete(database):
            erasure.drop_schema_item(database, name)
            _create_missing_schema(database)
        time.sleep(QUERY_POLL_INTERVAL_SECONDS)  # lets a waiting writer take the lock


def recover_database(database: Database) -> None:
    """Delete the filler and the padding, and create the indexes, if an erasure was interrupted."""
    marker_path = database.data_path / MARKER_FILE_NAME
    if marker_path.exists():
        with database.directory.lock_for_enrolment():  # a running erasure holds it while the marker exists
            if marker_path.exists():
                database.execute_write(erasure.delete_filler, check_free_space=False)
                padding = json.loads(marker_path.read_text() or "{}")
                database.execute_write(
                    partial(erasure.remove_padding, padding=padding), check_free_space=False
                )
                _create_missing_schema(database)
                marker_path.unlink()


@contextmanager
def exclude_filler(database: Database) -> Iterator[None]:
    """Wait until the database holds no filler, and keep it so inside the block."""
    while True:
        recover_database(database)
        with _open_query_lock(database) as query_lock:
            fcntl.flock(query_lock, fcntl.LOCK_SH)
            if not (database.data_path / MARKER_FILE_NAME).exists():
                yield
                return


@contextmanager
def _open_query_lock(database: Database) -> Iterator[BinaryIO]:
    with open(database.directory.path / "query.lock", "ab", opener=open_private) as file:
        yield file


@contextmanager
def _exclude_writers_and_queries(database: Database) -> Iterator[bool]:
    """Yield true with both excluded, or false if users' queries run without a pause until the timeout."""
    deadline = time.monotonic() + QUERY_WAIT_SECONDS
    while time.monotonic() < deadline:
        with database.directory.lock_for_writing(), _try_excluding_queries(database) as is_excluded:
            if is_excluded:
                yield True
                return
        time.sleep(QUERY_POLL_INTERVAL_SECONDS)
    yield False


@contextmanager
def _try_excluding_queries(database: Database) -> Iterator[bool]:
    """Yield whether no user's query is running. If so, none starts inside the block."""
    with _open_query_lock(database) as query_lock:
        is_locked = False
        with suppress(BlockingIOError):
            fcntl.flock(query_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = True
        try:
            yield is_locked
        finally:
            fcntl.flock(query_lock, fcntl.LOCK_UN)  # closing does not release it if a forked child shares it


@contextmanager
def _mark_as_incomplete(database: Database, padding_json: str = "") -> Iterator[None]:
    """The marker stays if the block raises."""
    marker_path = database.data_path / MARKER_FILE_NAME
    write_text_atomic(marker_path, padding_json)
    yield
    marker_path.unlink()


def _create_missing_schema(database: Database) -> None:
    missing_names = set(erasure.PERSONAL_SCHEMA_NAMES) - erasure.list_schema_names(database)
    for name in missing_names:
        erasure.drop_schema_item(
            database, name
        )  # a constraint's index, if Neo4j was killed while creating it
    for migration in load_migrations():
        for statement in migration.statements:
            if missing_names & set(statement.split()):
                database.execute_schema_change(statement)
    schema.await_indexes(database)
