"""The vein paper's matcher: register two graphs on a pair of edges, and score their mcs by S_e.

Features are int16: the vertex count, the fixed-point coordinates, then the edges.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._utils.arrays import Bytes, Floats, Ints, Mask
from .._utils.jit import kernel
from ..model.graph import VeinGraph
from .edit_path import find_substitutions
from .mcs import find_common_edges

# Fixed-point steps per ROI unit.
COORDINATE_SCALE = 8
# Cells along one side of the spatial index.
GRID_SIZE = 128
MIN_CHORD_LENGTH = 1e-6
INITIAL_DISSIMILARITY_BOUND = 0.01

# Left, top, cells per ROI unit, each cell's offset in the vertex list, and the vertex list.
SpatialGrid = tuple[float, float, float, Ints, Ints]


@dataclass(frozen=True)
class EdgePairMatcher:
    """Algorithm 1 tries the most similar edge pairs. Algorithm 2 ranks long and short pairs separately."""

    algorithm: Literal[1, 2]
    epsilon: float  # two vertices within this distance are an inlier of a registration
    alpha: float  # the cost of deleting or inserting a vertex, per incident edge
    shortlist_fraction: float = 0.02  # the fraction of the edge pairs that is tried

    def encode_features(self, graph: VeinGraph) -> Bytes:
        """Return the vertices and edges of `graph` as bytes."""
        fields = ([len(graph.xy)], np.rint(graph.xy.ravel() * COORDINATE_SCALE), graph.edges.ravel())
        return np.concatenate(fields).astype(np.int16).view(np.uint8)

    def compute_similarities(self, probe: VeinGraph, data: Bytes, spans: Ints) -> Floats:
        """Return S_e against each reference, whose features are `data[spans[i, 0] : spans[i, 1]]`."""
        xy, edges = _to_kernel_arrays(probe)
        return _compute_similarities(
            xy, edges, data, spans, self.algorithm, self.epsilon, self.alpha, self.shortlist_fraction
        )

    def register(self, probe: VeinGraph, reference: VeinGraph) -> Floats:
        """Return the probe's vertices in the reference's coordinates, (V, 2).

        If either graph has no edges, the transform is the identity.
        """
        return self.register_and_count(probe, reference)[0]

    def register_and_count(self, probe: VeinGraph, reference: VeinGraph) -> tuple[Floats, int]:
        """Return the result of `register` and its inlier count, by which the paper ranks the algorithms."""
        probe_xy, probe_edges = _to_kernel_arrays(probe)
        reference_xy, reference_edges = _to_kernel_arrays(reference)
        return _register(
            probe_xy,
            probe_edges,
            _build_grid(probe_xy, self.epsilon),
            reference_xy,
            reference_edges,
            self.algorithm,
            self.epsilon,
            self.shortlist_fraction,
        )


def _to_kernel_arrays(graph: VeinGraph) -> tuple[Floats, Ints]:
    return graph.xy.astype(np.float64, order="C"), graph.edges.astype(np.int64, order="C")


@kernel
def _compute_similarities(
    probe_xy: Floats,
    probe_edges: Ints,
    data: Bytes,
    spans: Ints,
    algorithm: int,
    epsilon: float,
    alpha: float,
    fraction: float,
) -> Floats:
    grid = _build_grid(probe_xy, epsilon)
    deletion_costs = alpha * np.bincount(probe_edges.ravel(), minlength=len(probe_xy))
    similarities = np.zeros(len(spans))
    for i in range(len(spans)):
        features = data[spans[i, 0] : spans[i, 1]].copy().view(np.int16)
        edge_offset = 1 + 2 * features[0]
        reference_xy = (features[1:edge_offset] / COORDINATE_SCALE).reshape(-1, 2)
        reference_edges = features[edge_offset:].astype(np.int64).reshape(-1, 2)
        if len(probe_edges) and len(reference_edges):
            registered_xy, _ = _register(
                probe_xy, probe_edges, grid, reference_xy, reference_edges, algorithm, epsilon, fraction
            )
            insertion_costs = alpha * np.bincount(reference_edges.ravel(), minlength=len(reference_xy))
            pairs, _ = find_substitutions(registered_xy, deletion_costs, reference_xy, insertion_costs)
            common_edges = find_common_edges(pairs, probe_edges, reference_edges, len(reference_xy))
            similarities[i] = len(common_edges) / np.sqrt(len(probe_edges) * len(reference_edges))
    return similarities


@kernel
def _register(
    probe_xy: Floats,
    probe_edges: Ints,
    grid: SpatialGrid,
    reference_xy: Floats,
    reference_edges: Ints,
    algorithm: int,
    epsilon: float,
    fraction: float,
) -> tuple[Floats, int]:
    """Align the edges of each shortlisted pair, and keep the pose with the most inliers."""
    if not (len(probe_edges) and len(reference_edges)):
        return probe_xy, 0
    probe_origins, probe_lengths, probe_slopes = _compute_chords(probe_xy, probe_edges)
    reference_origins, reference_lengths, reference_slopes = _compute_chords(reference_xy, reference_edges)
    shortlist = _shortlist_edge_pairs(
        probe_lengths, probe_slopes, reference_lengths, reference_slopes, algorithm, fraction
    )
    left, top, scale, cell_offsets, cell_vertices = grid
    # The last edge pair in whose pose each probe vertex was an inlier. It needs no reset between poses.
    matched_in_pair = np.full(len(probe_xy), -1)
    best_count, best_pair = -1, 0
    for pair in shortlist:
        i, j = divmod(pair, len(reference_edges))
        # The reference is transformed onto the probe, so that one grid serves every pose and reference.
        rotation = np.radians(probe_slopes[i] - reference_slopes[j])
        cos, sin = np.cos(rotation), np.sin(rotation)
        dx = probe_origins[i, 0] - cos * reference_origins[j, 0] + sin * reference_origins[j, 1]
        dy = probe_origins[i, 1] - sin * reference_origins[j, 0] - cos * reference_origins[j, 1]
        inlier_count = 0
        for vertex in range(len(reference_xy)):
            x = cos * reference_xy[vertex, 0] - sin * reference_xy[vertex, 1] + dx
            y = sin * reference_xy[vertex, 0] + cos * reference_xy[vertex, 1] + dy
            cell = min(max(int((y - top) * scale), 0), GRID_SIZE - 1) * GRID_SIZE
            cell += min(max(int((x - left) * scale), 0), GRID_SIZE - 1)
            for k in range(cell_offsets[cell], cell_offsets[cell + 1]):
                neighbour = cell_vertices[k]
                if (
                    matched_in_pair[neighbour] != pair
                    and (probe_xy[neighbour, 0] - x) ** 2 + (probe_xy[neighbour, 1] - y) ** 2 <= epsilon**2
                ):
                    matched_in_pair[neighbour] = pair
                    inlier_count += 1
                    break
        if inlier_count > best_count:
            best_count, best_pair = inlier_count, pair
    i, j = divmod(best_pair, len(reference_edges))
    rotation = np.radians(reference_slopes[j] - probe_slopes[i])
    relative_x, relative_y = probe_xy[:, 0] - probe_origins[i, 0], probe_xy[:, 1] - probe_origins[i, 1]
    registered_x = np.cos(rotation) * relative_x - np.sin(rotation) * relative_y + reference_origins[j, 0]
    registered_y = np.sin(rotation) * relative_x + np.cos(rotation) * relative_y + reference_origins[j, 1]
    return np.column_stack((registered_x, registered_y)), best_count


@kernel
def _compute_chords(xy: Floats, edges: Ints) -> tuple[Floats, Floats, Floats]:
    """Return each edge's left vertex, length and slope in degrees."""
    origins, lengths, slopes = np.empty((len(edges), 2)), np.empty(len(edges)), np.empty(len(edges))
    for edge in range(len(edges)):
        left, right = edges[edge, 0], edges[edge, 1]
        if (xy[right, 0], xy[right, 1]) < (xy[left, 0], xy[left, 1]):
            left, right = right, left
        dx, dy = xy[right, 0] - xy[left, 0], xy[right, 1] - xy[left, 1]
        origins[edge, 0], origins[edge, 1] = xy[left, 0], xy[left, 1]
        lengths[edge] = max(np.hypot(dx, dy), MIN_CHORD_LENGTH)
        slopes[edge] = np.degrees(np.arctan2(dy, dx))
    return origins, lengths, slopes


@kernel
def _shortlist_edge_pairs(
    probe_lengths: Floats,
    probe_slopes: Floats,
    reference_lengths: Floats,
    reference_slopes: Floats,
    algorithm: int,
    fraction: float,
) -> Ints:
    """Return the most similar edge pairs (i, j), each as `i * len(reference_lengths) + j`."""
    column_count = len(reference_lengths)
    dissimilarities = np.empty(len(probe_lengths) * column_count)  # squared, which preserves the order
    is_long = np.empty(len(dissimilarities), np.bool_)
    threshold = (np.median(probe_lengths) + np.median(reference_lengths)) / 2
    for i in range(len(probe_lengths)):
        for j in range(column_count):
            pair = i * column_count + j
            length_difference = probe_lengths[i] - reference_lengths[j]
            slope_difference = probe_slopes[i] - reference_slopes[j]
            mean_length = (probe_lengths[i] + reference_lengths[j]) / 2
            dissimilarities[pair] = (length_difference**2 + slope_difference**2) / mean_length**2
            is_long[pair] = (
                (algorithm == 2) & (probe_lengths[i] > threshold) & (reference_lengths[j] > threshold)
            )
    long_pairs = _select_lowest(dissimilarities, is_long, fraction)
    short_pairs = _select_lowest(dissimilarities, ~is_long, fraction)
    return np.concatenate((long_pairs, short_pairs))


@kernel
def _select_lowest(values: Floats, mask: Mask, fraction: float) -> Ints:
    """Return the indices of the lowest `fraction` of the values in `mask`, lowest first."""
    selected_count = int(np.ceil(fraction * np.count_nonzero(mask)))
    # Only values up to `bound` are sorted. It doubles until there are enough of them.
    bound = INITIAL_DISSIMILARITY_BOUND
    while selected_count and np.count_nonzero((values <= bound) & mask) < selected_count:
        bound *= 2
    indices = np.flatnonzero((values <= bound) & mask)
    return indices[np.argsort(values[indices], kind="mergesort")[:selected_count]]


@kernel
def _build_grid(xy: Floats, epsilon: float) -> SpatialGrid:
    """Return a grid in which each cell lists the vertices that may be within `epsilon` of a point in it."""
    left, top, extent = 0.0, 0.0, 1.0
    if len(xy):
        left, top = float(xy[:, 0].min()) - epsilon, float(xy[:, 1].min()) - epsilon
        extent += float(max(xy[:, 0].max() - left, xy[:, 1].max() - top)) + epsilon
    scale = GRID_SIZE / extent
    cells, vertices = [], []
    for vertex in range(len(xy)):
        x, y, radius = (xy[vertex, 0] - left) * scale, (xy[vertex, 1] - top) * scale, epsilon * scale
        for row in range(int(y - radius), int(y + radius) + 1):
            for column in range(int(x - radius), int(x + radius) + 1):
                cells.append(row * GRID_SIZE + column)
                vertices.append(vertex)
    cell_indices = np.array(cells)
    cell_offsets = np.cumsum(np.bincount(cell_indices + 1, minlength=GRID_SIZE * GRID_SIZE + 1))
    cell_vertices = np.array(vertices)[np.argsort(cell_indices, kind="mergesort")]
    return left, top, scale, cell_offsets, cell_vertices
