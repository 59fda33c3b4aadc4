"""Scores and thresholds for one probe, adapted to the gallery. Every decision on a gallery uses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Bytes, Floats
from ..model.graph import VeinGraph
from ..model.placement import WHOLE_IMAGE
from ..model.template import Template
from .cohort import MIN_COHORT_SIZE, combine_scales, estimate_scale, normalise_scores, scale_threshold
from .features import PackedFeatures, pack_features
from .mcs import Mcs, compute_mcs
from .path_points import decode_placement, set_placement, transform_points
from .paths import PathProbe, prepare_probe, register_at_pose
from .pose_search import Pose, propose_poses
from .scorer import Scorer
from .sensor_pattern import MarkedProbe, learn_pattern

# The whole cohort is scored only if samples of both sizes give more than `MAX_TYPICAL_SCALE`, or if
# `MAX_SCREENED_SCALE` would change the decision.
SCREENING_SIZES = (8, 20)
MAX_TYPICAL_SCALE = 1.12
MAX_SCREENED_SCALE = 1.6
# No known sensor gives unrelated palms this score, so a pair that reaches it is not searched again.
CLEAR_MATE_SCORE = 100.0
# Extra tries are subtracted from their scores, so that a threshold keeps its rate. Impostors pass the wide
# search about 8 times as often as the first one. Each kind of extra try may add a quarter to the rate.
EXTRA_TRY_WEIGHT = 4
WIDE_SEARCH_PENALTY = 10 * math.log10(8 * EXTRA_TRY_WEIGHT)


class _Attempt(NamedTuple):
    score: float
    graph: VeinGraph  # of one of the probe's regions
    pose: Pose | None  # None for the first search


@dataclass(frozen=True)
class AdaptiveScorer:
    """Scores one probe, discounting any sensor pattern that it shares with the palms of `cohort`.

    Unless `scorer.is_adaptive`, the scores and thresholds are those of `scorer` alone.
    """

    scorer: Scorer
    probe: VeinGraph
    cohort: PackedFeatures = field(default_factory=lambda: pack_features([]))
    alternatives: Sequence[VeinGraph] = ()  # of the image's other plausible regions

    def score_references(self, references: PackedFeatures) -> Floats:
        """Return the score, -10 log10(FMR), of the first search against each reference, in any region."""
        scores = [region._score_region(references) - penalty for region, penalty in self._list_regions()]
        return np.asarray(np.max(scores, axis=0))

    def score_widely(self, references: PackedFeatures) -> Floats:
        """Return the score of the wide search, which takes about 20 times as long as the first.

        A pair's score is the higher of this and `score_references`.
        """
        scores = [
            max((attempt.score for attempt in self._search_poses(features)), default=0)
            for features in references.unpack()
        ]
        return np.array(scores, float).clip(0)

    def score_claim(self, references: PackedFeatures, min_score: float = CLEAR_MATE_SCORE) -> Floats:
        """Return the score against each reference, with the wide search unless one reaches `min_score`."""
        scores = self.score_references(references)
        return scores if (scores >= min_score).any() else np.maximum(scores, self.score_widely(references))

    def compute_mcs(self, reference: VeinGraph) -> Mcs:
        """Return the maximum common subgraph of the region and the pose that give the pair its score."""
        features = self.scorer.pack_references([reference])
        attempts = [
            _Attempt(float(region._score_region(features)[0]) - penalty, region.probe, None)
            for region, penalty in self._list_regions()
        ]
        if max(attempt.score for attempt in attempts) < CLEAR_MATE_SCORE:
            attempts += self._search_poses(features.data)
        _, graph, pose = max(attempts, key=lambda attempt: attempt.score)
        if pose is None:
            return self.scorer.compute_mcs(graph, reference)
        return compute_mcs(graph, reference, register_at_pose(graph, reference, pose), self.scorer.alpha)

    def score_claimed_mates(self, references: PackedFeatures, threshold: float) -> Floats:
        """Return normalised scores for a label check, in which a low score counts against the probe.

        What the cohort cannot show is decided for the probe: a small cohort has no penalty, and without a
        learned pattern, coincident paths may raise a score to just under `threshold`.
        """
        scores, calibration = self.score_claim(references, threshold), self.scorer.calibration
        if not self.scorer.is_adaptive:
            return scores
        if isinstance(probe := self._adapted_probe, PathProbe):
            raw_scores = calibration.compute_scores(probe.compute_raw_similarities(references))
            scores = np.maximum(scores, np.minimum(raw_scores, np.nextafter(threshold, 0)))
        if (
            len(self.cohort.spans) < MIN_COHORT_SIZE
            or (scale := self.estimate_probe_scale()) <= MAX_TYPICAL_SCALE
        ):
            return scores
        return normalise_scores(scores, np.array(scale), calibration)

    def estimate_probe_scale(self) -> float:
        """Return the scale of the probe's similarities to its cohort. See `cohort.estimate_scale`."""
        return self._estimate_scale(self._adapted_probe, self.cohort) if self.scorer.is_adaptive else 1.0

    def estimate_pair_scale(
        self, reference: PackedFeatures, cohort: PackedFeatures, score: float, threshold: float
    ) -> float:
        """Return the impostor scale, at least 1, for a decision on the probe and one `reference`.

        Args:
            reference: The features of one template.
            cohort: That template's cohort.
            score: The probe's score against `reference`.
            threshold: The unadapted threshold of the decision.
        """
        if not self.scorer.is_adaptive:
            return 1.0
        cohort_size = len(cohort.spans)
        is_close = (
            threshold <= score < scale_threshold(threshold, MAX_SCREENED_SCALE, self.scorer.calibration)
        )
        if cohort_size >= MIN_COHORT_SIZE and not is_close:
            for size in SCREENING_SIZES:
                if self._estimate_scale(self._adapted_probe, cohort.select(slice(size))) <= MAX_TYPICAL_SCALE:
                    return 1.0
        [features] = reference.unpack()
        sides = self._adapted_probe, _adapt_probe(PathProbe.from_features(features), cohort)
        probe_scale, reference_scale = (np.array(self._estimate_scale(side, cohort)) for side in sides)
        return float(combine_scales(probe_scale, reference_scale, np.array(cohort_size)))

    def _score_region(self, references: PackedFeatures) -> Floats:
        if not self.scorer.is_adaptive:
            return self.scorer.score_references(self.probe, references)
        return self.scorer.calibration.compute_scores(self._adapted_probe.compute_similarities(references))

    def _search_poses(self, features: Bytes) -> list[_Attempt]:
        attempts = []
        for region, penalty in self._list_regions() if self.scorer.is_adaptive else ():
            poses = propose_poses(region._adapted_probe.wide_maps, features)
            scores = region._score_region(
                pack_features([transform_points(features, *pose) for pose in poses])
            )
            for score, pose in zip(scores.tolist(), poses, strict=True):
                attempts.append(_Attempt(score - penalty - WIDE_SEARCH_PENALTY, region.probe, pose))
        return attempts

    def _list_regions(self) -> list[tuple[AdaptiveScorer, float]]:
        """Return the scorer of each region, with the penalty of its scores."""
        penalty = 10 * math.log10(EXTRA_TRY_WEIGHT * max(len(self.alternatives), 1))
        return [(self, 0.0), *((region, penalty) for region in self._alternative_scorers)]

    @cached_property
    def _alternative_scorers(self) -> list[AdaptiveScorer]:
        return [replace(self, probe=graph, alternatives=()) for graph in self.alternatives]

    def _estimate_scale(self, probe: PathProbe | MarkedProbe, cohort: PackedFeatures) -> float:
        return estimate_scale(probe.compute_similarities(cohort), self.scorer.calibration)

    @cached_property
    def _adapted_probe(self) -> PathProbe | MarkedProbe:
        return _adapt_probe(prepare_probe(self.probe), self.cohort)


def create_probe_scorer(
    scorer: Scorer, probe: Template, cohort: PackedFeatures | None = None
) -> AdaptiveScorer:
    """Return the scorer of `probe` and its alternative regions."""
    alternatives = [alternative.graph for alternative in probe.alternatives]
    return AdaptiveScorer(scorer, probe.graph, cohort or pack_features([]), alternatives)


def _adapt_probe(probe: PathProbe, cohort: PackedFeatures) -> PathProbe | MarkedProbe:
    placed_probe = probe
    if decode_placement(probe.features)[1] == 0:  # a pattern can be registered in any placement
        features = set_placement(probe.features, WHOLE_IMAGE.centre, WHOLE_IMAGE.x_axis)
        placed_probe = replace(probe, features=features)
    pattern = learn_pattern(placed_probe, cohort)
    return MarkedProbe(placed_probe, pattern) if pattern else probe
