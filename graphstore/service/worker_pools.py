"""The threads that do the requests' blocking work."""

from concurrent.futures import ThreadPoolExecutor

from graphstore._utils.executors import get_cpu_count

from .route_policies import QueueName


class WorkerPool:
    """The threads for one kind of request, and the number of such requests that are running or waiting."""

    def __init__(self, thread_count: int) -> None:
        self.executor = ThreadPoolExecutor(thread_count)
        self.request_count = 0

    def get_request_count(self) -> int:
        """Return `request_count`, as a gauge's callback."""
        return self.request_count


def create_pools() -> dict[QueueName, WorkerPool]:
    """Return a pool for each queue."""
    return {
        "search": WorkerPool(2 * get_cpu_count()),  # a search partly waits for Neo4j
        "assessment": WorkerPool(get_cpu_count()),
        "change": WorkerPool(2),  # writes are serialised, but a second thread can extract
        "report": WorkerPool(2),
        "control": WorkerPool(1),
        "health": WorkerPool(1),
    }
