"""A large value that each Dask worker receives once, and holds in memory for the duration of one map.

Tasks do not depend on the value, since Dask would then drop and transfer replicas as workers become idle.
Each worker instead has one task whose result holds it. Dask releases that result when the client disconnects,
even if the client was killed.
"""

import pickle
import secrets
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from .executors import DaskWorkers

MAX_ATTEMPTS_PER_JOB = 8


@dataclass(repr=False, eq=False)
class _ContextHolder:
    context: Any

    def __reduce__(self) -> NoReturn:
        # Dask keeps a result in memory if it cannot spill it to disk.
        raise TypeError("a worker's context must stay in its process")


# Dask logs the `repr` of a failed task's arguments, so these classes have none that shows their fields.
@dataclass(frozen=True, repr=False)
class _Payload:
    key: str
    pickled_context: bytes
    on_release: Callable[[], None]


@dataclass(frozen=True, repr=False)
class _Task:
    key: str
    function: Callable[[Any, Any], Any]
    job: Any


@dataclass(frozen=True, repr=False)
class _MissingContext:
    """The result of a task on a worker that has joined or restarted since the map began."""

    worker_address: str
    task: _Task


_holders: weakref.WeakValueDictionary[str, _ContextHolder] = weakref.WeakValueDictionary()


def map_on_dask[Context, Job, Result](
    workers: DaskWorkers,
    function: Callable[[Context, Job], Result],
    context: Context,
    jobs: Iterable[Job],
    on_release: Callable[[], None],
) -> Iterator[Result]:
    """Implement `Workers.map_with_context`."""
    client = workers.client
    payload = _Payload(secrets.token_hex(8), pickle.dumps(context), on_release)
    holders: list[Any] = []

    def load_context(addresses: Collection[str]) -> None:
        if not addresses:
            return
        scattered = client.scatter(payload, hash=False)
        futures = [
            client.submit(_load_context, scattered, workers=[address], allow_other_workers=True, pure=False)
            for address in addresses
        ]
        holders.extend(futures)
        for future in futures:
            # A load is cancelled if the worker with `scattered` dies. The next task there repeats it.
            if (error := future.exception()) and not isinstance(error, CancelledError):
                raise error

    def has_context(address: str) -> bool:
        keys = client.has_what([address]).get(address, ())
        return any(holder.key in keys for holder in holders)

    def resolve_result(result: Any) -> Any:
        for _ in range(MAX_ATTEMPTS_PER_JOB):
            if not isinstance(result, _MissingContext):
                return result
            if not has_context(result.worker_address):
                load_context([result.worker_address])
            result = workers.executor.submit(_run_task, result.task).result()
        raise CancelledError("the workers keep restarting, and may have too little memory for the gallery")

    load_context(client.nthreads())
    yield from map(
        resolve_result, workers.map(_run_task, (_Task(payload.key, function, job) for job in jobs))
    )


def _load_context(payload: _Payload) -> _ContextHolder:
    if (holder := _holders.get(payload.key)) is None:
        holder = _holders.setdefault(payload.key, _ContextHolder(pickle.loads(payload.pickled_context)))
        weakref.finalize(holder, payload.on_release)
    return holder


def _run_task(task: _Task) -> Any:
    from distributed import get_worker

    if (holder := _holders.get(task.key)) is None:
        return _MissingContext(get_worker().address, task)
    context = holder.context
    del holder  # a traceback that outlives the task keeps this frame
    return task.function(context, task.job)
