"""Scores a probe against stored templates, from the feature cache."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Bytes, Ints
from ..matching.adaptive_scorer import AdaptiveScorer, create_probe_scorer
from ..matching.cohort import SEARCH_RADIUS, CohortKeys, select_cohort
from ..matching.features import PackedFeatures, pack_features
from ..model.graph import VeinGraph
from ..model.template import Template
from .cache import IndexCache
from .snapshot import GallerySnapshot

# Templates that no longer exist are scored as this graph, which matches nothing.
EMPTY_GRAPH = VeinGraph.from_chords(np.empty((0, 2)), np.empty((0, 2), np.int32))


class PendingTemplates(NamedTuple):
    """Templates that await enrolment. Their seqs are consecutive, and higher than any stored one."""

    first_seq: int
    cohort_keys: CohortKeys
    read_features: Callable[[int], Bytes]  # by seq

    def has_seq(self, seq: int) -> bool:
        """Return whether `seq` is that of a pending template."""
        return 0 <= seq - self.first_seq < len(self.cohort_keys)


@dataclass(frozen=True)
class GalleryScorer:
    """Scores against the templates of `snapshot`, and against those that are about to be written."""

    snapshot: GallerySnapshot
    # Recomputes from Neo4j the features that fail their checksum, by seq.
    rebuild_features: Callable[[IndexCache, Sequence[int]], Mapping[int, Bytes]]
    pending: PendingTemplates | None = None
    # The last result of `load_cohort`. A decision usually needs it twice: for its scores and its threshold.
    _last_cohort: dict[tuple[int, frozenset[int]], PackedFeatures] = field(default_factory=dict, init=False)

    def create_probe_scorer(self, probe: Template, seqs: Sequence[int]) -> AdaptiveScorer:
        """Return a scorer for `probe` with the cohort of `seqs`. The first should share its sensor."""
        return create_probe_scorer(self.snapshot.scorer, probe, self.load_cohort(seqs))

    def estimate_pair_scale(
        self, probe_scorer: AdaptiveScorer, seqs: Sequence[int], score: float, threshold: float
    ) -> float:
        """Return `AdaptiveScorer.estimate_pair_scale` for the first of `seqs`, with the cohort of `seqs`."""
        reference = self.load_features(np.array(seqs[:1]))
        return probe_scorer.estimate_pair_scale(reference, self.load_cohort(seqs), score, threshold)

    def is_pending(self, seq: int) -> bool:
        """Return whether `seq` is that of a pending template."""
        return self.pending is not None and self.pending.has_seq(seq)

    def load_cohort(self, seqs: Sequence[int]) -> PackedFeatures:
        """Return the features of the cohort of the first of `seqs`, without the subjects of any of them."""
        if not seqs:
            return pack_features([])
        key = seqs[0], frozenset(seqs)
        if (cohort := self._last_cohort.get(key)) is None:
            cohort = self._read_cohort(seqs)
            self._last_cohort.clear()
            self._last_cohort[key] = cohort
        return cohort

    def _read_cohort(self, seqs: Sequence[int]) -> PackedFeatures:
        nearby_seqs, keys = self._list_nearby(seqs[0])
        if not len(positions := np.flatnonzero(nearby_seqs == seqs[0])):
            return pack_features([])
        own_keys = [self.snapshot.state.find_rows(np.array(seqs))["cohort_key"]]
        if pending := self.pending:
            own_keys.append(
                pending.cohort_keys[[seq - pending.first_seq for seq in seqs if pending.has_seq(seq)]]
            )
        subjects = np.unique(np.concatenate([part["subject"] for part in own_keys]))
        return self.load_features(nearby_seqs[select_cohort(keys, int(positions[0]), subjects)])

    def load_features(self, seqs: Ints) -> PackedFeatures:
        """Return the features of each of `seqs`."""
        rows = self.snapshot.state.find_rows(seqs)
        if not len(rows):
            return self._load_uncached(seqs.tolist(), [])
        cached, is_intact = self.snapshot.cache.read_features(rows)
        if len(rows) == len(seqs) and is_intact.all():
            return cached
        is_cached = np.isin(seqs, rows["seq"][is_intact])
        uncached = self._load_uncached(seqs[~is_cached].tolist(), rows["seq"][~is_intact].tolist())
        spans = np.empty((len(seqs), 2), np.int64)
        spans[is_cached] = cached.spans[is_intact]
        spans[~is_cached] = uncached.spans + len(cached.data)
        return PackedFeatures(np.concatenate([cached.data, uncached.data]), spans)

    def _list_nearby(self, seq: int) -> tuple[Ints, CohortKeys]:
        """Return the seqs and keys of the searchable and pending templates around `seq`."""
        state = self.snapshot.state
        position = int(np.searchsorted(state.seqs, seq))
        window = slice(max(position - SEARCH_RADIUS, 0), position + SEARCH_RADIUS)
        is_searchable = state.rows["size"][window] > 0
        seqs, keys = state.seqs[window][is_searchable], state.rows["cohort_key"][window][is_searchable]
        if self.pending is None:
            return seqs, keys
        start = max(seq - self.pending.first_seq - SEARCH_RADIUS, 0)
        pending_keys = self.pending.cohort_keys[start : start + 2 * SEARCH_RADIUS]
        pending_seqs = self.pending.first_seq + start + np.arange(len(pending_keys))
        return np.concatenate([seqs, pending_seqs]), np.concatenate([keys, pending_keys])

    def _load_uncached(self, seqs: list[int], corrupt_seqs: list[int]) -> PackedFeatures:
        features = dict(self.rebuild_features(self.snapshot.cache, corrupt_seqs)) if corrupt_seqs else {}
        for seq in set(seqs) - features.keys():
            if self.pending and self.pending.has_seq(seq):
                features[seq] = self.pending.read_features(seq)
            else:
                features[seq] = self.snapshot.scorer.encode_features(EMPTY_GRAPH)
        return pack_features([features[seq] for seq in seqs])
