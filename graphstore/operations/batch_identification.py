"""Identification of many probes: on local threads, or on a Dask cluster."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import RejectedImage
from ..index.exported_gallery import FixedSynchronizer, export_gallery
from ..profiles import Profile
from ..settings import StoreSettings
from ..sources.images import read_file
from ..storage.audit_log import AuditEntry, AuditLog
from ..storage.connection import Database
from ..storage.repository import listing
from ..storage.worker_database import export_database
from .answers import Answer
from .batch_extraction import MAX_BATCH_BYTES, MAX_BATCH_IMAGE_COUNT
from .batch_jobs import group_batches, map_batches
from .search import Searcher

# `Searcher.identify` with its options bound. It is picklable, and its second argument is one probe.
IdentifyFunction = Callable[[Searcher, Any], Answer]


def identify_probes(
    searcher: Searcher, identify: IdentifyFunction, probes: Iterable[Any], scheduler: str | None
) -> Iterator[Answer]:
    """Yield `identify(searcher, probe)` for each probe, in order. See `Store.identify_all`."""
    if scheduler is None:
        yield from map_batches(identify, searcher, probes, scheduler)
        return
    database = export_database(searcher.database)
    snapshot = export_gallery(searcher.synchronizer.get_gallery_scorer()).snapshot
    synchronizer = FixedSynchronizer(database, searcher.profile, snapshot)
    context = _WorkerContext(database, searcher.profile, synchronizer, searcher.settings, identify)
    batches = group_batches(map(_read_probe, probes), _estimate_size, MAX_BATCH_BYTES)
    for results in map_batches(_WorkerContext.identify_batch, context, batches, scheduler):
        # A batch is logged at once, since the caller may wait for any time between two answers.
        owners = _find_owners(searcher.database, results)
        answers = []
        for result in results:
            if isinstance(result, _UnreadableProbe):
                answers.append(identify(searcher, result.probe))
            else:
                searcher.audit_log.append_all(_update_ids(entry, owners) for entry in result.entries)
                answers.append(result.answer)
        yield from answers


@dataclass(frozen=True)
class _UnreadableProbe:
    """The client searches it, so that its rejection is that of a local run."""

    probe: Any


@dataclass(frozen=True)
class _LoggedAnswer:
    answer: Answer
    entries: list[AuditEntry]


class _AuditBuffer(AuditLog):
    """Collects a worker's entries, for the client to write."""

    def __init__(self) -> None:
        super().__init__(Path(os.devnull))
        self.entries: list[AuditEntry] = []

    def append_all(self, entries: Iterable[AuditEntry]) -> None:
        self.entries += entries


@dataclass(frozen=True)
class _WorkerContext:
    database: Database
    profile: Profile
    synchronizer: FixedSynchronizer
    settings: StoreSettings
    identify: IdentifyFunction

    def identify_batch(self, probes: Sequence[Any]) -> list[_LoggedAnswer | _UnreadableProbe]:
        return [probe if isinstance(probe, _UnreadableProbe) else self._identify(probe) for probe in probes]

    def _identify(self, probe: Any) -> _LoggedAnswer:
        searcher = copy.copy(self._searcher)  # shares its caches with the worker's other threads
        searcher.audit_log = audit_buffer = _AuditBuffer()
        answer = self.identify(searcher, probe)
        answer.to_dict()  # caches the measures, which would otherwise be left to the client
        return _LoggedAnswer(answer, audit_buffer.entries)

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self.database, self.profile, self.synchronizer, _AuditBuffer(), self.settings)


def _read_probe(probe: Any) -> Any:
    """Replace each path by its file's bytes, so that a cluster needs no shared disk."""

    def read_image(image: Any) -> Any:
        return read_file(image) if isinstance(image, str | Path) else image

    try:
        return list(map(read_image, probe)) if isinstance(probe, list | tuple) else read_image(probe)
    except RejectedImage:
        return _UnreadableProbe(probe)


def _estimate_size(probe: Any) -> int:
    """Return the bytes of a probe's images. Small ones are rounded up, which limits a batch's length."""
    if isinstance(probe, list):
        return sum(map(_estimate_size, probe))
    byte_count = len(probe) if isinstance(probe, bytes) else 0
    if isinstance(probe, np.ndarray):
        byte_count = probe.nbytes
    return max(byte_count, MAX_BATCH_BYTES // MAX_BATCH_IMAGE_COUNT)


def _find_owners(database: Database, results: Iterable[_LoggedAnswer | _UnreadableProbe]) -> dict[str, str]:
    """Return the present subject of each template that the results' entries name, if it still exists."""
    entries = [entry for result in results if isinstance(result, _LoggedAnswer) for entry in result.entries]
    ids = {template_id for entry in entries for template_id in entry.templates}
    return {match.template: match.subject for match in listing.find_metadata(database, ids=ids)}


def _update_ids(entry: AuditEntry, owners: Mapping[str, str]) -> AuditEntry:
    """An erasure may have cleaned the log since a worker decided, so a former id must not be written."""
    template_ids = [template_id for template_id in entry.templates if template_id in owners]
    subjects = list(dict.fromkeys(owners[template_id] for template_id in template_ids))
    return replace(entry, subjects=subjects, templates=template_ids)
