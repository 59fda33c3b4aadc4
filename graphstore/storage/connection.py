"""Reads and write transactions on a store's database, with retries."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import neo4j
from neo4j import READ_ACCESS, WRITE_ACCESS, Record
from neo4j.exceptions import ClientError, DatabaseError, DatabaseUnavailable, DriverError, Neo4jError

from ..errors import StoreUnavailable
from .connector import Connector, translate_error
from .directory import GenerationRef, StoreDirectory
from .driver import MonitoredDriver
from .repository.control_queries import LOCK_STORE_QUERY, PING_QUERY
from .retry_budget import RetryBudget
from .timeouts import DEFAULT_TIMEOUTS, ConnectionTimeouts

MAX_LOCAL_ATTEMPTS = 3
# The second attempt replaces a stale pooled connection.
MAX_REMOTE_ATTEMPTS = 2
# Isolation is read-committed, so a query can reach a node that another transaction is deleting.
ENTITY_NOT_FOUND_CODE = "Neo.ClientError.Statement.EntityNotFound"

logger = logging.getLogger(__name__)


class Reader(Protocol):
    """Runs read queries: the database itself, or an open transaction."""

    def read(self, query: str, /, **parameters: Any) -> list[Record]:
        """Return every record of `query`."""


class _HiddenList(list[Any]):
    """The driver formats each parameter for its log, even if that is off: a third of a write's time here."""

    def __repr__(self) -> str:
        return f"<{len(self)} items>"


class Transaction:
    """An open write transaction."""

    def __init__(self, transaction: neo4j.Transaction) -> None:
        self._transaction = transaction

    def write(self, query: str, /, **parameters: Any) -> list[Record]:
        """Run `query`, and return every record."""
        return list(self._transaction.run(query, _hide_lists(parameters)))

    read = write


class Database:
    """A store's database. It is safe to share between threads, and to use after a fork.

    It follows compactions, and restarts a local server that is dead or hung. `pinned_generation` selects a
    generation that is not active yet. Driver errors are raised as StoreUnavailable.
    """

    def __init__(
        self,
        directory: StoreDirectory,
        pinned_generation: GenerationRef | None = None,
        *,
        timeouts: ConnectionTimeouts = DEFAULT_TIMEOUTS,
    ) -> None:
        self.directory = directory
        self._pinned_generation = pinned_generation
        self._timeouts = timeouts
        self._connector = Connector(directory, timeouts)

    @property
    def generation(self) -> GenerationRef:
        """The generation that the next query runs on."""
        return self._pinned_generation or self.directory.read_generation()

    @property
    def data_path(self) -> Path:
        """The directory of `generation`."""
        return self.directory.get_data_path(self.generation)

    def read(self, query: str, /, **parameters: Any) -> list[Record]:
        """Run `query` in read mode, in a transaction of its own, and return every record."""
        return self._run_with_retries(READ_ACCESS, lambda session: list(session.run(query, parameters)))

    def stream(self, query: str, /, *, fetch_size: int = 1000, **parameters: Any) -> Iterator[Record]:
        """As `read`, in constant memory. A failure after the first record is not retried."""
        with self.open_read_session(fetch_size) as session:
            yield from session.run(query, parameters)

    def execute_write[Result](
        self, work: Callable[[Transaction], Result], *, check_free_space: bool = True
    ) -> Result:
        """Run `work` in one transaction, while no other writer runs on any machine.

        `work` must be idempotent: after a lost connection it runs again, even if it was committed.
        Pass `check_free_space=False` for deletions, which must work on a nearly full disk.
        """

        def lock_and_run(transaction: Transaction) -> Result:
            transaction.write(LOCK_STORE_QUERY)
            return work(transaction)

        with self.lock_for_writing():
            return self.execute_concurrent_write(lock_and_run, check_free_space=check_free_space)

    def execute_concurrent_write[Result](
        self, work: Callable[[Transaction], Result], *, check_free_space: bool = True
    ) -> Result:
        """As `execute_write`, with no lock: for the threads of a caller that excludes other writers."""

        def run_transaction(session: neo4j.Session) -> Result:
            with session.begin_transaction() as driver_transaction:
                return work(Transaction(driver_transaction))

        if check_free_space:
            self._require_free_space(self.generation)
        return self._run_with_retries(WRITE_ACCESS, run_transaction)

    def lock_for_writing(self) -> AbstractContextManager[None]:
        """Exclude this database's other writers. A pinned generation has none."""
        return nullcontext() if self._pinned_generation else self.directory.lock_for_writing()

    def execute_schema_change(self, statement: str) -> None:
        """Run an idempotent `statement` in a transaction of its own, as schema commands require."""
        self._run_with_retries(WRITE_ACCESS, lambda session: session.run(statement).consume())

    @contextmanager
    def open_read_session(self, fetch_size: int = 1000) -> Iterator[neo4j.Session]:
        """Open a driver session in read mode, on a server that has just responded."""
        self.read(PING_QUERY)
        generation = self.generation
        try:
            driver = self._connector.get_driver(generation)
            with driver.open_session(default_access_mode=READ_ACCESS, fetch_size=fetch_size) as session:
                yield session
        except (Neo4jError, DriverError) as error:
            self._require_free_space(generation)
            raise translate_error(error, generation) from error

    def close(self) -> None:
        """Disconnect. A local server keeps running until its idle timeout."""
        self._connector.close()

    def _run_with_retries[Result](self, access_mode: str, job: Callable[[neo4j.Session], Result]) -> Result:
        retries = RetryBudget()
        while True:
            generation, start_time = self.generation, time.monotonic()
            try:
                driver = self._connector.get_driver(generation)
                with driver.open_session(default_access_mode=access_mode) as session:
                    return job(session)
            except StoreUnavailable:
                if generation == self.generation:  # otherwise a compaction has just removed it
                    self._require_free_space(generation)
                    raise
            except (Neo4jError, DriverError) as error:
                logger.debug("Neo4j attempt failed: %s", getattr(error, "code", type(error).__name__))
                is_silent = driver.monitor.has_silence_since(start_time)
                if generation.uri:
                    should_retry = self._prepare_remote_retry(driver, error, is_silent, retries)
                else:
                    should_retry = self._prepare_local_retry(driver, generation, error, is_silent, retries)
                if not should_retry:
                    raise translate_error(error, generation) from error

    def _prepare_remote_retry(
        self, driver: MonitoredDriver, error: Exception, is_silent: bool, retries: RetryBudget
    ) -> bool:
        """Back off if `error` may pass, and return whether to make another attempt."""
        if isinstance(error, Neo4jError) and "Bookmark" in (error.code or ""):
            self._connector.discard_driver(driver)  # a database restored from a backup never reaches it
        if driver.is_cluster and (_is_transient(error) or isinstance(error, DriverError)):
            return retries.back_off(self._timeouts.cluster_retry)
        if _is_transient(error):
            return retries.back_off(self._timeouts.transient_retry)
        if isinstance(error, ClientError) or is_silent:
            return False
        if driver.is_routed and driver.has_connected and isinstance(error, DriverError):
            return retries.back_off(self._timeouts.routing_retry)
        return retries.count_failure(MAX_REMOTE_ATTEMPTS)

    def _prepare_local_retry(
        self,
        driver: MonitoredDriver,
        generation: GenerationRef,
        error: Exception,
        is_silent: bool,
        retries: RetryBudget,
    ) -> bool:
        """Back off or have a failed server restarted, and return whether to make another attempt."""
        # A local database that is unavailable stays so until a restart.
        if _is_transient(error) and not isinstance(error, DatabaseUnavailable):
            return retries.back_off(self._timeouts.transient_retry)
        if isinstance(error, ClientError):
            return False
        if is_silent or (isinstance(error, Neo4jError) and _has_database_failed(driver)):
            # A kill is safe, since each acknowledged write is in the transaction log.
            self.directory.get_server(generation).kill_process(driver.local_pid)
            self._connector.discard_driver(driver)
        elif isinstance(error, DriverError):
            self._connector.discard_driver(driver)
        self._require_free_space(generation)
        return retries.count_failure(MAX_LOCAL_ATTEMPTS)

    def _require_free_space(self, generation: GenerationRef) -> None:
        if generation.uri is None:
            self.directory.require_free_space()


def _hide_lists(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: _HiddenList(value) if type(value) is list else value for name, value in parameters.items()}


def _is_transient(error: Exception) -> bool:
    return isinstance(error, Neo4jError) and (error.is_retryable() or error.code == ENTITY_NOT_FOUND_CODE)


def _has_database_failed(driver: MonitoredDriver) -> bool:
    """Return whether Neo4j refuses every transaction, as it does after a failed write until it restarts."""
    try:
        with driver.open_session() as session:
            session.run(PING_QUERY).consume()
    except (Neo4jError, DriverError) as error:
        return isinstance(error, (DatabaseError, DatabaseUnavailable))
    return False
