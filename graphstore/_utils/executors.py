"""Ordered parallel map over local threads or a Dask cluster."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from ..errors import InputError
from .forks import confine_to_process
from .package import DISTRIBUTION_NAME, __version__
from .worker_context import map_on_dask

CONNECT_TIMEOUT_SECONDS = 10
BUFFERED_JOBS_PER_WORKER = 3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    """An executor, and the number of jobs that it runs concurrently."""

    executor: Executor
    count: int

    def map[Job, Result](self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Yield the results in order. `jobs` is consumed lazily, so memory stays bounded."""
        # Dask's override of `map` has no `buffersize`. The base method needs only `submit`.
        results = Executor.map(
            self.executor, function, jobs, buffersize=BUFFERED_JOBS_PER_WORKER * self.count
        )
        return confine_to_process(results)

    def map_with_context[Context, Job, Result](
        self,
        function: Callable[[Context, Job], Result],
        context: Context,
        jobs: Iterable[Job],
        on_release: Callable[[], None],
    ) -> Iterator[Result]:
        """As `map`, for `function(context, job)`.

        A Dask worker unpickles `context` once, and calls `on_release` when it drops it at the end of the map.
        """
        return self.map(partial(function, context), jobs)


@dataclass(frozen=True)
class DaskWorkers(Workers):
    """The workers of a Dask cluster."""

    client: Any  # a `distributed.Client`

    def map_with_context[Context, Job, Result](
        self,
        function: Callable[[Context, Job], Result],
        context: Context,
        jobs: Iterable[Job],
        on_release: Callable[[], None],
    ) -> Iterator[Result]:
        """See `Workers.map_with_context`."""
        return map_on_dask(self, function, context, jobs, on_release)


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def open_workers(scheduler: str | None = None) -> Iterator[Workers]:
    """Open one thread per CPU, or connect to the Dask scheduler at the address `scheduler`."""
    if scheduler is None:
        with ThreadPoolExecutor(get_cpu_count()) as executor:
            yield Workers(executor, get_cpu_count())
    else:
        with _open_dask_workers(scheduler) as workers:
            yield workers


@contextmanager
def _open_dask_workers(scheduler: str) -> Iterator[Workers]:
    def create_error(message: str) -> InputError:
        return InputError(message, code="scheduler_failed", parameters=["scheduler"], scheduler=scheduler)

    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise create_error("`scheduler` requires Dask: pip install 'dask[distributed]'") from error
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise create_error(f"No Dask scheduler responds at {scheduler}. Check the address.") from error
    # After losing its scheduler, the client logs pages of tracebacks before the one error below.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client:
        # Another release may extract differently, and its templates would carry this extractor id.
        responses = client.run(version, DISTRIBUTION_NAME, on_error="return")
        # A worker that has just died responds with a connection error.
        versions = {worker: value for worker, value in responses.items() if not isinstance(value, OSError)}
        for worker, worker_version in versions.items():
            if worker_version != __version__:
                raise create_error(
                    f"The Dask worker {worker} needs {DISTRIBUTION_NAME} {__version__}. Install it there."
                )
        if not versions:
            logger.info("Waiting for a worker to join %s", scheduler)
            client.wait_for_workers(1)
        try:
            yield DaskWorkers(client.get_executor(pure=False), sum(client.nthreads().values()), client)
        except (KilledWorker, CancelledError) as error:
            raise create_error(
                f"Dask task failed on scheduler={scheduler!r}: {error}. Check the worker logs and retry."
            ) from error
