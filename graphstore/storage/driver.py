"""The Neo4j driver, extended with liveness checks and with reads from a cluster's leader.

The driver has no options for these, so this module uses its private attributes. No other module does.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import neo4j
from neo4j import WRITE_ACCESS, Address, Record
from neo4j._deadline import Deadline
from neo4j._exceptions import SocketDeadlineExceededError
from neo4j._sync.io import Bolt
from neo4j.exceptions import ServiceUnavailable

from .monitored_socket import MonitoredSocket
from .server_monitor import ServerMonitor
from .timeouts import ConnectionTimeouts

CONNECT_TIMEOUT_SECONDS = 3
# How long a local server that uses CPU time may take to accept a login.
STARVED_LOGIN_TIMEOUT_SECONDS = 120
# Load balancers and firewalls drop a connection without notice once it has been idle for four minutes.
MAX_CONNECTION_LIFETIME_SECONDS = 200
# A former leader still serves reads, so only a recent routing table identifies the current one.
MAX_ROUTING_TABLE_AGE_SECONDS = 1


class _ReceiveBuffer(bytearray):
    """Grows even while a view of it exists, as in a frame that the profiler of a Dask worker has kept."""

    def __iadd__(self, data: Any) -> _ReceiveBuffer:  # type: ignore[misc]
        try:
            self.extend(data)
        except BufferError:
            return _ReceiveBuffer(self + data)
        return self


class MonitoredDriver:
    """A connection pool for one database. It is thread-safe, and connects on first use.

    `local_pid` is the process id of a local server, or None. An invalid `uri` raises ValueError or the
    driver's ConfigurationError.
    """

    def __init__(
        self,
        uri: str,
        auth: tuple[str, str] | None,
        database_name: str | None,
        timeouts: ConnectionTimeouts,
        local_pid: int | None,
    ) -> None:
        _validate_uri(uri)
        self._driver = neo4j.GraphDatabase.driver(
            uri,
            auth=auth,
            connection_timeout=CONNECT_TIMEOUT_SECONDS,
            connection_acquisition_timeout=timeouts.silence,
            max_connection_lifetime=MAX_CONNECTION_LIFETIME_SECONDS,
            max_connection_pool_size=-1,
            telemetry_disabled=True,
            disable_auto_commit_retries=True,
            notifications_min_severity="OFF",
        )
        self.local_pid = local_pid
        self.monitor = ServerMonitor(timeouts.silence, self._send_handshake, local_pid)
        self.is_routed = isinstance(self._driver, neo4j.Neo4jDriver)
        self.is_cluster = False  # whether any routing table has listed several servers
        self.has_connected = False
        self._database_name = database_name
        self._timeouts = timeouts
        self._bookmark_manager = neo4j.GraphDatabase.bookmark_manager()

        self._pool: Any = self._driver._pool
        self._open_plain_connection, self._pool.opener = self._pool.opener, self._open_connection
        if self.is_routed:
            self._select_by_role, self._pool._select_address = self._pool._select_address, self._select_leader

    @contextmanager
    def open_session(self, **config: Any) -> Iterator[neo4j.Session]:
        """Open a session with the driver's session `config`."""
        bookmark_manager = self._bookmark_manager if self.is_cluster else None
        try:
            with self._driver.session(
                database=self._database_name, bookmark_manager=bookmark_manager, **config
            ) as session:
                yield session
        except Exception as error:
            # Ctrl-C can leave a message half read. The driver's cleanup then fails, hiding the interrupt.
            cause = error.__context__
            while cause and not isinstance(cause, KeyboardInterrupt):
                cause = cause.__context__
            if cause:
                raise cause from None
            raise

    def close(self) -> None:
        """Close every connection."""
        self._driver.close()

    def _open_connection(self, address: Address, auth_manager: Any, _pool_deadline: Deadline) -> Any:
        start_time = time.monotonic()
        while True:
            deadline, cpu_time = Deadline(self.monitor.get_timeout(address)), self.monitor.read_cpu_time()
            try:
                connection = self._open_plain_connection(address, auth_manager, deadline)
                break
            except ServiceUnavailable, SocketDeadlineExceededError:
                if not deadline.expired():
                    raise
                is_starved = self.monitor.read_cpu_time() > cpu_time
                if not is_starved or time.monotonic() - start_time > STARVED_LOGIN_TIMEOUT_SECONDS:
                    silence = self.monitor.record_silence(address)
                    raise ServiceUnavailable(str(silence)) from silence
        self.has_connected = True
        self.monitor.record_response(address)
        connection.socket._socket = MonitoredSocket(connection.socket._socket, address, self.monitor)
        connection.inbox._buffer.data = _ReceiveBuffer(connection.inbox._buffer.data)
        return connection

    def _send_handshake(self, address: Address, timeout: float) -> bool:
        try:
            version = Bolt.ping(address, deadline=Deadline(timeout), pool_config=self._pool.pool_config)  # type: ignore[no-untyped-call]
        except SocketDeadlineExceededError:
            return False
        return version is not None

    def _select_leader(self, *, access_mode: str, database: str | None) -> Any:
        """Send reads to the leader too, since bookmarks do not cover the writes of other processes."""
        # Otherwise the driver looks up the home database again, at the first address only, which may be down.
        self._database_name = database
        table = self._pool.get_routing_table(database)
        if table and len(table.servers()) > 1:
            self.is_cluster = True
        if not self.is_cluster:
            return self._select_by_role(access_mode=access_mode, database=database)
        with self._pool.refresh_lock:
            if table and time.monotonic() - table.last_updated_time > MAX_ROUTING_TABLE_AGE_SECONDS:
                self._pool.update_routing_table(
                    database=database,
                    imp_user=None,
                    bookmarks=None,
                    acquisition_timeout=self._timeouts.silence,
                )
        return self._select_by_role(access_mode=WRITE_ACCESS, database=database)


def _validate_uri(uri: str) -> None:
    """Raise ValueError for what the driver would accept, only to fail or misread it when it connects."""
    parts = urlsplit(uri)
    if not parts.scheme.startswith(("bolt", "neo4j")) or parts.port == 0:  # `port` checks the range
        raise ValueError("invalid scheme or port")
    (parts.hostname or "").encode("idna")


def drop_connection(session: neo4j.Session) -> None:
    """Close the session's connection, which aborts its query. A graceful close would wait for the query."""
    session._handle_cancellation()  # type: ignore[no-untyped-call]


def stream_records(result: neo4j.Result) -> Iterator[Record]:
    """Yield the records in constant memory. The driver would retain every node and relationship."""
    retained_graph = result._hydration_scope.get_graph()
    for record in result:
        retained_graph._nodes.clear()
        retained_graph._relationships.clear()
        yield record
