"""Management of a store's Neo4j server, without opening the store."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from .directory import StoreDirectory
from .local_server.server import DEFAULT_USERNAME, LOCAL_DATABASE_NAME, LocalServer


@dataclass(frozen=True)
class ServerStatus:
    """The state of a local server. `uri` and `pid` are None while it is stopped."""

    uri: str | None
    pid: int | None
    home: str

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore db status` prints."""
        status = "stopped" if self.pid is None else "running"
        return {"status": status, "uri": self.uri, "pid": self.pid, "home": self.home}


@dataclass(frozen=True)
class ServerLogin:
    """What a Neo4j client needs. `password` is None for a server that the user runs."""

    uri: str
    username: str
    password: str | None
    database: str | None


class ServerControl:
    """Starts, stops and describes the server of the store in `directory`.

    All methods except `get_login` raise InputError if the store is on a server that the user runs.
    """

    def __init__(self, directory: str | Path) -> None:
        self._directory = StoreDirectory(directory)

    @property
    def is_local(self) -> bool:
        """Whether the server runs inside the store directory."""
        return self._directory.read_generation().uri is None

    def start(self) -> str:
        """Start the server unless it is running, and return its URI."""
        return self._get_server().start()

    def stop(self, *, kill: bool = False) -> bool:
        """Stop the server, and return whether it was running. `kill` is safe, but slows the next start."""
        return self._get_server().stop(kill=kill)

    def get_status(self) -> ServerStatus:
        """Return the server's state, without starting it."""
        server = self._get_server()
        if launch := server.find_running_launch():
            return ServerStatus(server.get_public_uri(launch), launch.pid, str(server.home))
        return ServerStatus(None, None, str(server.home))

    def get_login(self) -> ServerLogin:
        """Return the address and credentials. A local server is started first."""
        if uri := self._directory.read_generation().uri:
            return ServerLogin(
                uri,
                os.environ.get("NEO4J_USERNAME", DEFAULT_USERNAME),
                None,
                os.environ.get("NEO4J_DATABASE"),
            )
        server = self._get_server()
        return ServerLogin(server.start(), DEFAULT_USERNAME, server.password, LOCAL_DATABASE_NAME)

    def _get_server(self) -> LocalServer:
        generation = self._directory.read_generation()
        if generation.uri:
            raise InputError(
                f"This store is on the server at {generation.uri}, which graphstore does not manage."
            )
        self._directory.remove_inactive_generations()  # a killed compaction may have left a second server
        return self._directory.get_server(generation)
