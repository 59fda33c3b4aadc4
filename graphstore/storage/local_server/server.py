"""The local Neo4j's process, which outlives the command that started it."""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from filelock import FileLock

from ..._utils.files import open_private, write_text_atomic
from ...errors import InputError, StoreUnavailable
from . import watchdog
from .configuration import build_command, write_configuration

DEFAULT_USERNAME = "neo4j"
LOCAL_DATABASE_NAME = "neo4j"
IDLE_TIMEOUT_VARIABLE = "GRAPHSTORE_IDLE_SECONDS"
DEFAULT_IDLE_TIMEOUT_SECONDS = 600
START_TIMEOUT_SECONDS = 300
RELAY_TIMEOUT_SECONDS = 5
STOP_TIMEOUT_SECONDS = 60
KILL_TIMEOUT_SECONDS = 60

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    """The record of one start of a server."""

    pid: int
    port: int
    home: str  # differs from the current path if the store was moved
    directory_id: list[int]  # the store directory's device and inode, which differ in a copy

    @property
    def uri(self) -> str:
        """The server's Bolt address."""
        return f"bolt://127.0.0.1:{self.port}"

    @classmethod
    def from_json(cls, text: str) -> Launch:
        """Invert `to_json`."""
        fields = json.loads(text)
        return cls(fields["pid"], fields["port"], fields["home"], fields["inode"])

    def to_json(self) -> str:
        """Serialise in the stored format of `launch.json`."""
        return json.dumps({"pid": self.pid, "port": self.port, "home": self.home, "inode": self.directory_id})


class LocalServer:
    """The server in `home`. Its port and password belong to `store_path`, so all generations share them."""

    def __init__(self, home: Path, store_path: Path) -> None:
        self.home = home
        self._store_path = store_path
        self._launch_file = home / "launch.json"
        self._first_launch_file = store_path / "first-launch.json"
        self._log_file = home / "server.log"
        self._lock = FileLock(store_path / "start.lock", mode=0o600)

    @property
    def password(self) -> str:
        """The password of `DEFAULT_USERNAME`."""
        return (self._store_path / "password").read_text().strip()

    def find_running_launch(self) -> Launch | None:
        """Return the launch, if its process is alive, serves `home` and is not shutting down."""
        launch = self._read_launch(self._launch_file)
        if launch is None or launch.home != str(self.home) or (self.home / watchdog.STOPPING_FILE).exists():
            return None
        return launch if self._find_process() else None

    def start(self) -> str:
        """Start the server unless it is running, and return its URI."""
        return self.get_public_uri(self.ensure_running())

    def get_public_uri(self, launch: Launch) -> str:
        """Return the address for users' clients, which outlasts `launch`."""
        with suppress(FileNotFoundError):
            return replace(launch, port=int((self.home / watchdog.RELAYED_PORT_FILE).read_text())).uri
        return launch.uri

    def adopt_store_port(self) -> None:
        """Serve the store's port too, until the next start. It does nothing if that port is in use."""
        with self._lock:
            launch, port = self.find_running_launch(), self._choose_port()
            first_launch = self._read_launch(self._first_launch_file)
            if not (launch and first_launch and first_launch.port == port):
                return
            write_text_atomic(self.home / watchdog.RELAYED_PORT_FILE, str(port))
        self._wait_until_listening(replace(launch, port=port), RELAY_TIMEOUT_SECONDS)

    def ensure_running(self) -> Launch:
        """Start the server unless it is running, and return its launch."""
        with self._lock:
            if not self.home.is_dir():
                raise StoreUnavailable(
                    f"The store's database directory {self.home} is missing. Restore a backup.",
                    code="store_data_missing",
                )
            self._record_use()
            launch = self.find_running_launch()
            # A process that is alive may be about to exit, so it must also accept a connection.
            if not (launch and self._wait_until_listening(launch)):
                self._stop_process(kill=True)
                launch = self._spawn_process()
                if not self._wait_until_listening(launch):
                    raise StoreUnavailable(f"The local Neo4j did not start: {self._read_last_error()}")
            self._record_use()
        return launch

    def stop(self, *, kill: bool = False) -> bool:
        """Stop the server, and return whether it was running. `kill` is safe, but slows the next start."""
        if not self._find_process():
            return False
        with self._lock:
            self._stop_process(kill=kill or not self.find_running_launch())
        return True

    def kill_process(self, pid: int | None) -> None:
        """Kill the server if its process id is `pid`. Another client may have restarted it already."""
        with self._lock:
            if (process := self._find_process()) and process.pid == pid:
                logger.warning("The local Neo4j has stopped working, and will be restarted.")
                self._stop_process(kill=True)

    def kill_after(self, action: Callable[[], None]) -> None:
        """Run `action` and kill the server. No other generation's server starts before the port is free."""
        with self._lock:
            action()
            self._stop_process(kill=True)

    def destroy(self) -> None:
        """Kill the server and delete all its data."""
        with self._lock:
            self._stop_process(kill=True)
            shutil.rmtree(self.home, ignore_errors=True)

    def _record_use(self) -> None:
        (self.home / watchdog.LAST_USED_FILE).touch(0o600)

    def _read_last_error(self) -> str:
        lines = self._log_file.read_text(errors="replace").splitlines() if self._log_file.exists() else []
        causes = [line for line in lines if line.startswith("Caused by")] or lines or ["no output"]
        return f"{causes[-1].removeprefix('Caused by: ')[:200]}\nIts log is {self._log_file}"

    def _get_directory_id(self) -> list[int]:
        status = self._store_path.stat()
        return [status.st_dev, status.st_ino]

    def _read_launch(self, path: Path) -> Launch | None:
        """Return the launch recorded in `path`, unless it was copied from another store."""
        try:
            launch = Launch.from_json(path.read_text())
        except OSError, ValueError, TypeError, KeyError:
            return None
        return launch if launch.directory_id == self._get_directory_id() else None

    def _find_process(self) -> psutil.Process | None:
        if launch := self._read_launch(self._launch_file):
            with suppress(psutil.Error, OSError):
                process = psutil.Process(launch.pid)
                if self.home.samefile(process.cwd() or os.devnull):  # process ids are reused
                    return process
        return None

    def _stop_process(self, *, kill: bool) -> None:
        if not (process := self._find_process()):
            return
        with suppress(psutil.Error):
            for child in process.children():  # the watchdog, which may hold the store's port
                child.kill()
        deadline = time.monotonic() + (0 if kill else STOP_TIMEOUT_SECONDS)
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            # A JVM keeps its files open until its last thread has exited.
            while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                if time.monotonic() > deadline + KILL_TIMEOUT_SECONDS:
                    raise StoreUnavailable(
                        f"The local Neo4j (pid {process.pid}) does not exit after SIGKILL. Check its disk.",
                        code="local_server_failed",
                    )
                if time.monotonic() >= deadline:
                    process.kill()
                time.sleep(0.02)

    def _wait_until_listening(self, launch: Launch, timeout: float = START_TIMEOUT_SECONDS) -> bool:
        """Return whether the server accepted a connection before it exited or the timeout expired."""
        deadline = time.monotonic() + timeout
        while self._find_process() and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", launch.port), timeout=1):
                return True
            self._record_use()
            time.sleep(0.05)
        return False

    def _spawn_process(self) -> Launch:
        command, idle_timeout_seconds = build_command(self.home), _read_idle_timeout()
        logger.info("Starting the local Neo4j ...")
        port = self._choose_port()
        write_configuration(self.home, port, DEFAULT_USERNAME, self.password)
        for name in watchdog.STOPPING_FILE, watchdog.RELAYED_PORT_FILE:
            (self.home / name).unlink(missing_ok=True)
        with open(self._log_file, "wb", opener=open_private) as log_file:
            process = subprocess.Popen(
                [sys.executable, "-P", watchdog.__file__],
                cwd=self.home,
                stdin=subprocess.PIPE,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
                umask=0o077,
                env={name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")},
            )
        assert process.stdin
        with process.stdin:
            launch = Launch(process.pid, port, str(self.home), self._get_directory_id())
            write_text_atomic(self._launch_file, launch.to_json())
            if not self._read_launch(self._first_launch_file):
                write_text_atomic(self._first_launch_file, launch.to_json())
            config = {"command": command, "port": port, "idle_timeout_seconds": idle_timeout_seconds}
            process.stdin.write(json.dumps(config).encode() + b"\n")
        threading.Thread(target=process.wait, daemon=True).start()  # reaps the process when it exits
        return launch

    def _choose_port(self) -> int:
        """Return the port of the store's first launch if it is free, or else any free port."""
        first_launch = self._read_launch(self._first_launch_file)
        with socket.socket() as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                listener.bind(("127.0.0.1", first_launch.port if first_launch else 0))
            except OSError:
                listener.bind(("127.0.0.1", 0))
            return int(listener.getsockname()[1])


def _read_idle_timeout() -> float:
    try:
        return float(os.environ.get(IDLE_TIMEOUT_VARIABLE, DEFAULT_IDLE_TIMEOUT_SECONDS))
    except ValueError:
        raise InputError(f"{IDLE_TIMEOUT_VARIABLE} must be a number of seconds.") from None
