"""Real `graphstore serve` processes on free loopback ports, and clients for them."""

import itertools
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import httpx

from graphstore import Keys, generate_palm_image

from .cli_process import CLI_COMMAND
from .polling import wait_until


class Client(httpx.Client):
    def post_image(self, route, image, **fields):
        """Post a form. `image` is a path, the bytes of a file, or a list of either."""
        images = image if isinstance(image, list) else [image]
        files = [("image", image if isinstance(image, bytes) else image.read_bytes()) for image in images]
        return self.post(route, files=files, data=fields)


@dataclass
class Server:
    url: str
    store_directory: Path
    process: subprocess.Popen
    log_path: Path

    def __post_init__(self):
        self._key_numbers = itertools.count()

    @cached_property
    def admin(self):
        return self.create_client(self.read_token("admin"))

    @cached_property
    def decision(self):
        return self.create_client(self.read_token("decision"))

    def create_key_client(self, *scopes, where=None):
        """Create a key, and return a client that sends it."""
        created = Keys(self.store_directory).create(f"key-{next(self._key_numbers)}", scopes, where)
        return self.create_client(created.secret)

    def read_token(self, role):
        return (self.store_directory / f"{role}.token").read_text().strip()

    def create_client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def stop(self, signal_number=signal.SIGTERM):
        """Send a signal, and return the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(120)


@contextmanager
def start_server(store_directory, *options, cli_command=CLI_COMMAND):
    """Yield a `Server`. On exit it is killed, and a traceback in its output fails the test."""
    command = [*cli_command, "serve", "--store", store_directory, "--port", "0", *map(str, options)]
    with (
        tempfile.NamedTemporaryFile() as log_file,
        subprocess.Popen(command, stdout=log_file, stderr=log_file) as process,
    ):
        log_path = Path(log_file.name)

        def find_url():
            assert process.poll() is None, log_path.read_text()
            return re.search(r"Serving on (http://\S+) ", log_path.read_text())

        try:
            yield Server(wait_until(find_url)[1], store_directory, process, log_path)
        finally:
            process.kill()
        assert "Traceback" not in log_path.read_text(), log_path.read_text()


def generate_png(palm_index, sample=1):
    """Return the PNG of a generated palm that is not in `palm_directory`."""
    return cv2.imencode(".png", generate_palm_image(1000 + palm_index, sample=sample))[1].tobytes()
