"""Where the CPU time of each batch job goes on a Dask cluster: the client, the workers or Neo4j.

    python -m benchmarks.cluster [--size 4000] [--workers N]

The palms are generated, with two captures each. The scheduler runs in the client's process, so its time
counts as serial. Neo4j's time does not shrink with more workers either, so it is listed apart.
"""

import logging
import os
import pickle
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster

from graphstore import Pairs, ServerControl, Store, read_source, write_collection
from graphstore._utils.arrays import Floats
from graphstore.index.exported_gallery import export_gallery

from .harness import CPU_COUNT, create_parser, open_temporary_store, print_row

PROJECTED_SIZE = 10_000_000
WARM_UP_FRACTION = 0.2
MAX_PROBE_COUNT = 500


@dataclass(frozen=True)
class CpuMeter:
    """Measures the CPU time of this process, of the workers of `client` and of Neo4j."""

    client: Client
    server_process: psutil.Process

    def measure_job(self, job: Callable[[], object]) -> Floats:
        """Return the three CPU times of `job`, in seconds."""
        start_times = self._read_times()
        job()
        return self._read_times() - start_times

    def _read_times(self) -> Floats:
        worker_seconds = sum(self.client.run(time.process_time).values())
        server_times = self.server_process.cpu_times()
        return np.array([time.process_time(), worker_seconds, server_times.user + server_times.system])


def report_job(name: str, seconds: Floats, item_count: int) -> None:
    """Print a job's costs per item, its serial fraction, and the client's time for ten million items."""
    client, workers, server = seconds / item_count
    print_row(
        name,
        f"{client * 1e3:.2f}; {workers * 1e3:.2f}; {server * 1e3:.2f} ms",
        f"{client / (client + workers):.0%}; {client * PROJECTED_SIZE / 3600:.1f} h",
    )


def run_jobs(store: Store, manifest: Path, meter: CpuMeter, scheduler: str) -> None:
    """Fill the empty `store` from `manifest`, and report each job after a smaller run of it."""
    captures = read_source(manifest, labelled=True).captures
    warm_up_count = int(len(captures) * WARM_UP_FRACTION)
    probes = [capture.path for capture in captures[:MAX_PROBE_COUNT]]

    def enrol_captures(selection: slice) -> None:
        list(store.enrol_all(captures[selection], scheduler=scheduler))

    def identify_probes(count: int) -> None:
        for answer in store.identify_all(probes[:count], scheduler=scheduler):
            answer.to_dict()

    print_row("per item", "client; workers; Neo4j", "serial; client, at 10 million")
    enrol_captures(slice(warm_up_count))
    remainder, remaining_count = slice(warm_up_count, None), len(captures) - warm_up_count
    report_job("ingest, per image", meter.measure_job(partial(enrol_captures, remainder)), remaining_count)

    identify_probes(len(probes) // 5)
    report_job("identify, per probe", meter.measure_job(partial(identify_probes, len(probes))), len(probes))

    store.dedupe(scheduler=scheduler)
    seconds = meter.measure_job(partial(store.dedupe, scheduler=scheduler))
    report_job("dedupe, per template", seconds, len(captures))

    store.record_mcs(Pairs(per_palm=0, impostors=warm_up_count), scheduler=scheduler)
    store.clear_mcs()
    plan = store.plan_mcs()
    seconds = meter.measure_job(partial(store.record_mcs, scheduler=scheduler))
    report_job("mcs record, per pair", seconds, len(plan.genuine) + len(plan.impostors))

    start_time = time.process_time()
    byte_count = len(pickle.dumps(export_gallery(store._synchronizer.get_gallery_scorer())))
    export_seconds = time.process_time() - start_time
    print_row(
        "the gallery's copy, per template",
        f"{export_seconds / len(captures) * 1e6:.0f} us; {byte_count / len(captures) / 1e3:.1f} kB",
    )


def main() -> None:
    """Run the four jobs on a cluster of single-threaded worker processes."""
    parser = create_parser(__doc__, reads_datasets=False)
    parser.add_argument("--size", type=int, default=4000, help="the number of templates")
    parser.add_argument("--workers", type=int, default=CPU_COUNT)
    options = parser.parse_args()
    with open_temporary_store() as host_store, tempfile.TemporaryDirectory() as directory:
        manifest = write_collection(
            Path(directory, "palms"), subjects=options.size // 4, sessions=1, samples=2
        )
        login = ServerControl(host_store.directory).get_login()
        os.environ["NEO4J_PASSWORD"] = login.password  # the workers inherit it
        with (
            Store.open(Path(directory, "store"), create=True, uri=login.uri) as store,
            LocalCluster(
                n_workers=options.workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.ERROR,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            meter = CpuMeter(client, psutil.Process(ServerControl(host_store.directory).get_status().pid))
            run_jobs(store, manifest, meter, cluster.scheduler_address)


if __name__ == "__main__":
    main()
