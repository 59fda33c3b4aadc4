"""The index's contents: a row per template, and the vector index."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Ints, Mask
from ..matching.cohort import COHORT_KEY_DTYPE, has_kind, hash_subject
from ..model.types import ImageKind
from .append_only_array import AppendOnlyArray
from .vector_index import VectorIndex

# `start`, `size` and `crc` locate the template's features in the feature file. A template that is damaged or
# has no subject has no features, so its size is 0, and it is not searched. `cohort_key` hashes the label
# that the template had when it was indexed. After a relabelling, a cohort may thus include a mate.
ROW_DTYPE = np.dtype(
    [
        ("seq", "<i8"),
        ("nonce", "<i8"),
        ("start", "<i8"),
        ("size", "<u4"),
        ("crc", "<u4"),
        ("cohort_key", COHORT_KEY_DTYPE),
    ]
)
Rows = NDArray[Any]


@dataclass(frozen=True, eq=False)
class IndexState:
    """What the index file holds. It is immutable."""

    cache_key: str  # identifies the store, the extractor and the feature format
    basis_digest: str  # of the basis that projected the vectors
    vectors: VectorIndex  # may include those of deleted templates
    kind_counts: Counter[ImageKind]  # of the searchable templates
    _rows: AppendOnlyArray
    _seqs: AppendOnlyArray

    @classmethod
    def create(cls, cache_key: str, basis_digest: str, rows: Rows, vectors: VectorIndex) -> IndexState:
        """Return the state with these `rows`, which must be ascending by seq."""
        seqs = np.ascontiguousarray(rows["seq"])
        return cls(
            cache_key, basis_digest, vectors, _count_kinds(rows), AppendOnlyArray(rows), AppendOnlyArray(seqs)
        )

    @classmethod
    def create_empty(cls, cache_key: str, basis_digest: str, dimension: int) -> IndexState:
        """Return a state with no templates."""
        return cls.create(
            cache_key, basis_digest, np.empty(0, ROW_DTYPE), VectorIndex.create_empty(dimension)
        )

    @property
    def rows(self) -> Rows:
        """One row per template, ascending by seq."""
        return self._rows.values

    @property
    def seqs(self) -> Ints:
        """The rows' seqs, contiguous for binary search."""
        return self._seqs.values

    @property
    def searchable_seqs(self) -> Ints:
        """The seqs of the templates that have features."""
        return self.seqs[self.rows["size"] > 0]

    @property
    def last_seq(self) -> int:
        """The highest seq, or 0 if there are no rows."""
        return int(self.rows["seq"][-1]) if len(self.rows) else 0

    @property
    def newest_nonce(self) -> int | None:
        """The nonce of the row with the highest seq."""
        return int(self.rows["nonce"][-1]) if len(self.rows) else None

    @property
    def stale_vector_count(self) -> int:
        """The approximate number of vectors whose templates have been deleted."""
        return max(len(self.vectors) - len(self.rows), 0)

    def find_rows(self, seqs: Ints) -> Rows:
        """Return the rows of those `seqs` that are searchable, in the order given."""
        if not len(self.rows):
            return self.rows
        rows = self.rows[np.minimum(np.searchsorted(self.seqs, seqs), len(self.rows) - 1)]
        return np.asarray(rows[(rows["seq"] == seqs) & (rows["size"] > 0)])

    def with_rows(self, new_rows: Sequence[Rows], vectors: VectorIndex) -> IndexState:
        """Return a state with `new_rows` added and the vector index replaced."""
        added = np.concatenate([self.rows[:0], *new_rows])
        added = added[np.argsort(added["seq"])]
        rows = self._rows.with_rows(added)
        if len(added) and added["seq"][0] < self.last_seq:
            sorted_rows = rows.values[np.argsort(rows.values["seq"])]
            return IndexState.create(self.cache_key, self.basis_digest, sorted_rows, vectors)
        kind_counts, seqs = self.kind_counts + _count_kinds(added), self._seqs.with_rows(added["seq"])
        return replace(self, vectors=vectors, kind_counts=kind_counts, _rows=rows, _seqs=seqs)

    def select_rows(self, is_kept: Mask) -> IndexState:
        """Return a state with only the rows where `is_kept` is true. The others' vectors become stale."""
        return IndexState.create(self.cache_key, self.basis_digest, self.rows[is_kept], self.vectors)

    def without_stale_vectors(self) -> IndexState:
        """Return a state whose vector index does not depend on any template that has no row."""
        return replace(self, vectors=self.vectors.without_ids(np.setdiff1d(self.vectors.ids, self.seqs)))

    def with_subjects(self, subjects: Mapping[int, str]) -> IndexState:
        """Return a copy whose cohort keys hash these `subjects`, which are given by seq."""
        rows = self.rows.copy()
        hashes = rows["cohort_key"]["subject"]
        hashes[:] = [
            hash_subject(subjects[seq]) if seq in subjects else old_hash
            for seq, old_hash in zip(self.seqs.tolist(), hashes.tolist(), strict=True)
        ]
        return replace(self, _rows=AppendOnlyArray(rows))

    def with_updated_rows(self, updated_rows: Rows) -> IndexState:
        """Return a copy in which `updated_rows` replace the rows with the same seqs."""
        updated_rows = updated_rows[np.isin(updated_rows["seq"], self.seqs)]
        rows = self.rows.copy()
        rows[np.searchsorted(self.seqs, updated_rows["seq"])] = updated_rows
        return replace(self, kind_counts=_count_kinds(rows), _rows=AppendOnlyArray(rows))


def _count_kinds(rows: Rows) -> Counter[ImageKind]:
    keys = rows["cohort_key"][rows["size"] > 0]
    return +Counter({kind: int(has_kind(keys, kind).sum()) for kind in get_args(ImageKind)})
