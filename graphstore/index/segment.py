"""An immutable part of the vector index: its vectors, and an inverted file of their codes."""

import math
import mmap
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Bytes, Floats, Ints, Mask

# FAISS's overhead for a list equals the scan of about 300 vectors.
MEAN_LIST_SIZE = 600
TRAINING_ITERATION_COUNT = 8
MAX_TRAINING_VECTOR_COUNT = 8192
# The codes' codebooks have two dimensions, so they need fewer samples than those of the lists.
TRAINING_VECTORS_PER_CODE = 64
ENCODING_BATCH_SIZE = 16_384
# Each of `REFERENCE_VARIANT_COUNT` variants scans `SCAN_SCALE * size ** SCAN_EXPONENT` vectors: all of
# 18,000, 60% of 100,000 and 30% of a million. These are fitted to the recall on real palms.
SCAN_SCALE, SCAN_EXPONENT = 19, 0.7
REFERENCE_VARIANT_COUNT = 11
MIN_SCANNED_VECTORS_PER_CANDIDATE = 16
# A reduced `scan_factor` scans at least this many vectors, since a small segment has few lists.
MIN_REDUCED_SCAN_SIZE = 6000
# The more codes there are, the more of them outrank a mate's through quantisation error alone.
VECTORS_PER_EXTRA_SHORTLIST = 250_000
# A filter that leaves at most this many vectors is searched exactly.
MAX_EXACT_FILTER_SIZE = 1024

ID_DTYPE, VECTOR_DTYPE = np.dtype("<i8"), np.dtype("<f2")


@dataclass(frozen=True, eq=False)
class Segment:
    """A set of vectors, with quantisers that were trained on that set alone."""

    ids: Ints  # (n,)
    vectors: NDArray[np.float16]  # (n, d)
    serialised_index: Bytes  # in FAISS's format; its ids are row indices
    is_mapped: bool = False  # whether the arrays are views of a file

    @classmethod
    def build(cls, ids: Ints, vectors: NDArray[np.float16]) -> Segment:
        """Train on the (n, d) `vectors` and index them. n must be at least 16, and d even."""
        size, dimension = vectors.shape
        # A product of two small codebooks is far cheaper to train and to search than one large codebook.
        bit_count = max(round(math.log2(size / MEAN_LIST_SIZE) / 2), 1)
        index = faiss.index_factory(dimension, f"IMI2x{bit_count},PQ{dimension // 2}x4fs")
        for product_quantiser in index.pq, faiss.downcast_index(index.quantizer).pq:
            product_quantiser.cp.niter = TRAINING_ITERATION_COUNT
            product_quantiser.cp.min_points_per_centroid = 1
            product_quantiser.cp.max_points_per_centroid = MAX_TRAINING_VECTOR_COUNT
        index.pq.cp.max_points_per_centroid = TRAINING_VECTORS_PER_CODE
        index.train(_interleave_coefficients(vectors[:: math.ceil(size / MAX_TRAINING_VECTOR_COUNT)]))
        for start in range(0, size, ENCODING_BATCH_SIZE):
            index.add(_interleave_coefficients(vectors[start : start + ENCODING_BATCH_SIZE]))
        return cls(ids, vectors, faiss.serialize_index(index))

    @classmethod
    def from_mapping(cls, mapping: mmap.mmap, size: int, dimension: int) -> Segment:
        """Return a view of a file that holds the `parts` of a segment. Raises ValueError if truncated."""
        ids = np.frombuffer(mapping, ID_DTYPE, size)
        vectors = np.frombuffer(mapping, VECTOR_DTYPE, size * dimension, ids.nbytes).reshape(size, dimension)
        serialised_index = np.frombuffer(mapping, np.uint8, offset=ids.nbytes + vectors.nbytes)
        return cls(ids, vectors, serialised_index, is_mapped=True)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def parts(self) -> tuple[memoryview, ...]:
        """The content of the segment's file."""
        return self.ids.data, self.vectors.data, self.serialised_index.data

    @cached_property
    def name(self) -> str:
        """The first id, the size and the CRC-32 of `parts`."""
        crc = 0
        for part in self.parts:
            crc = zlib.crc32(part, crc)
        return f"{self.ids[0]}-{len(self)}-{crc:08x}"

    def find_candidates(
        self, variants: Floats, count: int, is_allowed: Mask | None, scan_factor: float = 1.0
    ) -> Ints:
        """Return the row indices of candidates for the `count` vectors nearest to the (k, d) `variants`.

        `is_allowed` has one element per row. None allows every row. `scan_factor` scales the scan.
        """
        count *= 1 + len(self) // VECTORS_PER_EXTRA_SHORTLIST
        parameters, allowed_count = faiss.SearchParametersIVF(), len(self)
        if is_allowed is not None:
            allowed_count = int(is_allowed.sum())
            if allowed_count <= max(count, MAX_EXACT_FILTER_SIZE):
                return np.flatnonzero(is_allowed)
            selector = faiss.IDSelectorBitmap(np.packbits(is_allowed, bitorder="little"))
            parameters.sel = selector
        elif allowed_count <= count:
            return np.arange(allowed_count)
        scanned_fraction = _compute_scanned_fraction(allowed_count, len(variants), count, scan_factor)
        parameters.nprobe = math.ceil(scanned_fraction * self._index.nlist)
        distances, rows = self._index.search(_interleave_coefficients(variants), count, params=parameters)
        # One variant alone has `count` results within this bound, so no farther result can rank.
        is_near = (distances <= distances[:, -1].min()) & (rows >= 0)
        ranked_rows = rows[is_near][np.argsort(distances[is_near], kind="stable")]
        _, first_occurrences = np.unique(ranked_rows, return_index=True)
        return np.asarray(ranked_rows[np.sort(first_occurrences)[:count]])

    @cached_property
    def _index(self) -> Any:
        """It reads its codes from `serialised_index`, without a copy."""
        data = self.serialised_index
        return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data)))


def _compute_scanned_fraction(
    size: int, variant_count: int, candidate_count: int, scan_factor: float
) -> float:
    """With more variants, one of them lies nearer to a mate, so each needs fewer lists."""
    variant_factor = math.sqrt(REFERENCE_VARIANT_COUNT / variant_count)
    scanned_count = SCAN_SCALE * math.pow(size, SCAN_EXPONENT) * variant_factor
    scanned_count = max(scanned_count * scan_factor, min(scanned_count, MIN_REDUCED_SCAN_SIZE))
    return min(max(scanned_count, MIN_SCANNED_VECTORS_PER_CANDIDATE * candidate_count) / size, 1)


def _interleave_coefficients(vectors: NDArray[Any]) -> Floats:
    """Put the even coefficients before the odd ones, so that both codebooks get half of the variance."""
    return np.concatenate([vectors[:, ::2], vectors[:, 1::2]], axis=1, dtype=np.float32)
