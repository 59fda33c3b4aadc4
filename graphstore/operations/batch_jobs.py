"""Runs the batches of a job on a store: on local threads, or on a Dask cluster."""

import gc
from collections.abc import Callable, Iterable, Iterator

from .._utils.executors import open_workers
from ..matching.paths import prepare_probe
from ..storage.connection import Database
from ..storage.worker_database import export_database


def map_batches[Context, Batch, Result](
    function: Callable[[Context, Batch], Result],
    context: Context,
    batches: Iterable[Batch],
    scheduler: str | None,
) -> Iterator[Result]:
    """Yield `function(context, batch)` for each batch, in order.

    With `scheduler`, `context` must be picklable: see `export_database` and `export_gallery`.
    """
    with open_workers(scheduler) as workers:
        yield from workers.map_with_context(function, context, batches, _clear_probe_cache)


def require_worker_access(database: Database, scheduler: str | None) -> None:
    """Raise unless the workers can read `database`, so that a job fails before its first stage.

    It does nothing without `scheduler`, or for a local Neo4j, which workers never read.
    """
    if scheduler is not None and database.generation.uri:
        # Each worker connects as it loads the context, so there need be no batch.
        list(map_batches(Database.read, export_database(database), [], scheduler))


def group_batches[Group](
    groups: Iterable[Group], get_size: Callable[[Group], int], min_size: int
) -> Iterator[list[Group]]:
    """Yield consecutive `groups` in batches. The sizes in each but the last sum to at least `min_size`."""
    batch, size = [], 0
    for group in groups:
        batch.append(group)
        size += get_size(group)
        if size >= min_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _clear_probe_cache() -> None:
    """The cache holds the graphs of the latest probes, which an erasure could not reach on a worker."""
    prepare_probe.cache_clear()
    gc.collect()  # the traceback of a rejected image may be in a cycle with them
