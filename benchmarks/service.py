"""Throughput of sixteen concurrent clients, through `graphstore serve` and then through the library.

    python -m benchmarks.service [--seconds 300] [--clients 16]

The palms are generated. In each iteration a client enrols a new palm, identifies and verifies another capture
of it, and identifies the palm of its previous iteration. Each run starts on an empty store, and the clients
share the server's cores.
"""

import json
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from graphstore import Store, write_collection

from .harness import CLI_PATH, CPU_COUNT, create_parser, measure_seconds, open_temporary_store, print_row

WARM_UP_ITERATION_COUNT = 10  # per client
MAX_ITERATIONS_PER_CPU_SECOND = 15  # sizes the generated collection

# (action, image, form fields) -> the enrolled template's id, or the matched subject's id, or None
type RequestSender = Callable[[str, bytes, dict[str, str]], str | None]


def call_library(store: Store, action: str, image: bytes, fields: dict[str, str]) -> str | None:
    """Perform a request with a direct call of `store`."""
    if action == "enrol":
        return store.enrol(image, **fields).template
    answer = getattr(store, action)(image, **fields).to_dict()
    return answer["candidates"][0]["subject"] if answer["decision"] == "match" else None


class HttpClient:
    """One connection per thread. `http.client` takes the least CPU time from the server."""

    def __init__(self, port: int, token: str) -> None:
        self._port = port
        self._thread_state = threading.local()
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "multipart/form-data; boundary=B",
        }

    def send_request(self, action: str, image: bytes, fields: dict[str, str]) -> str | None:
        """Perform a request over HTTP. Raises RuntimeError for an error status."""
        if not hasattr(self._thread_state, "connection"):
            self._thread_state.connection = HTTPConnection("127.0.0.1", self._port)
        connection = self._thread_state.connection
        part_header = '--B\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
        text = "".join(f"{part_header.format(name, '')}{value}\r\n" for name, value in fields.items())
        text += part_header.format("image", '; filename="palm"')
        connection.request("POST", f"/{action}", text.encode() + image + b"\r\n--B--\r\n", self._headers)
        response = connection.getresponse()
        body = json.loads(response.read())
        if response.status not in (200, 201):
            raise RuntimeError(f"POST /{action} returned {response.status}: {body}")
        if action == "enrol":
            return body["template"]
        return body["match"]["subject"] if body["match"] else None


@contextmanager
def start_service(store: Store) -> Iterator[HttpClient]:
    """Run `graphstore serve` on `store`, and yield an admin client."""
    command = [CLI_PATH, "serve", "--store", store.directory, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            matches = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            port = int(next(filter(None, matches))[1])
            yield HttpClient(port, (store.directory / "admin.token").read_text().strip())
        finally:
            server.terminate()


class LoadGenerator:
    """The clients' workload, and what they observed."""

    def __init__(self, send_request: RequestSender) -> None:
        self._send_request = send_request
        self.template_ids: list[str | None] = []
        self.errors: list[Exception] = []
        self.misses: list[bool] = []
        self.latencies: list[float] = []

    def run_clients(self, palm_directories: Sequence[Iterator[Path]]) -> None:
        """Run one client on each iterator, concurrently."""
        with ThreadPoolExecutor(len(palm_directories)) as executor:
            list(executor.map(self._run_client, palm_directories))

    def _run_client(self, palm_directories: Iterator[Path]) -> None:
        previous_iteration = None
        for directory in palm_directories:
            subject = f"{directory.parent.name}-{directory.name}"
            reference = (directory / "session1" / "1.png").read_bytes()
            probe = (directory / "session2" / "1.png").read_bytes()
            previous_probe, previous_subject = previous_iteration or (probe, subject)
            self.template_ids.append(self._time_request("enrol", reference, subject=subject))
            self.misses.append(self._time_request("identify", probe) != subject)
            self.misses.append(self._time_request("verify", probe, subject=subject) != subject)
            self.misses.append(self._time_request("identify", previous_probe) != previous_subject)
            previous_iteration = probe, subject

    def _time_request(self, action: str, image: bytes, **fields: str) -> str | None:
        start_time = time.perf_counter()
        try:
            return self._send_request(action, image, fields)
        except Exception as error:
            self.errors.append(error)
            return None
        finally:
            self.latencies.append(time.perf_counter() - start_time)


def measure_throughput(
    name: str,
    store: Store,
    send_request: RequestSender,
    palm_directories: Sequence[Path],
    client_count: int,
    seconds: int,
) -> float:
    """Run the clients for `seconds`, print what they observed, and return their requests per second."""
    load = LoadGenerator(send_request)
    unused_palms = iter(palm_directories)  # shared, so that each palm is enrolled once
    load.run_clients([islice(unused_palms, WARM_UP_ITERATION_COUNT) for _ in range(client_count)])
    load.latencies.clear()
    deadline = time.perf_counter() + seconds
    workloads = [
        takewhile(lambda _: time.perf_counter() < deadline, unused_palms) for _ in range(client_count)
    ]
    elapsed_seconds = measure_seconds(load.run_clients, workloads)

    throughput = len(load.latencies) / elapsed_seconds
    median, percentile_99 = np.quantile(load.latencies, (0.5, 0.99)) * 1e3
    lost_ids = set(load.template_ids) - {None} - {metadata.template for metadata in store.entries()}
    print_row(f"{name}: requests in {seconds} s; per second", f"{len(load.latencies):,}; {throughput:.0f}")
    print_row(f"{name}: median latency; 99th percentile", f"{median:.0f} ms; {percentile_99:.0f} ms")
    print_row(
        f"{name}: errors; enrolments lost",
        f"{len(load.errors)}; {len(lost_ids)} of {len(load.template_ids):,}",
    )
    print_row(f"{name}: searches that missed their palm", f"{sum(load.misses)} of {len(load.misses):,}")
    for error in load.errors[:3]:
        print(error)
    return throughput


def main() -> None:
    """Measure both interfaces, and print their ratio."""
    parser = create_parser(__doc__, reads_datasets=False)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--clients", type=int, default=16)
    options = parser.parse_args()
    palm_count = MAX_ITERATIONS_PER_CPU_SECOND * CPU_COUNT * options.seconds
    palm_count += options.clients * WARM_UP_ITERATION_COUNT
    with tempfile.TemporaryDirectory() as directory:
        write_collection(directory, subjects=palm_count // 2, sessions=2, samples=1)
        workload = sorted(Path(directory).glob("*/*")), options.clients, options.seconds
        with open_temporary_store() as store, start_service(store) as client:
            http_throughput = measure_throughput("HTTP", store, client.send_request, *workload)
        with open_temporary_store() as store:
            library_throughput = measure_throughput("library", store, partial(call_library, store), *workload)
    print_row("HTTP over library throughput", f"{http_throughput / library_throughput:.0%}")


if __name__ == "__main__":
    main()
