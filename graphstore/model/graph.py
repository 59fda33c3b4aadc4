"""The vein graph, and the coordinate system of the region of interest (ROI)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils.arrays import Floats, Ints
from ..errors import InputError
from .placement import RoiPlacement

# Side of the ROI, in ROI units. The origin is top left; x runs right and y down.
ROI_SIZE = 160
# Real palms have up to about 300 vertices.
MAX_VERTEX_COUNT = 2000


@dataclass(frozen=True, eq=False)
class VeinGraph:
    """A spatial graph without loops or parallel edges, in ROI coordinates.

    Extracted coordinates are multiples of 1/8, so they are exact in every floating-point format.
    Construction raises InputError if the arrays are inconsistent, since kernels do not check bounds.
    """

    xy: Floats  # (V, 2) float32
    edges: Ints  # (E, 2) int32, the lower index first, in ascending order
    path_xy: Floats  # (P, 2) float32: each edge's polyline, both ends included, from its first vertex
    path_start: Ints  # (E + 1,) int32: edge e's polyline is path_xy[path_start[e] : path_start[e + 1]]
    placement: RoiPlacement | None = None  # of the ROI in its image, if that is known

    def __post_init__(self) -> None:
        if problem := self._find_inconsistency():
            raise InputError(f"Invalid vein graph: {problem}.", code="invalid_graph")

    @classmethod
    def from_chords(cls, xy: Floats, edges: Ints) -> VeinGraph:
        """Return the graph whose veins are straight lines between their vertices."""
        xy = np.asarray(xy, np.float32).reshape(-1, 2)
        edges = np.unique(np.sort(np.asarray(edges, np.int32).reshape(-1, 2), axis=1), axis=0)
        return cls(xy, edges, xy[edges.ravel()], np.arange(len(edges) + 1, dtype=np.int32) * 2)

    def path(self, edge: int) -> Floats:
        """Return the polyline of the edge with index `edge`, (n, 2)."""
        return self.path_xy[self.path_start[edge] : self.path_start[edge + 1]]

    @cached_property
    def degrees(self) -> Ints:
        """Each vertex's degree."""
        return np.bincount(self.edges.ravel(), minlength=len(self.xy))

    @cached_property
    def lengths(self) -> Floats:
        """Each edge's chord length."""
        lengths: Floats = np.hypot(*self._chords.T)
        return lengths

    @cached_property
    def slopes(self) -> Floats:
        """Each chord's angle from its left vertex, in degrees: in (-90, 90], positive downward."""
        dx, dy = self._chords.T
        slopes: Floats = 90 - (90 - np.degrees(np.arctan2(dy, dx))) % 180
        return slopes

    @cached_property
    def arc_lengths(self) -> Floats:
        """Each edge's length along its polyline."""
        segment_lengths = np.hypot(*np.diff(self.path_xy.astype(np.float64), axis=0).T)
        cumulative_lengths = np.concatenate(([0.0], np.cumsum(segment_lengths)))
        return cumulative_lengths[self.path_start[1:] - 1] - cumulative_lengths[self.path_start[:-1]]

    @cached_property
    def _chords(self) -> Floats:
        return self.xy[self.edges[:, 1]].astype(np.float64) - self.xy[self.edges[:, 0]]

    def _find_inconsistency(self) -> str | None:
        if any(array.shape[1:] != (2,) for array in (self.xy, self.edges, self.path_xy)):
            return "xy, edges and path_xy must have shape (n, 2)"
        if not (np.isfinite(self.xy).all() and np.isfinite(self.path_xy).all()):
            return "coordinates must be finite"
        first, second = self.edges.astype(np.int64).T
        if not ((first >= 0) & (first < second) & (second < len(self.xy))).all():
            return "each edge must hold two vertex indices, the lower first"
        edge_keys = first << 32 | second
        if not (edge_keys[1:] > edge_keys[:-1]).all():
            return "edges must be unique and in ascending order"
        offsets = self.path_start
        if offsets.shape != (len(self.edges) + 1,) or offsets[0] != 0 or offsets[-1] != len(self.path_xy):
            return "path_start must hold one offset per edge from 0, followed by len(path_xy)"
        if not (np.diff(offsets.astype(np.int64)) >= 2).all():
            return "each path must have at least two points"
        return None
