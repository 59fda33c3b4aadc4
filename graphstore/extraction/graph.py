"""A skeleton's endpoints and bifurcations as vertices, its lines as edges, and the second spur removal.

Kernels take the skeleton as a flat array with its `width`. A path is an array of flat pixel indices.
"""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from .._utils.jit import kernel
from ..model.graph import VeinGraph
from .skeleton import MAX_NEIGHBOUR_COUNT, find_neighbours, trace_path


@dataclass(frozen=True)
class GraphParameters:
    """The conversion of a vein map to a graph. Lengths are in ROI units."""

    skeleton_spur_length: int  # spurs up to this length are removed from the skeleton
    graph_spur_length: float  # shorter terminal edges are removed from the graph
    max_hole_perimeter: int = 6  # a loop or a parallel edge of up to this many pixels is dropped
    path_tolerance: float = 0.6  # the maximum distance of a stored polyline from the smoothed skeleton
    min_edge_count: int = 10


def build_graph(skeleton: Mask, parameters: GraphParameters) -> VeinGraph:
    """Return the graph of a (H, W) skeleton that has an empty border."""
    xy, edges, path_xy, path_start = _build_graph_arrays(
        skeleton.ravel(),
        skeleton.shape[1],
        float(parameters.graph_spur_length),
        parameters.max_hole_perimeter,
        parameters.path_tolerance,
    )
    return VeinGraph(xy, edges, path_xy, path_start)


@kernel
def _build_graph_arrays(
    skeleton: Mask, width: int, spur_length: float, max_hole_perimeter: int, path_tolerance: float
) -> tuple[Floats, Ints, Floats, Ints]:
    pixel_count = len(skeleton)
    paths = _trace_paths(skeleton, width)
    paths = _remove_spur_paths(paths, pixel_count, spur_length)
    paths = _split_loops(paths, max_hole_perimeter)

    is_vertex = np.zeros(pixel_count, np.bool_)
    for path in paths:
        is_vertex[path[0]] = is_vertex[path[-1]] = True
    vertices = np.flatnonzero(is_vertex)
    order = np.argsort(np.array([path[0] * pixel_count + path[-1] for path in paths]))
    edges = np.empty((len(paths), 2), np.int32)
    path_start = np.zeros(len(paths) + 1, np.int32)
    path_xy = np.empty((sum([len(path) for path in paths]), 2), np.float32)
    for edge in range(len(paths)):
        path = paths[order[edge]]
        edges[edge, 0] = np.searchsorted(vertices, path[0])
        edges[edge, 1] = np.searchsorted(vertices, path[-1])
        start = path_start[edge]
        points = _smooth_path(path, width)
        path_start[edge + 1] = start + _simplify_polyline(points, path_tolerance, path_xy[start:])
    return _compute_coordinates(vertices, width), edges, path_xy[: path_start[-1]].copy(), path_start


@kernel
def _find_vertices(skeleton: Mask, width: int) -> tuple[Mask, Ints]:
    """Return which pixels are endpoints or bifurcations, and each pixel's representative.

    Adjacent bifurcations share one representative. Every other pixel represents itself.
    """
    is_vertex, representatives = np.zeros(len(skeleton), np.bool_), np.arange(len(skeleton))
    neighbours, scratch = np.empty(MAX_NEIGHBOUR_COUNT, np.int64), np.empty(MAX_NEIGHBOUR_COUNT, np.int64)
    for pixel in np.flatnonzero(skeleton):
        degree = find_neighbours(skeleton, width, pixel, neighbours)
        is_vertex[pixel] = degree != 2
        if degree > 2:
            for neighbour in neighbours[:degree]:
                if neighbour < pixel and find_neighbours(skeleton, width, neighbour, scratch) > 2:
                    representatives[pixel] = representatives[neighbour]
    return is_vertex, representatives


@kernel
def _trace_paths(skeleton: Mask, width: int) -> list[Ints]:
    """Return each path from vertex to vertex. A cycle without a vertex starts and ends at its first pixel."""
    is_vertex, representatives = _find_vertices(skeleton, width)
    neighbours, buffer = np.empty(MAX_NEIGHBOUR_COUNT, np.int64), np.empty(len(skeleton), np.int64)
    visited = np.zeros(len(skeleton), np.bool_)
    paths: list[Ints] = [buffer[:0].copy() for _ in range(0)]  # gives Numba the element type
    for start in np.concatenate((np.flatnonzero(is_vertex), np.flatnonzero(skeleton))):
        if visited[start]:
            continue
        visited[start] = True
        for second in neighbours[: find_neighbours(skeleton, width, start, neighbours)]:
            if not visited[second]:
                path = buffer[: trace_path(skeleton, width, start, second, buffer)].copy()
                visited[path[1:-1]] = True
                path[0], path[-1] = representatives[start], representatives[path[-1]]
                paths.append(path)
    return paths


@kernel
def _remove_spur_paths(paths: list[Ints], pixel_count: int, spur_length: float) -> list[Ints]:
    """Drop short terminal paths. As in the paper, the bifurcation of a removed spur remains a vertex."""
    degrees = np.zeros(pixel_count, np.int64)
    for path in paths:
        degrees[path[0]] += 1
        degrees[path[-1]] += 1
    return [path for path in paths if len(path) > spur_length or min(degrees[path[0]], degrees[path[-1]]) > 1]


@kernel
def _split_loops(paths: list[Ints], max_hole_perimeter: int) -> list[Ints]:
    """Bisect loops and parallel edges until none remains. Each returned path starts at its lower pixel."""
    connected_pairs = {(0, 0)}  # gives Numba the element type; pixel 0 is on the empty border
    pending_paths, simple_paths = paths.copy(), paths[:0]
    while pending_paths:
        path = pending_paths.pop()
        if path[0] > path[-1]:
            path = path[::-1].copy()
        if path[0] != path[-1] and (path[0], path[-1]) not in connected_pairs:
            connected_pairs.add((path[0], path[-1]))
            simple_paths.append(path)
        elif len(path) > max_hole_perimeter:
            pending_paths.append(path[: len(path) // 2 + 1].copy())
            pending_paths.append(path[len(path) // 2 :].copy())
    return simple_paths


@kernel
def _compute_coordinates(pixels: Ints, width: int) -> Floats:
    xy = np.empty((len(pixels), 2), np.float32)
    for index in range(len(pixels)):
        xy[index, 1], xy[index, 0] = divmod(pixels[index], width)
    return xy


@kernel
def _smooth_path(path: Ints, width: int) -> Floats:
    """Return the path's (n, 2) coordinates, smoothed by (3, 2, 3) / 8 so that they are multiples of 1/8."""
    xy = _compute_coordinates(path, width)
    for axis in range(2):
        previous = xy[0, axis]
        for index in range(1, len(xy) - 1):
            current = xy[index, axis]
            xy[index, axis] = (3 * previous + 2 * current + 3 * xy[index + 1, axis]) / 8
            previous = current
    return xy


@kernel
def _simplify_polyline(xy: Floats, tolerance: float, simplified: Floats) -> int:
    """Write the Douglas-Peucker simplification of `xy` to the buffer `simplified`, and return its length."""
    start, pending_ends = 0, [len(xy) - 1]
    simplified[0], length = xy[0], 1
    while pending_ends:
        end = pending_ends[-1]
        dx, dy = xy[end, 0] - xy[start, 0], xy[end, 1] - xy[start, 1]
        # Distances are multiplied by the chord's length.
        farthest, max_distance = start, tolerance * np.hypot(dx, dy)
        for index in range(start + 1, end):
            distance = abs((xy[index, 0] - xy[start, 0]) * dy - (xy[index, 1] - xy[start, 1]) * dx)
            if distance > max_distance:
                farthest, max_distance = index, distance
        if farthest > start:
            pending_ends.append(farthest)
        else:
            start = pending_ends.pop()
            simplified[length] = xy[start]
            length += 1
    return length
