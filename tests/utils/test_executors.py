"""The parallel map, on threads and on Dask."""

import os
import signal
import socket
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import pytest
from distributed import Client

from graphstore._utils.executors import BUFFERED_JOBS_PER_WORKER, open_workers
from graphstore._utils.package import __version__
from graphstore.errors import InputError

from support.cluster import start_cluster
from support.polling import wait_until


def test_map_preserves_order_and_consumes_jobs_lazily():
    consumed_jobs = []

    def generate_jobs():
        for job in range(500):
            consumed_jobs.append(job)
            yield job

    def run_job(job):
        if job == 0:
            time.sleep(0.05)  # so that later jobs finish first
        return job, threading.get_ident()

    with open_workers() as workers:
        for expected, (job, thread_id) in enumerate(workers.map(run_job, generate_jobs())):
            assert job == expected
            assert thread_id != threading.get_ident()
            assert len(consumed_jobs) <= job + BUFFERED_JOBS_PER_WORKER * workers.count + 1
    assert len(consumed_jobs) == 500


def test_map_with_context_loads_once_per_worker_and_survives_restart(tmp_path):
    class Context:
        """Unpickling it creates a directory, and gives its path."""

        def __reduce__(self):
            return partial(tempfile.mkdtemp, dir=tmp_path / "loads"), ()

    def run_job(context, job):
        if job == 10 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return Path(context).parent.name, job

    loads, releases = tmp_path / "loads", tmp_path / "releases"
    loads.mkdir()
    releases.mkdir()
    with start_cluster(1) as cluster:
        with open_workers(cluster.scheduler_address) as workers:
            on_release = partial(tempfile.mkdtemp, dir=releases)
            results = list(workers.map_with_context(run_job, Context(), range(30), on_release))
        assert results == [("loads", job) for job in range(30)]
        assert len(list(loads.iterdir())) == 2
        assert len(wait_until(lambda: list(releases.iterdir()), timeout=30)) == 1


def test_open_workers_rejects_worker_of_other_release(tmp_path):
    metadata_directory = tmp_path / "palm_graphstore-999.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: palm-graphstore\nVersion: 999\n")
    with start_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:
        client.run(lambda: sys.path.insert(0, str(tmp_path)))
        with (
            pytest.raises(InputError, match=f"needs palm-graphstore {__version__}"),
            open_workers(cluster.scheduler_address),
        ):
            pass


def test_open_workers_names_unreachable_scheduler():
    with socket.socket() as bound_socket:  # reserves a port, and does not listen
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        with pytest.raises(InputError, match=address), open_workers(address):
            pass
