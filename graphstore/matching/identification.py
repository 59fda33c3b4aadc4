"""The 1:N search procedure. A store and `evaluate` both run it, each over its own `SearchSpace`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._utils.arrays import Floats, Ints
from ..model.types import Decision
from ..settings import DEFAULT_SETTINGS
from .decision import DEFAULT_FPIR, ScoredPalm, compute_threshold, decide_identification, find_runner_up

SHORTLIST_SIZE = DEFAULT_SETTINGS.shortlist_size
SHORTLISTED_TEMPLATES_PER_PALM = 10
SHORTLIST_GROWTH_FACTOR = 4
MAX_PALMS_PER_SUBJECT = 3  # left, right and unknown
# The wide search is spent on the nearest vectors at any pose, and on the first search's best scores.
WIDE_NEAREST_COUNT, WIDE_BEST_COUNT = 28, 8
# The wide search of this many templates takes as long as choosing and searching those.
MAX_UNSELECTED_COUNT = 80


class SearchSpace[Palm: ScoredPalm](Protocol):
    """A gallery as one probe sees it. Templates are named by integer keys."""

    @property
    def template_count(self) -> int:
        """The size of the gallery."""

    def list_keys(self) -> Ints:
        """Return the key of every searchable template."""

    def find_nearest(self, count: int, wide: bool) -> Ints:
        """Return the keys of the `count` nearest EigenPalm vectors, in order. `wide` searches more poses."""

    def score_templates(self, keys: Ints) -> Floats:
        """Return the probe's score against each template."""

    def score_widely(self, keys: Ints) -> Floats:
        """Return the score of the wide search against each template. See `AdaptiveScorer`."""

    def resolve_palms(self, keys: Ints, scores: Floats, palm_count: int, threshold: float) -> list[Palm]:
        """Return the first `palm_count` distinct palms of the ranked `keys`, best first.

        A score under `threshold` cannot change the decision.
        """

    def adapt_threshold(self, threshold: float, candidate: Palm) -> float:
        """Return `threshold` adapted to the probe and `candidate`, a result of `resolve_palms`."""


@dataclass(frozen=True)
class Identification[Palm: ScoredPalm]:
    """The result of a search."""

    decision: Decision
    threshold: float
    candidates: list[Palm]  # best first


def identify_probe[Palm: ScoredPalm](
    space: SearchSpace[Palm],
    top: int,
    fpir: float = DEFAULT_FPIR,
    exhaustive: bool = False,
    shortlist_size: int = SHORTLIST_SIZE,
) -> Identification[Palm]:
    """Rank the best `top` palms of `space`, and decide at the false-positive identification rate `fpir`."""
    threshold = compute_threshold(fpir, space.template_count)
    search = _Search(space, exhaustive, shortlist_size, threshold)
    result = search.decide(top)
    if result.decision == "no_match" and result.candidates and not search.is_wide:
        # The best score reached the base threshold, but not the adapted one.
        search.is_wide = True
        result = search.decide(top)
    return result


def select_wide_candidates(keys: Ints, scores: Floats, find_nearest: Callable[[int], Ints]) -> Ints:
    """Return the keys that get the wide search, given the first search's `scores` of `keys`.

    `find_nearest` returns a number of keys by the wide vector search. Few `keys` are all returned without it.
    """
    if len(keys) <= MAX_UNSELECTED_COUNT:
        return keys
    return np.union1d(find_nearest(WIDE_NEAREST_COUNT), keys[np.argsort(-scores)[:WIDE_BEST_COUNT]])


class _Search[Palm: ScoredPalm]:
    """One probe's scores so far. It widens once no template reaches `threshold`."""

    def __init__(
        self, space: SearchSpace[Palm], exhaustive: bool, shortlist_size: int, threshold: float
    ) -> None:
        self.is_wide = False
        self._has_wide_scores = False
        self._space = space
        self._shortlist_size = shortlist_size
        self._threshold = threshold
        self._keys: Ints = np.empty(0, np.int64)
        self._scores: Floats = np.empty(0)
        self._is_complete = exhaustive
        if exhaustive:
            self._score_new(space.list_keys())

    def decide(self, top: int) -> Identification[Palm]:
        threshold = self._threshold
        candidates = self._rank_palms(max(top, 2))
        if len(candidates) >= 2 and candidates[-1].score >= threshold and find_runner_up(candidates) is None:
            # Every candidate may be the same palm, so a different one that also passes could be next.
            candidates = self._rank_palms(max(top, MAX_PALMS_PER_SUBJECT + 1))
        if candidates:
            threshold = self._space.adapt_threshold(threshold, candidates[0])
        return Identification(decide_identification(candidates, threshold), threshold, candidates[:top])

    def _rank_palms(self, palm_count: int) -> list[Palm]:
        """Enlarge the shortlist until it holds `palm_count` palms or the whole gallery."""
        size = max(self._shortlist_size, SHORTLISTED_TEMPLATES_PER_PALM * palm_count)
        while True:
            if not self._is_complete:
                self._score_new(self._space.find_nearest(size, wide=False))
            self.is_wide |= not (self._scores >= self._threshold).any()
            if self.is_wide and not self._has_wide_scores:
                self._widen(size)
            order = np.lexsort((self._keys, -self._scores))[:size]
            palms = self._space.resolve_palms(
                self._keys[order], self._scores[order], palm_count, self._threshold
            )
            if len(palms) == palm_count or size >= self._space.template_count:
                return palms
            size *= SHORTLIST_GROWTH_FACTOR

    def _widen(self, size: int) -> None:
        nearest_keys = self._keys
        if self._space.template_count > min(size, MAX_UNSELECTED_COUNT):
            nearest_keys = self._space.find_nearest(size, wide=True)
            self._score_new(nearest_keys)
        selected_keys = select_wide_candidates(self._keys, self._scores, lambda count: nearest_keys[:count])
        is_selected = np.isin(self._keys, selected_keys)
        wide_scores = self._space.score_widely(self._keys[is_selected])
        self._scores[is_selected] = np.maximum(self._scores[is_selected], wide_scores)
        self._has_wide_scores = True

    def _score_new(self, keys: Ints) -> None:
        new_keys = keys[~np.isin(keys, self._keys)] if len(self._keys) else keys
        if len(new_keys):
            self._keys = np.concatenate([self._keys, new_keys])
            self._scores = np.concatenate([self._scores, self._space.score_templates(new_keys)])
