"""The store's search procedure, run over precomputed score matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..matching.identification import Identification, identify_probe
from ..model.types import Decision, Hand
from .cohorts import ImpostorScales
from .samples import Samples
from .shortlist import GalleryVectors, select_shortlist


@dataclass(frozen=True, slots=True)
class PalmCandidate:
    """A gallery palm, with the score of its best template."""

    subject: str
    hand: Hand
    score: float
    key: int  # of that template


class MatrixSearchSpace:
    """The `SearchSpace` of one probe. A template's key is its index in `gallery`.

    Args:
        gallery: The enrolled images.
        scores: The probe's (gallery,) scores: -inf for rejected images.
        similarities: The (gallery,) vector similarities of the narrow pose search.
        compute_wide_similarities: Returns those of the wide pose search, which few probes need.
        adapt_threshold: Returns a threshold adapted to the template with a key. If None, none adapts.

    Attributes:
        is_scored: The (gallery,) mask of the templates that the search has scored.
    """

    def __init__(
        self,
        gallery: Samples,
        scores: Floats,
        similarities: Floats,
        compute_wide_similarities: Callable[[], Floats],
        adapt_threshold: Callable[[int, float], float] | None = None,
    ) -> None:
        self._gallery = gallery
        self._scores = scores
        self._similarities = similarities
        self._compute_wide_similarities = compute_wide_similarities
        self._adapt_threshold = adapt_threshold
        self._keys = np.flatnonzero(np.isfinite(scores))
        self.is_scored: Mask = np.zeros(len(gallery), bool)

    @property
    def template_count(self) -> int:
        """The size of the gallery, without rejected images."""
        return len(self._keys)

    def list_keys(self) -> Ints:
        """Return the key of every template."""
        return self._keys

    def find_nearest(self, count: int, wide: bool) -> Ints:
        """Return the keys of the `count` nearest EigenPalm vectors. `wide` searches more poses."""
        similarities = self._compute_wide_similarities() if wide else self._similarities
        keys = np.flatnonzero(select_shortlist(similarities, count))
        return keys[np.argsort(-similarities[keys], kind="stable")]

    def score_templates(self, keys: Ints) -> Floats:
        """Return the probe's score against each template, and record `keys` in `is_scored`."""
        self.is_scored[keys] = True
        return self._scores[keys]

    def score_widely(self, keys: Ints) -> Floats:
        """Return the same scores as `score_templates`, since the matrix includes the extra tries."""
        return self._scores[keys]

    def resolve_palms(
        self, keys: Ints, scores: Floats, palm_count: int, threshold: float
    ) -> list[PalmCandidate]:
        """Return the first `palm_count` distinct palms of the ranked `keys`, best first."""
        candidates: dict[tuple[str, Hand], PalmCandidate] = {}
        for key, score in zip(keys, scores, strict=True):
            label = self._gallery.labels[key]
            palm = (label.subject, label.hand)
            if palm not in candidates:
                candidates[palm] = PalmCandidate(label.subject, label.hand, float(score), int(key))
            if len(candidates) == palm_count:
                break
        return list(candidates.values())

    def adapt_threshold(self, threshold: float, candidate: PalmCandidate) -> float:
        """Return `threshold` adapted to the probe and `candidate`."""
        return self._adapt_threshold(candidate.key, threshold) if self._adapt_threshold else threshold


@dataclass(frozen=True, eq=False)
class SearchResults:
    """The results of searching one gallery with each probe."""

    identifications: list[Identification[PalmCandidate] | None]  # None for a rejected probe
    scores: Floats  # (probes, gallery): -inf for the templates that a search did not score

    def has_decision(self, *decisions: Decision) -> Mask:
        """Return a (probes,) mask of the searches that ended in one of `decisions`."""
        return np.array([bool(result and result.decision in decisions) for result in self.identifications])


def search_gallery(
    probes: Samples,
    gallery: Samples,
    vectors: GalleryVectors,
    scores: Floats,
    similarities: Floats,
    scales: ImpostorScales | None,
) -> SearchResults:
    """Run `identify_probe` at the default FPIR for each probe that has a template.

    `scores` and the narrow search's `similarities` have the shape (probes, gallery).
    """
    identifications: list[Identification[PalmCandidate] | None] = [None] * len(probes)
    is_scored = np.zeros(scores.shape, bool)
    for row, probe in probes.index_templates().items():
        compute_wide_similarities = partial(vectors.compute_wide_similarities, probe)
        adapt_threshold = partial(scales.adapt_threshold, row) if scales else None
        space = MatrixSearchSpace(
            gallery, scores[row], similarities[row], compute_wide_similarities, adapt_threshold
        )
        # A larger `top` enlarges the shortlist, so ranks are computed from the scored templates instead.
        identifications[row] = identify_probe(space, top=1)
        is_scored[row] = space.is_scored
    return SearchResults(identifications, np.where(is_scored, scores, -np.inf))
