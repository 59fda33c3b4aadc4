"""The vein map's skeleton, and the first spur removal.

Kernels take the skeleton as a flat array with its `width`, and pixels as flat indices.
"""

import numpy as np
from skimage.morphology import skeletonize

from .._utils.arrays import Ints, Mask
from .._utils.jit import kernel

type PixelIndex = int | np.intp

MAX_NEIGHBOUR_COUNT = 4


def compute_skeleton(veins: Mask, max_spur_length: int) -> Mask:
    """Return the (H, W) centre lines of `veins`, without spurs or fragments of up to `max_spur_length`."""
    skeleton = np.array(skeletonize(veins), order="C")
    # An empty border lets the kernels read neighbours without bounds checks.
    skeleton[[0, -1]] = skeleton[:, [0, -1]] = False
    return _remove_spurs(skeleton.ravel(), skeleton.shape[1], max_spur_length).reshape(skeleton.shape)


@kernel
def find_neighbours(skeleton: Mask, width: int, pixel: PixelIndex, neighbours: Ints) -> int:
    """Write the m-adjacent neighbours of `pixel` to the buffer `neighbours`, and return their count.

    A diagonal neighbour counts only if no 4-neighbour connects to it, so a staircase has no bifurcation.
    """
    count = 0
    for offset in (-width, -1, 1, width):
        if skeleton[pixel + offset]:
            neighbours[count] = pixel + offset
            count += 1
    for row_offset in (-width, width):
        for column_offset in (-1, 1):
            diagonal = pixel + row_offset + column_offset
            if skeleton[diagonal] and not (skeleton[pixel + row_offset] or skeleton[pixel + column_offset]):
                neighbours[count] = diagonal
                count += 1
    return count


@kernel
def trace_path(skeleton: Mask, width: int, start: PixelIndex, second: PixelIndex, path: Ints) -> int:
    """Write the pixels from `start` through `second` to the buffer `path`, and return their count.

    The path stops at an endpoint, at a bifurcation, back at `start`, or when the buffer is full.
    """
    neighbours = np.empty(MAX_NEIGHBOUR_COUNT, np.int64)
    path[0], path[1], length = start, second, 2
    while length < len(path) and path[length - 1] != start:
        if find_neighbours(skeleton, width, path[length - 1], neighbours) != 2:
            break
        path[length] = neighbours[0] if neighbours[0] != path[length - 2] else neighbours[1]
        length += 1
    return length


@kernel
def _remove_spurs(skeleton: Mask, width: int, max_spur_length: int) -> Mask:
    pruned = skeleton.copy()
    neighbours, path = np.empty(MAX_NEIGHBOUR_COUNT, np.int64), np.empty(max_spur_length + 2, np.int64)
    pixels = np.flatnonzero(pruned)
    endpoints = [pixel for pixel in pixels if find_neighbours(pruned, width, pixel, neighbours) <= 1]
    # Shortest first: of two spurs on one bifurcation, the longer is the vein's true end.
    for spur_length in range(1, max_spur_length + 1):
        for endpoint in endpoints:
            if pruned[endpoint] and find_neighbours(pruned, width, endpoint, neighbours) == 1:
                length = trace_path(pruned, width, endpoint, neighbours[0], path)
                if length <= spur_length + 1:
                    pruned[path[: length - 1]] = False
    for pixel in np.flatnonzero(pruned):
        pruned[pixel] = find_neighbours(pruned, width, pixel, neighbours) > 0
    return pruned
