"""A sensor's pattern, learned from the graphs of several palms, and similarities that discount it.

The pattern is the mean of those graphs' direction maps in sensor coordinates. It is derived again for each
decision, so nothing is stored beyond the templates.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Bytes, Floats, Mask
from ..model.graph import ROI_SIZE
from .direction_maps import (
    COARSE_CELL_SIZE,
    FINE_CELL_SIZE,
    MAP_MARGIN,
    MAX_MAP_VALUE,
    DirectionMaps,
    render_points,
    sample_maps,
)
from .features import PackedFeatures, pack_features
from .path_points import COORDINATE_STEP, decode_placement, project_points, select_points
from .path_similarity import (
    MAX_SKIPPED_REVERSE_SIMILARITY,
    REFINEMENT_THRESHOLD,
    REVERSE_THRESHOLD,
    align_points,
    create_workspace,
)
from .paths import MIN_REGISTERED_SIMILARITY, PathProbe
from .pose_search import render_wide_maps
from .zero_displacement import MIN_FIXED_CORRELATION, infer_placement

# The mean of fewer palms leaves enough of a strong pattern to cause false matches.
MIN_PALM_COUNT = 12
# On a clean sensor, a third of the cohort suffices to rule a pattern out.
SCREENING_STRIDE, MIN_SCREENED_COUNT = 3, 2
# Some placements are unknown or wrong: release 0.1.0 stored none, and other programs' crops hide theirs. The
# pattern then shows as `MIN_REGISTERED_SIMILARITY` to unrelated palms, in a sample with this stride.
REGISTERED_SCREENING_STRIDE = 10
# A point is the pattern's from this value of the mean map, on which an isolated vein has about 17.
# A lower value leaves too many points where the pattern is negative, which impostors then share.
MIN_PATTERN_VALUE = 11
# The median one-way similarity of impostors on a clean sensor, with no early exit.
TYPICAL_IMPOSTOR_SIMILARITY = 13.1
MAX_GAIN = 1.25
# The gain is reduced by this fraction over the palm count, as the mean's error widens the impostor tail.
SAMPLING_PENALTY = 0.8
# The subtracted strength is raised by this over the palm count, as that error biases its estimate down.
STRENGTH_MARGIN = 3.0
# The number of ROIs that cover a position is counted on a grid with this spacing, in ROI units.
COVERAGE_CELL_SIZE = 8
# The extractor finds no veins this near the edge of the ROI.
ROI_RIM_WIDTH = 3


class DiscountedGraph(NamedTuple):
    """A graph without the pattern."""

    maps: tuple[DirectionMaps, DirectionMaps]  # less the pattern's
    features: Bytes  # without the pattern's points


class MarkModel:
    """The paths that `members`, the features of different palms, share in sensor coordinates.

    With `is_registered`, their placements were inferred from the pattern, as those of references must be.
    """

    def __init__(self, members: Sequence[Bytes], is_registered: bool = False) -> None:
        self.members = members
        self.is_registered = is_registered
        # Only the first placement is kept. It is the probe's, and also that of every crop of the same shape.
        self._maps: dict[tuple[complex, complex], tuple[DirectionMaps, DirectionMaps]] = {}

    def render(self, target: Bytes) -> tuple[DirectionMaps, DirectionMaps]:
        """Return the pattern's coarse and fine maps in the ROI of the features `target`."""
        placement = decode_placement(target)
        if (maps := self._maps.get(placement)) is None:
            points = np.hstack([project_points(member, target) for member in self.members])
            points[:2] = np.rint(points[:2] / COORDINATE_STEP)
            is_inside = (points >= 0).all(0) & (points < 256).all(0)
            quantised = np.ascontiguousarray(points[:, is_inside], np.uint8)
            coarse, fine = render_points(quantised, np.float32(1 / len(self.members)))
            weights = len(self.members) / (self._count_coverage(target) + np.float32(1))
            maps = (
                _scale_maps(coarse, COARSE_CELL_SIZE, weights),
                _scale_maps(fine, FINE_CELL_SIZE, weights),
            )
            if not self._maps:
                self._maps[placement] = maps
        return maps

    def discount(self, graph: PathProbe) -> DiscountedGraph:
        """Subtract the pattern from the maps of `graph`, and remove its points from the features."""
        pattern_coarse, pattern_fine = self.render(graph.features)
        coarse, fine = graph.maps
        # A pattern is stronger in the graph of a palm with faint veins.
        mean = pattern_coarse.astype(np.float32).ravel()
        strength = np.float32(max(float(mean @ coarse.ravel()) / max(float(mean @ mean), 1), 1))
        strength *= 1 + STRENGTH_MARGIN / len(self.members)
        maps = _quantise(coarse - strength * pattern_coarse), _quantise(fine - strength * pattern_fine)
        return DiscountedGraph(maps, _remove_points(graph.features, graph.features, pattern_fine))

    def remove_points(self, features: Bytes, target: Bytes) -> Bytes:
        """Return `features` without the points that are on the pattern within the ROI of `target`."""
        return _remove_points(features, target, self.render(target)[1])

    def _count_coverage(self, target: Bytes) -> Floats:
        """Return how many members' ROIs include each cell of a grid over the ROI of `target`."""
        centres = np.arange(COVERAGE_CELL_SIZE / 2, ROI_SIZE, COVERAGE_CELL_SIZE)
        target_origin, target_step = decode_placement(target)
        sensor_positions = target_origin + target_step * (centres + 1j * centres[:, None])
        origins, steps = np.array([decode_placement(member) for member in self.members]).T[:, :, None, None]
        offsets = (sensor_positions - origins) / steps - (1 + 1j) * ROI_SIZE / 2
        is_covered = np.maximum(np.abs(offsets.real), np.abs(offsets.imag)) < ROI_SIZE / 2 - ROI_RIM_WIDTH
        return np.asarray(is_covered.sum(0), np.float32)


class MarkedProbe:
    """A probe that has a known pattern. Its similarities are on the same scale as a `PathProbe`'s."""

    def __init__(self, probe: PathProbe, pattern: MarkModel) -> None:
        self._probe = probe
        self._pattern = pattern
        self._discounted = pattern.discount(probe)
        # Discounting also removes common anatomy, which lowers every similarity. The gain restores the scale.
        impostor_median = np.median([self._align_forward(member, 0.0) for member in pattern.members])
        gain = min(TYPICAL_IMPOSTOR_SIMILARITY / max(float(impostor_median), 1.0), MAX_GAIN)
        self._gain = gain * (1 - SAMPLING_PENALTY / len(pattern.members))

    @cached_property
    def wide_maps(self) -> DirectionMaps:
        """The maps of the wide search, without the pattern."""
        return render_wide_maps(self._discounted.maps[0])

    def compute_similarities(self, references: PackedFeatures) -> Floats:
        """Return the similarity to each reference, discounting the pattern in those that have it too."""
        if self._pattern.is_registered:
            references = _register_similar(self._probe, references, REVERSE_THRESHOLD)[0]
        is_marked = self._probe.compute_fixed_correlations(references) >= MIN_FIXED_CORRELATION
        similarities = np.empty(len(is_marked))
        similarities[~is_marked] = self._probe.compute_raw_similarities(references.select(~is_marked))
        marked = references.select(is_marked).unpack()
        similarities[is_marked] = [self._compute_discounted_similarity(features) for features in marked]
        return similarities

    def _compute_discounted_similarity(self, features: Bytes) -> float:
        forward = self._gain * self._align_forward(features, REFINEMENT_THRESHOLD / self._gain)
        if forward < REVERSE_THRESHOLD:
            return (forward + min(forward, MAX_SKIPPED_REVERSE_SIMILARITY)) / 2
        reference = self._pattern.discount(PathProbe.from_features(features))
        reverse, _ = align_points(reference.maps, self._discounted.features, create_workspace(), 0.0)
        return (forward + self._gain * max(reverse, 0.0)) / 2

    def _align_forward(self, features: Bytes, refinement_threshold: float) -> float:
        points = self._pattern.remove_points(features, self._probe.features)
        return align_points(self._discounted.maps, points, create_workspace(), refinement_threshold)[0]


def learn_pattern(probe: PathProbe, cohort: PackedFeatures) -> MarkModel | None:
    """Return the pattern that `probe` shares with at least `MIN_PALM_COUNT` palms of `cohort`, if any."""
    if len(cohort.spans) < MIN_PALM_COUNT:
        return None
    sample = cohort.select(slice(None, None, SCREENING_STRIDE))
    if (
        np.count_nonzero(probe.compute_fixed_correlations(sample) >= MIN_FIXED_CORRELATION)
        >= MIN_SCREENED_COUNT
    ):
        members = cohort.select(probe.compute_fixed_correlations(cohort) >= MIN_FIXED_CORRELATION)
        if len(members.spans) >= MIN_PALM_COUNT:
            return MarkModel(members.unpack())
    sample = cohort.select(slice(None, None, REGISTERED_SCREENING_STRIDE))
    if (probe.compute_raw_similarities(sample) >= MIN_REGISTERED_SIMILARITY).any():
        registered, is_similar = _register_similar(probe, cohort, MIN_REGISTERED_SIMILARITY)
        if np.count_nonzero(is_similar) >= MIN_PALM_COUNT:
            return MarkModel(registered.select(is_similar).unpack(), is_registered=True)
    return None


def _register_similar(
    probe: PathProbe, references: PackedFeatures, min_similarity: float
) -> tuple[PackedFeatures, Mask]:
    """Return `references` with placements inferred for those that reach `min_similarity`, and their mask."""
    is_similar = probe.compute_raw_similarities(references) >= min_similarity
    features = references.unpack()
    for index in np.flatnonzero(is_similar):
        features[index] = infer_placement(probe.features, probe.maps, features[index])
    return pack_features(features), is_similar


def _remove_points(features: Bytes, target: Bytes, fine_maps: DirectionMaps) -> Bytes:
    values = sample_maps(fine_maps, project_points(features, target))
    return select_points(features, values < MIN_PATTERN_VALUE)


def _scale_maps(maps: DirectionMaps, cell_size: float, weights: Floats) -> DirectionMaps:
    """Multiply `maps` by `weights`, which are on the coverage grid."""
    positions = (np.arange(maps.shape[1]) - MAP_MARGIN) * cell_size
    cells = np.clip(positions // COVERAGE_CELL_SIZE, 0, len(weights) - 1).astype(int)
    return _quantise(maps * weights[np.ix_(cells, cells)])


def _quantise(maps: Floats) -> DirectionMaps:
    return np.rint(maps).clip(-MAX_MAP_VALUE, MAX_MAP_VALUE).astype(np.int8)
