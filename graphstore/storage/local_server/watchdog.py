"""Executes the local Neo4j, and forks a watchdog that stops it when it is idle or its home is removed.

This file runs as a script in the server's home. It reads its configuration from stdin, which the parent
writes only after recording the process id, so the store knows of every server that runs.
"""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Clients touch this file, since a short connection can open and close between two polls.
LAST_USED_FILE = "last-used"
STOPPING_FILE = "stopping"
# Holds the store's own port, if this server started while its predecessor had that port.
RELAYED_PORT_FILE = "relayed-port"
POLL_INTERVAL_SECONDS = 1
RELAY_BUFFER_SIZE = 2**16


def watch_server(server: psutil.Process, port: int, idle_timeout_seconds: float) -> None:
    """Poll until `server` exits or has to be stopped."""
    home = Path.cwd()
    listener = None
    while os.getppid() == server.pid:
        listener = listener or _start_relay(port)
        if not (home.exists() and home.samefile(os.curdir)):
            server.kill()
            return
        if _has_clients(server, port):
            Path(LAST_USED_FILE).touch()
        with suppress(FileNotFoundError):
            if time.time() - Path(LAST_USED_FILE).stat().st_mtime > idle_timeout_seconds:
                Path(STOPPING_FILE).touch()
                server.terminate()
                return
        time.sleep(POLL_INTERVAL_SECONDS)


def _start_relay(server_port: int) -> socket.socket | None:
    """Forward the port in `RELAYED_PORT_FILE`, so that users' clients keep their address."""
    try:
        listener = socket.create_server(("127.0.0.1", int(Path(RELAYED_PORT_FILE).read_text())))
    except OSError:
        return None

    def accept_clients() -> None:
        while True:
            with suppress(OSError):
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", server_port))
                for source, target in pair, pair[::-1]:
                    threading.Thread(target=_copy_stream, args=(source, target), daemon=True).start()

    threading.Thread(target=accept_clients, daemon=True).start()
    return listener


def _copy_stream(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(RELAY_BUFFER_SIZE):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _has_clients(server: psutil.Process, port: int) -> bool:
    return any(
        connection.status == psutil.CONN_ESTABLISHED and connection.laddr.port == port
        for connection in server.net_connections("tcp")
    )


def main() -> None:
    """Replace this process with the server, and watch it from a child."""
    # Reading to the end would block if a forked child of the parent has inherited the pipe.
    if not (text := sys.stdin.readline()):
        return
    config = json.loads(text)
    server = psutil.Process()
    if os.fork():
        os.execv(config["command"][0], config["command"])
    with suppress(psutil.Error, OSError):  # the server or its home disappeared during a poll
        watch_server(server, config["port"], config["idle_timeout_seconds"])


if __name__ == "__main__":
    main()
