"""Calibrated scores and maximum common subgraphs of vein graphs."""

from collections.abc import Iterable
from dataclasses import dataclass

from .._utils.arrays import Bytes, Floats
from ..model.graph import VeinGraph
from .calibration import Calibration
from .features import Matcher, PackedFeatures, pack_features
from .mcs import Mcs, compute_mcs
from .paths import PathMatcher


@dataclass(frozen=True)
class Scorer:
    """A matcher with a calibration. Its scores depend on their two graphs alone."""

    matcher: Matcher
    calibration: Calibration
    alpha: float  # the edit path's cost of deleting or inserting a vertex, per incident edge

    @property
    def is_adaptive(self) -> bool:
        """Whether decisions adapt to the gallery. Sensor patterns and cohorts need the path matcher."""
        return isinstance(self.matcher, PathMatcher)

    def encode_features(self, graph: VeinGraph) -> Bytes:
        """Return the cacheable features of one reference."""
        return self.matcher.encode_features(graph)

    def pack_references(self, graphs: Iterable[VeinGraph]) -> PackedFeatures:
        """Return the features of `graphs`, ready for `score_references`."""
        return pack_features([self.encode_features(graph) for graph in graphs])

    def compute_similarities(self, probe: VeinGraph, references: PackedFeatures) -> Floats:
        """Return the uncalibrated similarity of `probe` to each reference."""
        return self.matcher.compute_similarities(probe, references.data, references.spans)

    def score_references(self, probe: VeinGraph, references: PackedFeatures) -> Floats:
        """Return the score, -10 log10(FMR), of `probe` against each reference."""
        return self.calibration.compute_scores(self.compute_similarities(probe, references))

    def score_pair(self, probe: VeinGraph, reference: VeinGraph) -> float:
        """Return the score of one pair."""
        return float(self.score_references(probe, self.pack_references([reference]))[0])

    def compute_mcs(self, probe: VeinGraph, reference: VeinGraph) -> Mcs:
        """Register `probe` on `reference`, and return their maximum common subgraph."""
        return compute_mcs(probe, reference, self.matcher.register(probe, reference), self.alpha)
