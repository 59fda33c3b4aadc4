"""A Bolt connection's socket, which detects a silent server, enforces deadlines and is safe to inherit."""

import math
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from neo4j import Address

from .server_monitor import PROBE_DELAY_FRACTION, ServerMonitor

POLL_INTERVAL_SECONDS = 0.1

# The monotonic time after which a read in this context raises DeadlineExceededError.
read_deadline: ContextVar[float] = ContextVar("read_deadline", default=math.inf)

_open_sockets: WeakSet[socket.socket] = WeakSet()


class DeadlineExceededError(Exception):
    """`read_deadline` has passed. The connection may be in the middle of a message, so it must be dropped."""


class MonitoredSocket:
    """Wraps `raw_socket`, which is connected to `address`, with the methods that the driver calls."""

    def __init__(self, raw_socket: socket.socket, address: Address, monitor: ServerMonitor) -> None:
        self._socket = raw_socket
        self._address = address
        self._monitor = monitor
        self._owner_pid = os.getpid()
        self._timeout: float | None = None
        self.getsockname, self.getpeername = raw_socket.getsockname, raw_socket.getpeername
        self.close = raw_socket.close
        raw_socket.settimeout(POLL_INTERVAL_SECONDS)
        _open_sockets.add(raw_socket)

    def gettimeout(self) -> float | None:
        """Return the driver's timeout of one operation."""
        return self._timeout

    def settimeout(self, timeout: float | None) -> None:
        """Set the driver's timeout of one operation. 0 makes the socket non-blocking."""
        if (timeout == 0) != (self._timeout == 0):
            self._socket.settimeout(0 if timeout == 0 else POLL_INTERVAL_SECONDS)
        self._timeout = timeout

    def recv(self, size: int) -> bytes:
        """As `socket.recv`."""
        self._require_owner()
        return self._perform(self._socket.recv, size)

    def recv_into(self, buffer: memoryview, size: int) -> int:
        """As `socket.recv_into`."""
        if time.monotonic() > read_deadline.get():
            raise DeadlineExceededError
        return self._perform(self._socket.recv_into, buffer, size)

    def sendall(self, data: bytes | bytearray) -> None:
        """As `socket.sendall`, which cannot be resumed after a timeout."""
        self._require_owner()
        with memoryview(data) as view:
            sent_count = 0
            while sent_count < len(view):
                with view[sent_count:] as remainder:
                    sent_count += self._perform(self._socket.send, remainder)

    def shutdown(self, how: int) -> None:
        """As `socket.shutdown`."""
        self._require_owner()
        self._socket.shutdown(how)

    def _require_owner(self) -> None:
        if os.getpid() != self._owner_pid:
            raise OSError("the connection belongs to the parent process")

    def _perform[Result](self, operation: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return operation(*arguments)
        except TimeoutError:
            return self._wait_for_server(operation, *arguments)

    def _wait_for_server[Result](self, operation: Callable[..., Result], *arguments: Any) -> Result:
        """Repeat `operation` for as long as probes find the server alive."""
        start_time = alive_time = time.monotonic()
        while True:
            now, deadline = time.monotonic(), read_deadline.get()
            if now >= deadline:
                raise DeadlineExceededError
            if self._timeout is not None and now - start_time > self._timeout:
                raise TimeoutError("timed out")

            silence_timeout, is_silent = self._monitor.get_timeout(self._address), False
            probe_delay = silence_timeout * PROBE_DELAY_FRACTION
            if now - alive_time >= probe_delay:
                probe_timeout = min(silence_timeout - probe_delay, deadline - now)
                if self._monitor.probe_server(self._address, probe_timeout):
                    alive_time = time.monotonic()
                is_silent = time.monotonic() - alive_time >= silence_timeout

            with suppress(TimeoutError):  # the response may have arrived during the probe
                return operation(*arguments)
            if is_silent:
                raise self._monitor.record_silence(self._address)


def _close_inherited_sockets() -> None:
    """Close the child's descriptors, or the server would not release the locks of a parent that dies."""
    for raw_socket in list(_open_sockets):
        raw_socket.close()


os.register_at_fork(after_in_child=_close_inherited_sockets)
