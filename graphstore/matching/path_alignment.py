"""Alignment of one graph's points with another's direction maps: a rigid search, then a non-rigid warp.

Each block of points votes on every shift in a window. A warp is the displacement of each block's centre,
(BLOCK_COUNT,) complex with x real and y imaginary. Within a block it is affine, with the gradient given by
the neighbouring blocks. A window is identified by the flat offset of its top left element.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Bytes, Floats, Ints
from .._utils.jit import kernel
from ..model.graph import ROI_SIZE
from .direction_maps import DIRECTION_COUNT, FINE_CELL_SIZE, MAP_MARGIN, DirectionMaps
from .path_points import BLOCK_COUNT, BLOCKS_PER_SIDE, COORDINATE_STEP
from .simd import WINDOW_SIZE, sum_windows

Warp = NDArray[np.complexfloating[Any, Any]]
# (origin, x_axis, y_axis) maps the point (x, y) to origin + x * x_axis + y * y_axis.
Affine = tuple[complex, complex, complex]

BLOCK_SIZE = ROI_SIZE / BLOCKS_PER_SIDE
WINDOW_RADIUS = WINDOW_SIZE // 2
# Each block's centre, relative to the ROI's centre.
_block_indices = np.indices((BLOCKS_PER_SIDE, BLOCKS_PER_SIDE)).reshape(2, -1).T
BLOCK_CENTRES = (_block_indices - BLOCKS_PER_SIDE // 2) @ (1j, 1) * BLOCK_SIZE
# The accumulator has one tile per block: its votes, padded with zeros so that a window may be displaced. A
# row is one cache line, and adjacent tiles share their padding rows, so that it all fits in the L1 cache.
TILE_STRIDE = 2 * WINDOW_SIZE
TILE_PADDING = 3
TILE_ROW_COUNT = WINDOW_SIZE + TILE_PADDING
# The offset of each block's votes. One extra tile holds the penalty of each shift.
_tile_rows = np.arange(BLOCK_COUNT + 1) * TILE_ROW_COUNT + TILE_PADDING
VOTE_OFFSETS = (_tile_rows * TILE_STRIDE + WINDOW_RADIUS).astype(np.int32)
# Per squared cell of shift.
SHIFT_PENALTY = 3.0
INVERSE_WARP_ITERATIONS = 6


def compute_pose_offsets(warps: Warp, cell_size: float) -> Ints:
    """Return, for each rigid warp and block, the window that aligns its votes with the other blocks'."""
    shifts = np.rint([warps.real / cell_size, warps.imag / cell_size])
    dx, dy = np.clip(shifts, -TILE_PADDING, TILE_PADDING).astype(np.int32)
    return np.asarray(VOTE_OFFSETS[:-1] + dy * TILE_STRIDE + dx)


def build_neighbourhoods(*radii: float) -> Ints:
    """Return one row per block: a count, followed by the offsets of the tiles that determine its shift.

    These are the penalty tile, and each block's tile once for each of `radii` (in blocks) that includes it.
    """
    distances = np.abs(BLOCK_CENTRES[:, None] - BLOCK_CENTRES) / BLOCK_SIZE
    neighbourhoods = np.zeros((BLOCK_COUNT, len(radii) * BLOCK_COUNT + 2), np.int32)
    for block, row in enumerate(neighbourhoods):
        offsets = [VOTE_OFFSETS[-1]]
        for radius in radii:
            offsets.extend(VOTE_OFFSETS[:-1][distances[block] <= radius])
        row[0] = len(offsets)
        row[1 : len(offsets) + 1] = offsets
    return neighbourhoods


def create_accumulator() -> Ints:
    """Return a flat accumulator with no votes, and with the penalty tile filled in."""
    votes = np.zeros((BLOCK_COUNT + 1, TILE_ROW_COUNT, TILE_STRIDE), np.int16)
    squared_shifts = ((np.indices((WINDOW_SIZE, WINDOW_SIZE)) - WINDOW_RADIUS) ** 2).sum(0)
    votes[-1, TILE_PADDING:, WINDOW_RADIUS:-WINDOW_RADIUS] = -SHIFT_PENALTY * squared_shifts
    return votes.ravel()


@kernel
def apply_affine(
    points: Bytes,
    start: int,
    stop: int,
    affine: Affine,
    cell_size: float,
    map_size: int,
    window_offsets: Ints,
) -> None:
    """Write the window around each transformed point to `window_offsets[start:stop]`, clamped to the maps."""
    origin = np.complex64(affine[0] * (1 / cell_size) + (1 + 1j) * (MAP_MARGIN - WINDOW_RADIUS + 0.5))
    x_axis = np.complex64(affine[1] * (COORDINATE_STEP / cell_size))
    y_axis = np.complex64(affine[2] * (COORDINATE_STEP / cell_size))
    # The small-angle rotation in units of pi / 256, made positive, plus half a direction bin for rounding.
    rotation = np.int32((affine[1].imag - affine[2].real) / 2 * 256 / np.pi + 256 + 128 / DIRECTION_COUNT)
    lower, upper = np.float32(0), np.float32(map_size - WINDOW_SIZE)
    for i in range(np.uint64(start), np.uint64(stop)):
        x, y = np.float32(points[0, i]), np.float32(points[1, i])
        column = np.int32(min(max(origin.real + x * x_axis.real + y * y_axis.real, lower), upper))
        row = np.int32(min(max(origin.imag + x * x_axis.imag + y * y_axis.imag, lower), upper))
        direction = (((points[2, i] + rotation) & 255) * DIRECTION_COUNT) >> 8
        window_offsets[i] = (direction * map_size + row) * map_size + column


@kernel
def compute_block_affine(warp: Warp, block: int) -> Affine:
    """Return the affine transform that `warp` applies within `block`."""
    row, column = divmod(block, BLOCKS_PER_SIDE)
    left, top = max(column - 1, 0), max(row - 1, 0)
    right, bottom = min(column + 1, BLOCKS_PER_SIDE - 1), min(row + 1, BLOCKS_PER_SIDE - 1)
    x_difference = warp[row * BLOCKS_PER_SIDE + right] - warp[row * BLOCKS_PER_SIDE + left]
    x_axis = 1 + x_difference * (1 / ((right - left) * BLOCK_SIZE))
    y_difference = warp[bottom * BLOCKS_PER_SIDE + column] - warp[top * BLOCKS_PER_SIDE + column]
    y_axis = 1j + y_difference * (1 / ((bottom - top) * BLOCK_SIZE))
    centre = BLOCK_CENTRES[block] + (1 + 1j) * (ROI_SIZE / 2)
    return centre + warp[block] - centre.real * x_axis - centre.imag * y_axis, x_axis, y_axis


@kernel
def apply_warp(points: Bytes, block_offsets: Ints, warp: Warp, map_size: int, window_offsets: Ints) -> None:
    """Write each warped point's window in the fine maps to `window_offsets`."""
    for block in range(BLOCK_COUNT):
        start, stop = block_offsets[block], block_offsets[block + 1]
        affine = compute_block_affine(warp, block)
        apply_affine(points, start, stop, affine, FINE_CELL_SIZE, map_size, window_offsets)


@kernel
def apply_inverse_warp(xy: Floats, warp: Warp) -> Floats:
    """Return the points that `warp` maps to `xy`, (n, 2), by fixed-point iteration."""
    source_xy = xy.copy()
    for i in range(len(xy)):
        target = estimate = complex(xy[i, 0], xy[i, 1])
        for _ in range(INVERSE_WARP_ITERATIONS):
            column = min(max(int(estimate.real / BLOCK_SIZE), 0), BLOCKS_PER_SIDE - 1)
            row = min(max(int(estimate.imag / BLOCK_SIZE), 0), BLOCKS_PER_SIDE - 1)
            origin, x_axis, y_axis = compute_block_affine(warp, row * BLOCKS_PER_SIDE + column)
            estimate += target - (origin + estimate.real * x_axis + estimate.imag * y_axis)
        source_xy[i, 0], source_xy[i, 1] = estimate.real, estimate.imag
    return source_xy


@kernel
def accumulate_votes(maps: DirectionMaps, window_offsets: Ints, block_offsets: Ints, votes: Ints) -> None:
    """Write to `votes`, for each block and shift, the sum of `maps` at the block's points."""
    for block in range(BLOCK_COUNT):
        block_windows = window_offsets[block_offsets[block] : block_offsets[block + 1]]
        sum_windows(maps, maps.shape[1], block_windows, votes[VOTE_OFFSETS[block] :], TILE_STRIDE)


@kernel
def compute_vote_variance(votes: Ints) -> float:
    """Return the variance of the total vote over all shifts, which estimates chance correlation."""
    total = np.float32(0)
    for block in range(BLOCK_COUNT):
        start = VOTE_OFFSETS[block]
        for i in range(np.uint64(start), np.uint64(start + WINDOW_SIZE * TILE_STRIDE)):
            total += np.float32(votes[i]) * np.float32(votes[i])
    return float(total) / WINDOW_SIZE**2


@kernel
def decode_shift(peak: int) -> complex:
    """Return the shift, in cells, of a `peak` from `sum_windows`."""
    return complex((peak & 15) - WINDOW_RADIUS, ((peak >> 4) & 15) - WINDOW_RADIUS)


@kernel
def find_best_pose(votes: Ints, pose_offsets: Ints, scratch: Ints) -> tuple[int, int]:
    """Return the highest peak of the total vote over all poses and shifts, and the index of its pose."""
    best = (-(2**31), 0)
    for pose in range(len(pose_offsets)):
        peak = sum_windows(votes, TILE_STRIDE, pose_offsets[pose], scratch, WINDOW_SIZE)
        if peak > best[0]:
            best = (peak, pose)
    return best


@kernel
def refine_warp(votes: Ints, neighbourhoods: Ints, warp: Warp, scratch: Ints) -> None:
    """Add to `warp`, in place, the shift with the highest vote in each block's neighbourhood."""
    for block in range(BLOCK_COUNT):
        tile_offsets = neighbourhoods[block, 1 : 1 + neighbourhoods[block, 0]]
        warp[block] += decode_shift(sum_windows(votes, TILE_STRIDE, tile_offsets, scratch, WINDOW_SIZE))


@kernel
def compute_correlation(maps: DirectionMaps, window_offsets: Ints) -> int:
    """Return the sum of `maps` at the centres of the windows."""
    values = maps.ravel()[WINDOW_RADIUS * maps.shape[1] + WINDOW_RADIUS :]
    total = 0
    for offset in window_offsets:
        total += values[np.uint32(offset)]
    return total
