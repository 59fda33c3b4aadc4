"""Compares the cache files on disk with the templates in Neo4j."""

from collections.abc import Sequence

import numpy as np

from ..matching.scorer import Scorer
from ..model.template import StoredTemplate
from .cache import CorruptIndexError, IndexCache


class CacheVerifier:
    """Finds the first `problem` of a cache. One that is missing or merely stale has none."""

    def __init__(self, cache: IndexCache, cache_key: str, scorer: Scorer) -> None:
        self.problem: str | None = None
        self._cache = cache
        self._scorer = scorer
        try:
            self._state = cache.load_state()
        except CorruptIndexError:
            self._state, self.problem = None, "index file that is damaged"
        if self._state and self._state.cache_key != cache_key:
            self.problem = "index file of another store or release"

    def verify_templates(self, page: Sequence[StoredTemplate]) -> None:
        """Check the cached rows and features of the templates in `page`."""
        if self.problem or self._state is None:
            return
        indexed = [stored for stored in page if stored.seq <= self._state.last_seq]
        rows = self._state.find_rows(np.array([stored.seq for stored in indexed], np.int64))
        (data, spans), _ = self._cache.read_features(rows)
        if rows["nonce"].tolist() != [stored.nonce for stored in indexed] or not all(
            np.array_equal(data[start:stop], self._scorer.encode_features(stored.template.graph))
            for stored, (start, stop) in zip(indexed, spans, strict=True)
        ):
            self.problem = "index that disagrees with the graphs"
