"""A local Dask cluster, and a way to kill one of its workers."""

import os
import signal

from distributed import Client, LocalCluster


def start_cluster(worker_count):
    """Return a cluster of single-threaded worker processes on the loopback interface."""
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


class WorkerKiller:
    """A progress callback that kills one worker process after a third of the jobs."""

    def __init__(self, cluster):
        with Client(cluster, set_as_default=False) as client:
            client.wait_for_workers(len(cluster.workers))
            self.worker_pid = min(client.run(os.getpid).values())
        self.has_killed = False

    def __call__(self, completed_count, total_count):
        if not self.has_killed and total_count / 3 < completed_count < total_count:
            os.kill(self.worker_pid, signal.SIGKILL)
            self.has_killed = True
