"""Tells a silent server from one that is running a long query, waiting for a lock or starved of CPU."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from neo4j import Address

# The fraction of the silence timeout that passes before a waiting client probes the server.
PROBE_DELAY_FRACTION = 0.2
# The fraction of the silence timeout that applies just after a server was found silent. Without it, each
# thread that was queued on a lock would wait for the whole timeout in turn.
REPEATED_TIMEOUT_FRACTION = 0.1


class ServerSilentError(OSError):
    """A server has sent nothing for the silence timeout."""


class ServerMonitor:
    """Tracks the liveness of one driver's servers. It is thread-safe.

    `send_handshake(address, timeout)` returns whether a new connection's Bolt handshake was answered.
    `local_pid` is the process id of a local server, or None.
    """

    def __init__(
        self, silence_timeout: float, send_handshake: Callable[[Address, float], bool], local_pid: int | None
    ) -> None:
        self._silence_timeout = silence_timeout
        self._send_handshake = send_handshake
        self._local_pid = local_pid
        self._silence_times: dict[Address, float] = {}  # when the whole timeout last expired
        self._last_silence_time = -math.inf

    def get_timeout(self, address: Address) -> float:
        """Return the number of seconds that the server at `address` may now stay silent."""
        if self._is_recently_silent(address):
            return self._silence_timeout * REPEATED_TIMEOUT_FRACTION
        return self._silence_timeout

    def probe_server(self, address: Address, timeout: float) -> bool:
        """Return whether the server answers a handshake or, if it is local, uses any CPU time meanwhile."""
        cpu_time = self.read_cpu_time()
        if self._send_handshake(address, timeout) or self.read_cpu_time() > cpu_time:
            self.record_response(address)
            return True
        return False

    def read_cpu_time(self) -> float:
        """Return the CPU seconds that a local server has used, or 0 if it is remote or has exited."""
        if self._local_pid is not None:
            with suppress(psutil.Error):
                times = psutil.Process(self._local_pid).cpu_times()
                return float(times.user + times.system)
        return 0

    def record_response(self, address: Address) -> None:
        """Record that the server at `address` is alive."""
        self._silence_times.pop(address, None)

    def record_silence(self, address: Address) -> ServerSilentError:
        """Record that the server at `address` is silent, and return the error to raise."""
        self._last_silence_time = time.monotonic()
        if not self._is_recently_silent(address):
            self._silence_times[address] = self._last_silence_time
        return ServerSilentError(f"no response within {self._silence_timeout:g} s")

    def has_silence_since(self, start_time: float) -> bool:
        """Return whether any server was found silent after the monotonic `start_time`."""
        return self._last_silence_time >= start_time

    def _is_recently_silent(self, address: Address) -> bool:
        return time.monotonic() - self._silence_times.get(address, -math.inf) < self._silence_timeout
