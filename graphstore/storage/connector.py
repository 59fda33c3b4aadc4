"""The Neo4j driver of a store's active generation, and the translation of its errors."""

import os
import threading
from dataclasses import dataclass, field

from neo4j.exceptions import AuthError, ClientError, ConfigurationError, Neo4jError

from .._utils.forks import ProcessLocal
from ..errors import InputError, StoreUnavailable
from .directory import GenerationRef, StoreDirectory
from .driver import MonitoredDriver
from .local_server.server import DEFAULT_USERNAME, LOCAL_DATABASE_NAME
from .server_monitor import ServerSilentError
from .timeouts import ConnectionTimeouts


@dataclass
class _ConnectorState:
    lock: threading.Lock = field(default_factory=threading.Lock)
    generation: GenerationRef | None = None
    driver: MonitoredDriver | None = None
    # Includes the replaced drivers, which other threads may still be using.
    open_drivers: list[MonitoredDriver] = field(default_factory=list)


class Connector:
    """Holds one driver per process, replaced when the generation changes or it fails. It is thread-safe."""

    def __init__(self, directory: StoreDirectory, timeouts: ConnectionTimeouts) -> None:
        self._directory = directory
        self._timeouts = timeouts
        self._state = ProcessLocal(_ConnectorState)
        self._is_closed = False

    def get_driver(self, generation: GenerationRef) -> MonitoredDriver:
        """Return a driver for `generation`. A local server is started if necessary."""
        state = self._state.get()
        with state.lock:
            if self._is_closed:
                raise StoreUnavailable("This store has been closed. Open it again.", code="store_closed")
            if state.driver is None or state.generation != generation:
                state.driver, state.generation = self._create_driver(generation), generation
                state.open_drivers.append(state.driver)
            return state.driver

    def discard_driver(self, driver: MonitoredDriver) -> None:
        """Make the next `get_driver` reconnect, unless another thread has already replaced `driver`."""
        state = self._state.get()
        with state.lock:
            if state.driver is driver:
                state.driver = None

    def close(self) -> None:
        """Close this process's connections."""
        state = self._state.get()
        with state.lock:
            self._is_closed, state.driver = True, None
            while state.open_drivers:
                state.open_drivers.pop().close()

    def _create_driver(self, generation: GenerationRef) -> MonitoredDriver:
        if generation.uri:
            return self._create_remote_driver(generation.uri)
        server = self._directory.get_server(generation)
        try:
            launch, auth = server.ensure_running(), (DEFAULT_USERNAME, server.password)
        except OSError as error:
            raise StoreUnavailable(f"Cannot start the local Neo4j: {error}") from error
        return MonitoredDriver(launch.uri, auth, LOCAL_DATABASE_NAME, self._timeouts, launch.pid)

    def _create_remote_driver(self, uri: str) -> MonitoredDriver:
        password = os.environ.get("NEO4J_PASSWORD")
        auth = (os.environ.get("NEO4J_USERNAME", DEFAULT_USERNAME), password) if password else None
        try:
            return MonitoredDriver(uri, auth, os.environ.get("NEO4J_DATABASE"), self._timeouts, None)
        except (ConfigurationError, ValueError) as error:
            raise InputError(
                "`uri` must have the form bolt://HOST:7687. Set the login in NEO4J_USERNAME and "
                "NEO4J_PASSWORD.",
                parameters=["uri"],
            ) from error


def translate_error(error: Exception, generation: GenerationRef) -> StoreUnavailable:
    """Return the StoreUnavailable that reports the driver's `error`."""
    if isinstance(error.__cause__, ServerSilentError):
        error = error.__cause__
    cause = str(getattr(error, "message", None) or error).strip().split("\n")[0][:300]
    if isinstance(error, AuthError):
        fix = "Set NEO4J_USERNAME and NEO4J_PASSWORD." if generation.uri else "Restore the password file."
        return StoreUnavailable(f"Neo4j refused the login. {fix}", code="login_refused")
    if isinstance(error, Neo4jError) and error.is_retryable():
        return StoreUnavailable(
            f"Neo4j is temporarily unavailable: {cause}\nRetry later.", code="server_busy"
        )
    if isinstance(error, ClientError):
        return StoreUnavailable(f"Neo4j refused the request: {cause}")
    if generation.uri:
        return StoreUnavailable(
            f"Cannot use Neo4j at {generation.uri}: {cause}\nCheck that it is running.", uri=generation.uri
        )
    return StoreUnavailable(
        f"Cannot use the local Neo4j: {cause}\nStop it, then retry.", code="local_server_failed"
    )
