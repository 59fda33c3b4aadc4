"""A graph rendered as one map per direction: the local vein density minus the background density."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Bytes, Floats, Ints
from .._utils.jit import kernel
from ..model.graph import ROI_SIZE
from .path_points import COORDINATE_STEP, POINT_SPACING, decode_points
from .simd import INT8_GROUP_SIZE, WINDOW_SIZE, add_row

DIRECTION_COUNT = 12
# Padding in cells, so that the window around any point near the ROI is inside the map.
MAP_MARGIN = WINDOW_SIZE // 2 + 2
# The value on an isolated straight vein. Four values must sum within 8 bits, and a whole palm's within 16.
VEIN_PEAK_VALUE = 24
MAX_MAP_VALUE = 127 // INT8_GROUP_SIZE
# The cap on density, relative to that vein, so that crowded veins count little more than one.
MAX_DENSITY = 1.2
DIRECTION_SIGMA_DEGREES = 20.0
MIN_DIRECTION_WEIGHT = 0.08
# In ROI units.
COARSE_CELL_SIZE = 3.4
FINE_CELL_SIZE = 1.0
BACKGROUND_SIGMA = 7.0
KERNEL_RADIUS_SIGMAS = 2.4

DirectionMaps = NDArray[np.int8]


class GaussianKernel(NamedTuple):
    """A separable Gaussian on a grid, tabulated for each of the 256 values of a point's coordinate."""

    cell_size: float  # ROI coordinate x is in column round(x / cell_size + MAP_MARGIN)
    sigma: float
    tap_count: int  # the number of nonzero taps
    first_columns: Ints  # (256,) the first tap's column
    taps: Floats  # (256, WINDOW_SIZE)


def _create_gaussian_kernel(cell_size: float, sigma: float) -> GaussianKernel:
    tap_count = 2 * round(KERNEL_RADIUS_SIGMAS * sigma / cell_size) + 1
    centres = np.arange(256) * COORDINATE_STEP / cell_size + MAP_MARGIN
    first_columns = np.rint(centres).astype(np.int64) - tap_count // 2
    offsets = (first_columns[:, None] + np.arange(WINDOW_SIZE) - centres[:, None]) * cell_size
    taps = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.arange(WINDOW_SIZE) < tap_count)
    return GaussianKernel(cell_size, sigma, tap_count, first_columns, taps.astype(np.float32))


def _compute_direction_weights() -> Floats:
    """Return the weight of each point direction in each map, (DIRECTION_COUNT, 256)."""
    differences = np.arange(256) / 256 - np.arange(DIRECTION_COUNT)[:, None] / DIRECTION_COUNT
    degrees = ((differences + 0.5) % 1 - 0.5) * 180
    return np.asarray(np.exp(-0.5 * (degrees / DIRECTION_SIGMA_DEGREES) ** 2), np.float32)


COARSE_GAUSSIAN = _create_gaussian_kernel(COARSE_CELL_SIZE, sigma=2.7)
FINE_GAUSSIAN = _create_gaussian_kernel(FINE_CELL_SIZE, sigma=1.9)
BACKGROUND_GAUSSIAN = _create_gaussian_kernel(BACKGROUND_SIGMA, sigma=BACKGROUND_SIGMA)
DIRECTION_WEIGHTS = _compute_direction_weights()


@kernel
def render_maps(features: Bytes) -> tuple[DirectionMaps, DirectionMaps]:
    """Return the coarse and the fine maps of a graph's `features`, (DIRECTION_COUNT, size, size) each."""
    return render_points(decode_points(features)[0], np.float32(1))


@kernel
def render_points(points: Bytes, weight: np.float32) -> tuple[DirectionMaps, DirectionMaps]:
    """As `render_maps`, for (3, n) `points` in any order, each of which counts `weight` times."""
    weights = DIRECTION_WEIGHTS * weight
    background_size = _get_map_size(BACKGROUND_GAUSSIAN)
    background = np.empty((DIRECTION_COUNT, background_size, background_size), np.float32)
    point_indices = np.empty((DIRECTION_COUNT, points.shape[1] + 1), np.uint32)
    point_counts = np.zeros(DIRECTION_COUNT, np.int64)
    for direction in range(DIRECTION_COUNT):
        # List this map's points without a branch, which would be mispredicted half the time.
        count = 0
        for i in range(points.shape[1]):
            point_indices[direction, count] = i
            count += DIRECTION_WEIGHTS[direction, points[2, i]] > MIN_DIRECTION_WEIGHT
        point_counts[direction] = count
        indices = point_indices[direction, :count]
        _splat_points(points, indices, weights[direction], BACKGROUND_GAUSSIAN, background[direction])
    return (
        _render_level(
            points, point_indices, point_counts, weights, COARSE_GAUSSIAN, background, BACKGROUND_GAUSSIAN
        ),
        _render_level(
            points, point_indices, point_counts, weights, FINE_GAUSSIAN, background, BACKGROUND_GAUSSIAN
        ),
    )


@kernel
def sample_maps(fine_maps: DirectionMaps, points: Floats) -> Ints:
    """Return the value of `fine_maps` at each of the `points` of `project_points`, or 0 outside the maps."""
    values = np.zeros(points.shape[1], np.int32)
    size = fine_maps.shape[1]
    for i in range(points.shape[1]):
        column, row = points[0, i] + (MAP_MARGIN + 0.5), points[1, i] + (MAP_MARGIN + 0.5)
        if 0 <= column < size and 0 <= row < size:
            direction = int(points[2, i] * (DIRECTION_COUNT / 256) + 0.5) % DIRECTION_COUNT
            values[i] = fine_maps[direction, int(row), int(column)]
    return values


@kernel
def _render_level(
    points: Bytes,
    point_indices: Ints,
    point_counts: Ints,
    weights: Floats,
    gaussian: GaussianKernel,
    background: Floats,
    background_gaussian: GaussianKernel,
) -> DirectionMaps:
    """Render the points with `gaussian`, subtract the bilinearly upsampled `background`, and quantise."""
    size = _get_map_size(gaussian)
    density = np.empty((size, size), np.float32)
    # Each cell's position in the background.
    positions = np.maximum(
        (np.arange(size) - MAP_MARGIN) * gaussian.cell_size / background_gaussian.cell_size + MAP_MARGIN, 0
    )
    floors, fractions = positions.astype(np.uint32), (positions % 1).astype(np.float32)
    upsampled_rows = np.zeros((background.shape[1], size), np.float32)
    maps = np.empty((DIRECTION_COUNT, size, size), np.int8)
    for direction in range(DIRECTION_COUNT):
        indices = point_indices[direction, : point_counts[direction]]
        _splat_points(points, indices, weights[direction], gaussian, density)
        for y in range(floors[0], floors[-1] + 2):
            source_row, upsampled_row = background[direction, y], upsampled_rows[y]
            for x in range(size):
                left, right = source_row[floors[x]], source_row[floors[x] + np.uint32(1)]
                upsampled_row[x] = left + fractions[x] * (right - left)
        for y in range(size):
            above, below, fraction = upsampled_rows[floors[y]], upsampled_rows[floors[y] + 1], fractions[y]
            density_row, map_row = density[y], maps[direction, y]
            for x in range(size):
                sigma_ratio = np.float32(gaussian.sigma / background_gaussian.sigma)
                expected = sigma_ratio * (above[x] + fraction * (below[x] - above[x]))
                value = max(min(density_row[x], np.float32(MAX_DENSITY)) - expected, np.float32(-1))
                # The offset makes the value positive, so that truncation rounds to nearest.
                map_row[x] = np.int32(value * np.float32(VEIN_PEAK_VALUE) + np.float32(128.5)) - np.int32(128)
    return maps


@kernel
def _get_map_size(gaussian: GaussianKernel) -> int:
    return int(ROI_SIZE / gaussian.cell_size) + 2 * MAP_MARGIN + 4


@kernel
def _splat_points(
    points: Bytes, indices: Ints, direction_weights: Floats, gaussian: GaussianKernel, density: Floats
) -> None:
    """Overwrite `density` with the points at `indices`, scaled so that a straight vein peaks at 1."""
    density.fill(0)
    scale = np.float32(POINT_SPACING / (gaussian.sigma * np.sqrt(2 * np.pi)))
    first_columns, taps = gaussian.first_columns, gaussian.taps
    for i in indices:
        x, y, weight = points[0, i], points[1, i], scale * direction_weights[points[2, i]]
        for j in range(gaussian.tap_count):
            offset = (first_columns[y] + j) * len(density) + first_columns[x]
            add_row(density, offset, taps, x * WINDOW_SIZE, weight * taps[y, j])
