"""The default matcher, which scores the veins' paths and discounts those that are fixed to the sensor."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from .._utils.arrays import Bytes, Floats, Ints
from ..model.graph import VeinGraph
from .direction_maps import DirectionMaps, render_maps
from .features import PackedFeatures, pack_features
from .path_alignment import apply_inverse_warp
from .path_points import decode_placement, encode_paths, transform_points
from .path_similarity import REVERSE_THRESHOLD, align_points, compute_similarities, create_workspace
from .pose_search import Pose, apply_inverse_pose, render_wide_maps
from .zero_displacement import (
    compute_fixed_correlations,
    infer_placement,
    is_explained_by_correlation,
    measure_motion,
    remove_coincident_points,
)

# The highest similarity that a sensor pattern is assumed to add. The marks that were measured give unrelated
# palms up to 39, whereas mates that coincide too closely to leave a residual have 41 or more.
MAX_SENSOR_SIMILARITY = 22.0
# If this fraction of the points coincide, the two graphs are of one image.
SAME_IMAGE_FRACTION = 0.85
# Three signs of a mate: similarity beyond the fixed correlation, deformation, and the similarity of the
# residual, which is the paths that do not coincide. The weights are a logistic fit. The weighted sum has a
# mean of 20 and a standard deviation of 2.5 among marked impostors.
SIMILARITY_WEIGHT, CORRELATION_WEIGHT, DEFORMATION_WEIGHT, RESIDUAL_WEIGHT = 1.4, -2.38, 0.6, 0.34
# Maps that sum to the similarity that is as rare among clean impostors, and then rises to any mate's.
EVIDENCE_KNOTS, SIMILARITY_KNOTS = (20.0, 29.9, 42.0), (11.3, 19.6, 70.0)
# A diffuse pattern leaves some correlation in the residual.
RESIDUAL_PENALTY = 2.0
# A reference of release 0.1.0 has no placement, so it gets the one that a pattern would need. A mate then
# coincides too, but seldom without rotation. These weights are a second fit, of the similarity, the fixed
# correlation, the deformation, the residual and the rotation in degrees.
UNPLACED_WEIGHTS = np.array([0.41, 0.27, 0.4, 0.52, 6.43])
UNPLACED_EVIDENCE_KNOTS = (24.7, 34.8, 44.0)
MAX_ROTATION_DEGREES = 1.6
# A placement is inferred only between these similarities. 0.01% of clean impostors reach the first.
MIN_REGISTERED_SIMILARITY, MAX_PATTERN_SIMILARITY = 18.4, 40.0


@dataclass(frozen=True, eq=False)
class PathProbe:
    """One graph, rendered for comparison with many references."""

    features: Bytes
    maps: tuple[DirectionMaps, DirectionMaps]

    @classmethod
    def from_features(cls, features: Bytes) -> PathProbe:
        """Render a graph's `features`."""
        return cls(features, render_maps(features))

    @cached_property
    def wide_maps(self) -> DirectionMaps:
        """The maps of the wide search."""
        return render_wide_maps(self.maps[0])

    def compute_raw_similarities(self, references: PackedFeatures) -> Floats:
        """Return the similarity to each reference, with every path counted."""
        return compute_similarities(self.features, self.maps, *references)

    def compute_fixed_correlations(self, references: PackedFeatures) -> Floats:
        """Return the correlation with each reference at zero displacement. See `zero_displacement`."""
        return compute_fixed_correlations(self.features, self.maps, *references)

    def compute_similarities(self, references: PackedFeatures) -> Floats:
        """Return the similarity to each reference, without the paths that may be the sensor's."""
        similarities = self.compute_raw_similarities(references)
        for index in np.flatnonzero(similarities >= REVERSE_THRESHOLD):
            reference = references.select(slice(index, index + 1))
            is_placed = decode_placement(reference.unpack()[0])[1] != 0
            discount = self._discount_similarity if is_placed else self._discount_unplaced_similarity
            similarities[index] = discount(reference, similarities[index])
        return similarities

    def _discount_similarity(self, reference: PackedFeatures, similarity: float) -> float:
        [features], [correlation] = reference.unpack(), self.compute_fixed_correlations(reference)
        if not is_explained_by_correlation(similarity, correlation):
            return similarity
        motion = measure_motion(self.features, features)
        if motion.coincident_fraction >= SAME_IMAGE_FRACTION:
            return similarity
        # The error of `deformation` is inversely proportional to the similarity.
        evidence = (SIMILARITY_WEIGHT + DEFORMATION_WEIGHT * motion.deformation) * similarity
        evidence += CORRELATION_WEIGHT * correlation
        if np.interp(evidence, EVIDENCE_KNOTS, SIMILARITY_KNOTS) >= similarity:
            return similarity
        residual = self._compute_residual_similarity(features)
        supported = np.interp(evidence + RESIDUAL_WEIGHT * residual, EVIDENCE_KNOTS, SIMILARITY_KNOTS)
        return _limit_discount(similarity, supported, residual)

    def _discount_unplaced_similarity(self, reference: PackedFeatures, similarity: float) -> float:
        is_probe_placed = decode_placement(self.features)[1] != 0
        if not (is_probe_placed and MIN_REGISTERED_SIMILARITY <= similarity < MAX_PATTERN_SIMILARITY):
            return similarity
        features = infer_placement(self.features, self.maps, reference.unpack()[0])
        [correlation] = self.compute_fixed_correlations(pack_features([features]))
        deformation = measure_motion(self.features, features).deformation * similarity
        residual = self._compute_residual_similarity(features)
        # The ROI of a frame is parallel to the image's sides.
        rotation = min(abs(np.angle(decode_placement(features)[1], deg=True)), MAX_ROTATION_DEGREES)
        evidence = UNPLACED_WEIGHTS @ (similarity, correlation, deformation, residual, rotation)
        supported = np.interp(evidence, UNPLACED_EVIDENCE_KNOTS, SIMILARITY_KNOTS)
        return _limit_discount(similarity, supported, residual)

    def _compute_residual_similarity(self, features: Bytes) -> float:
        probe = PathProbe.from_features(remove_coincident_points(self.features, features))
        reference = pack_features([remove_coincident_points(features, self.features)])
        return float(probe.compute_raw_similarities(reference)[0])


def _limit_discount(similarity: float, supported: float, residual: float) -> float:
    """Return the `supported` similarity, within the bounds that the raw one and the residual set."""
    discounted = max(supported, residual - RESIDUAL_PENALTY, similarity - MAX_SENSOR_SIMILARITY)
    return float(min(discounted, similarity))


class PathMatcher:
    """The `Matcher` of the default profile."""

    def encode_features(self, graph: VeinGraph) -> Bytes:
        """Return the points along the paths of `graph`, in the format of `path_points`."""
        return encode_graph(graph)

    def compute_similarities(self, probe: VeinGraph, data: Bytes, spans: Ints) -> Floats:
        """Return the similarity to each reference, whose features are `data[spans[i, 0] : spans[i, 1]]`."""
        return prepare_probe(probe).compute_similarities(PackedFeatures(data, spans))

    def register(self, probe: VeinGraph, reference: VeinGraph) -> Floats:
        """Return the probe's vertices in the reference's coordinates, (V, 2)."""
        return _register_features(probe, encode_graph(reference))


def register_at_pose(probe: VeinGraph, reference: VeinGraph, pose: Pose) -> Floats:
    """As `PathMatcher.register`, starting from the `pose` of `reference` in the probe's ROI."""
    posed_features = transform_points(encode_graph(reference), *pose)
    return apply_inverse_pose(_register_features(probe, posed_features), pose)


def _register_features(probe: VeinGraph, features: Bytes) -> Floats:
    _, warp = align_points(prepare_probe(probe).maps, features, create_workspace(), 0.0)
    return apply_inverse_warp(probe.xy, warp)


@lru_cache(maxsize=8)  # a search scores one probe in batches, and then registers it on each candidate
def prepare_probe(graph: VeinGraph) -> PathProbe:
    """Return `graph` rendered as a probe."""
    return PathProbe.from_features(encode_graph(graph))


def encode_graph(graph: VeinGraph) -> Bytes:
    """Return the features of `graph`, in the format of `path_points`."""
    placement = graph.placement
    centre, x_axis = (placement.centre, placement.x_axis) if placement else (0j, 0j)
    return encode_paths(graph.path_xy, graph.path_start, complex(centre), complex(x_axis))
