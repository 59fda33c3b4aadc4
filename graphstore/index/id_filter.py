"""A set of ids that restricts a search of the vector index."""

from weakref import WeakKeyDictionary

import numpy as np

from .._utils.arrays import Ints, Mask
from .segment import Segment


class IdFilter:
    """The allowed `ids`. Each segment's mask is computed once, so reuse a filter for many searches."""

    def __init__(self, ids: Ints) -> None:
        self.ids: Ints = np.unique(ids)
        self._masks: WeakKeyDictionary[Segment, Mask] = WeakKeyDictionary()

    def with_newer_ids(self, ids: Ints) -> IdFilter:
        """Return a filter that also allows `ids`, none of which is in a segment that has been searched."""
        extended = IdFilter(ids)
        extended.ids, extended._masks = np.concatenate([self.ids, extended.ids]), self._masks.copy()
        return extended

    def contains(self, ids: Ints) -> Mask:
        """Return which of `ids` are allowed."""
        return np.searchsorted(self.ids, ids, "right") > np.searchsorted(self.ids, ids)

    def get_mask(self, segment: Segment) -> Mask:
        """Return which rows of `segment` are allowed."""
        if (mask := self._masks.get(segment)) is None:
            mask = self._masks[segment] = self.contains(segment.ids)
        return mask
