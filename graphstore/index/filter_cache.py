"""The templates that each recent `where` selects, so that a filtered search need not list them again."""

import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Ints
from .._utils.forks import ProcessLocal
from ..storage.connection import Database
from ..storage.repository import attributes
from .id_filter import IdFilter
from .snapshot import GallerySnapshot

MAX_FILTER_COUNT = 256
# An edit in Cypher leaves the revision unchanged, so an entry expires after this many query times.
LIFETIME_FACTOR = 25


class _Entry(NamedTuple):
    revision: tuple[str, int]
    last_seq: int
    expiry_time: float
    id_filter: IdFilter


class FilterCache:
    """It is thread-safe."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = ProcessLocal(threading.Lock)
        self._entries: dict[frozenset[tuple[str, str]], _Entry] = {}  # least recently used first

    def get_filter(self, where: Mapping[str, str], snapshot: GallerySnapshot) -> IdFilter:
        """Return the seqs of `snapshot` whose subject matches `where`, a result of `normalize_where`."""
        key, last_seq = frozenset(where.items()), snapshot.state.last_seq
        revision = snapshot.state.cache_key, snapshot.subject_revision
        entry, start_time = self._entries.get(key), time.monotonic()
        if (
            not entry
            or entry.revision != revision
            or entry.last_seq > last_seq
            or entry.expiry_time < start_time
        ):
            id_filter = IdFilter(self._list_seqs(where, snapshot, 0))
            expiry_time = start_time + LIFETIME_FACTOR * (time.monotonic() - start_time)
            entry = _Entry(revision, last_seq, expiry_time, id_filter)
        elif entry.last_seq < last_seq:
            id_filter = entry.id_filter.with_newer_ids(self._list_seqs(where, snapshot, entry.last_seq))
            entry = entry._replace(last_seq=last_seq, id_filter=id_filter)
        with self._lock.get():
            self._entries.pop(key, None)
            self._entries[key] = entry
            if len(self._entries) > MAX_FILTER_COUNT:
                del self._entries[next(iter(self._entries))]
        return entry.id_filter

    def _list_seqs(self, where: Mapping[str, str], snapshot: GallerySnapshot, after_seq: int) -> Ints:
        seqs = np.array(attributes.list_matching_seqs(self._database, where, after_seq), np.int64)
        return np.asarray(snapshot.state.find_rows(np.sort(seqs))["seq"])
