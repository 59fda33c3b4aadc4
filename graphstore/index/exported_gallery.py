"""Picklable copies of a gallery, which Dask workers hold in memory and never write to a file.

A copy has the very same segments, so its approximate searches give the client's results.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Bytes, Mask
from ..matching.features import PackedFeatures, pack_features
from ..profiles import Profile
from ..storage.connection import Database
from .cache import IndexCache
from .gallery_scorer import GalleryScorer
from .segment import Segment
from .snapshot import GallerySnapshot
from .state import IndexState, Rows
from .synchronizer import IndexSynchronizer
from .vector_index import VectorIndex


@dataclass(frozen=True, eq=False)
class _MemoryCache(IndexCache):
    """Holds the content of the feature file, whose checksums the client has verified."""

    data: Bytes = field(kw_only=True, repr=False)

    def read_features(self, rows: Rows) -> tuple[PackedFeatures, Mask]:
        features = [self.data[start : start + size] for start, size in rows[["start", "size"]].tolist()]
        return pack_features(features), np.ones(len(rows), np.bool_)


@dataclass(frozen=True)
class _PendingFeatures:
    first_seq: int
    features: PackedFeatures

    def read_features(self, seq: int) -> Bytes:
        start, stop = self.features.spans[seq - self.first_seq]
        return self.features.data[start:stop]


class FixedSynchronizer(IndexSynchronizer):
    """Always gives one exported snapshot. It is picklable if `database` is."""

    def __init__(self, database: Database, profile: Profile, snapshot: GallerySnapshot) -> None:
        super().__init__(database, profile)
        self._fixed_snapshot = snapshot

    def __reduce__(self) -> tuple[Any, ...]:
        return FixedSynchronizer, (self._database, self._profile, self._fixed_snapshot)

    def get_snapshot(self) -> GallerySnapshot:
        """Return the snapshot, without a query."""
        return self._fixed_snapshot


def export_gallery(gallery: GalleryScorer) -> GalleryScorer:
    """Return a copy of `gallery`, with its pending templates, that reads no file and no database."""
    state = gallery.snapshot.state
    features = gallery.load_features(state.searchable_seqs)
    rows, (starts, stops) = state.rows.copy(), features.spans.T
    is_searchable = rows["size"] > 0
    rows["start"][is_searchable], rows["size"][is_searchable] = starts, stops - starts
    snapshot = replace(
        gallery.snapshot,
        state=IndexState.create(state.cache_key, state.basis_digest, rows, export_vectors(state.vectors)),
        cache=_MemoryCache(Path(os.devnull), data=features.data),
    )
    if pending := gallery.pending:
        seqs = range(pending.first_seq, pending.first_seq + len(pending.cohort_keys))
        table = _PendingFeatures(pending.first_seq, pack_features(list(map(pending.read_features, seqs))))
        pending = pending._replace(read_features=table.read_features)
    return GalleryScorer(snapshot, _rebuild_no_features, pending)


def export_vectors(vectors: VectorIndex) -> VectorIndex:
    """Return `vectors` without its FAISS objects and its spare capacity, which a pickle would include."""
    segments = tuple(Segment(part.ids, part.vectors, part.serialised_index) for part in vectors.segments)
    return VectorIndex.create(segments, vectors.tail_ids.values, vectors.tail_vectors.values)


def _rebuild_no_features(cache: IndexCache, seqs: Sequence[int]) -> dict[int, Bytes]:
    return {}
