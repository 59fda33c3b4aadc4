"""The index of EigenPalm vectors, searched by L2 distance."""

from dataclasses import dataclass

import faiss
import numpy as np

from .._utils.arrays import Floats, Ints
from .append_only_array import AppendOnlyArray
from .id_filter import IdFilter
from .segment import ID_DTYPE, VECTOR_DTYPE, Segment

# Up to this size there is no segment, and the search is exact.
MAX_EXACT_SIZE = 4096
# In a larger index, a tail that exceeds this size becomes a segment.
MAX_TAIL_SIZE = 1024
# A new segment absorbs its predecessor unless that is this many times as large, so segments stay few.
MIN_SEGMENT_SIZE_RATIO = 4
# This bounds the time and the memory of one merge.
MAX_MERGED_SIZE = 2**20


@dataclass(frozen=True)
class VectorIndex:
    """Segments, and a tail of the newest vectors. It is immutable, so searches need no lock."""

    segments: tuple[Segment, ...]
    tail_ids: AppendOnlyArray  # (n,)
    tail_vectors: AppendOnlyArray  # (n, d)

    @classmethod
    def create(cls, segments: tuple[Segment, ...], tail_ids: Ints, tail_vectors: Floats) -> VectorIndex:
        """Return the index that consists of these parts."""
        return cls(segments, AppendOnlyArray(tail_ids), AppendOnlyArray(tail_vectors))

    @classmethod
    def create_empty(cls, dimension: int) -> VectorIndex:
        """Return an empty index for vectors of the even length `dimension`."""
        return cls.create((), np.empty(0, ID_DTYPE), np.empty((0, dimension), np.float32))

    def __len__(self) -> int:
        return sum(map(len, self.segments)) + len(self.tail_ids.values)

    @property
    def dimension(self) -> int:
        """d, the length of a vector."""
        return int(self.tail_vectors.values.shape[1])

    @property
    def ids(self) -> Ints:
        """The id of each vector."""
        return np.concatenate([*(segment.ids for segment in self.segments), self.tail_ids.values])

    def with_vectors(self, ids: Ints, vectors: Floats) -> VectorIndex:
        """Return an index that also holds the (n, d) `vectors`, and shares its storage with this one."""
        index = VectorIndex(self.segments, self.tail_ids.with_rows(ids), self.tail_vectors.with_rows(vectors))
        if len(index) > MAX_EXACT_SIZE and len(index.tail_ids.values) > MAX_TAIL_SIZE:
            return index._seal_tail()
        return index

    def without_ids(self, ids: Ints) -> VectorIndex:
        """Return an index that does not depend on the vectors with these `ids`.

        Each segment that held one is built again, since its quantisers were trained on it.
        """
        _disable_openmp()
        is_kept = ~np.isin(self.tail_ids.values, ids)
        tail_ids, tail_vectors = [self.tail_ids.values[is_kept]], [self.tail_vectors.values[is_kept]]
        segments = []
        for segment in self.segments:
            is_kept = ~np.isin(segment.ids, ids)
            if is_kept.all():
                segments.append(segment)
            elif is_kept.sum() > MAX_TAIL_SIZE:
                segments.append(Segment.build(segment.ids[is_kept], segment.vectors[is_kept]))
            else:
                tail_ids.append(segment.ids[is_kept])
                tail_vectors.append(segment.vectors[is_kept].astype(np.float32))
        return VectorIndex.create(tuple(segments), np.concatenate(tail_ids), np.concatenate(tail_vectors))

    def find_nearest(
        self, variants: Floats, count: int, id_filter: IdFilter | None = None, scan_factor: float = 1.0
    ) -> Ints:
        """Return the ids of the `count` vectors nearest to any of the (k, d) `variants`, nearest first.

        With `id_filter`, only its vectors are searched. The result is approximate if there are segments.
        `scan_factor` multiplies the usual number of their vectors that is scanned.
        """
        _disable_openmp()
        ids, vectors = self.tail_ids.values, self.tail_vectors.values
        if id_filter is not None:
            is_allowed = id_filter.contains(ids)
            ids, vectors = ids[is_allowed], vectors[is_allowed]
        candidate_ids, distances = [ids], [_compute_min_distances(variants, vectors)]
        for segment in self.segments:
            row_mask = None if id_filter is None else id_filter.get_mask(segment)
            rows = segment.find_candidates(variants, count, row_mask, scan_factor)
            candidate_ids.append(segment.ids[rows])
            # The quantised distances of different segments are not comparable.
            distances.append(_compute_min_distances(variants, segment.vectors[rows].astype(np.float32)))
        order = np.argsort(np.concatenate(distances), kind="stable")
        return np.asarray(np.concatenate(candidate_ids)[order[:count]])

    def _seal_tail(self) -> VectorIndex:
        _disable_openmp()
        segments = list(self.segments)
        ids, vectors = [self.tail_ids.values], [self.tail_vectors.values]
        size = len(self.tail_ids.values)
        while segments and len(segments[-1]) < min(MIN_SEGMENT_SIZE_RATIO * size, MAX_MERGED_SIZE - size):
            absorbed = segments.pop()
            ids.insert(0, absorbed.ids)
            vectors.insert(0, absorbed.vectors)
            size += len(absorbed)
        segments.append(Segment.build(np.concatenate(ids), np.concatenate(vectors, dtype=VECTOR_DTYPE)))
        empty = VectorIndex.create_empty(self.dimension)
        return VectorIndex(tuple(segments), empty.tail_ids, empty.tail_vectors)


def describe_index_type(size: int) -> str:
    """Return the name of the index type that holds `size` vectors."""
    return "Flat" if size <= MAX_EXACT_SIZE else "IVF PQ fast scan"


def _compute_min_distances(variants: Floats, vectors: Floats) -> Floats:
    """Return the squared distance from each of `vectors` to the nearest of `variants`."""
    return np.asarray(faiss.pairwise_distances(variants, vectors).min(axis=0))


def _disable_openmp() -> None:
    """Callers run one probe per core, so OpenMP's idle threads would only busy-wait."""
    faiss.omp_set_num_threads(1)
