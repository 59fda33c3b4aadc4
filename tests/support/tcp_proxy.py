"""A TCP proxy on loopback, which injects network faults between a client and a real Neo4j."""

import re
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

# An entry of a routing table in Bolt's encoding. Ephemeral ports have five digits, so its length is fixed.
ROUTING_ENTRY_PATTERN = re.compile(rb"127\.0\.0\.1:\d{5}(?=\x84role.(?P<role>READ|WRITE|ROUTE))")


class TcpProxy:
    """Forwards connections to the server at `target_uri`. It is a context manager."""

    def __init__(self, target_uri):
        self._target_port = urlsplit(target_uri).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._forwarding = threading.Event()
        self._forwarding.set()
        self._is_dropping = False
        self.port = self._listener.getsockname()[1]
        self.requests = []  # the data of each read from a client
        self.ports_by_role = {}  # replaces the ports in routing tables
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        self.drop_connections()
        self._forwarding.set()
        for open_socket in self._listener, *self._sockets:
            _shut_down(open_socket)
            open_socket.close()

    def get_uri(self, scheme="bolt"):
        return f"{scheme}://127.0.0.1:{self.port}"

    def pause(self):
        """Keep accepting connections, but forward nothing."""
        self._forwarding.clear()

    def drop_connections(self):
        """Close every connection, and each new one."""
        self._is_dropping = True
        for open_socket in self._sockets:
            _shut_down(open_socket)

    def resume(self):
        """Undo `pause` and `drop_connections`."""
        self._is_dropping = False
        self._forwarding.set()

    def count_requests(self, text):
        return sum(text.encode() in request for request in self.requests)

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target_port))
                self._sockets += [client, server]
                if self._is_dropping:
                    _shut_down(client)
                for arguments in (
                    (client, server, self._record_request),
                    (server, client, self._edit_response),
                ):
                    threading.Thread(target=self._forward_data, args=arguments, daemon=True).start()

    def _forward_data(self, source, destination, process_data):
        with suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._forwarding.wait()
                destination.sendall(process_data(data))
        _shut_down(destination)

    def _record_request(self, data):
        self.requests.append(data)
        return data

    def _edit_response(self, data):
        return ROUTING_ENTRY_PATTERN.sub(
            lambda match: b"127.0.0.1:%d" % self.ports_by_role.get(match["role"].decode(), self.port), data
        )


def _shut_down(open_socket):
    with suppress(OSError):
        open_socket.shutdown(socket.SHUT_RDWR)
