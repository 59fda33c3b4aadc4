"""Statistics of an image's lines and edges at one scale. Only `contrast` depends on the image's contrast.

Palm skin has long dark lines in several directions, spread over its whole area, and no step edges.
Noise has no lines; objects and scenes have edges, and concentrate their detail in a few regions; fabric
and text repeat one or two directions.
"""

from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Floats
from .._utils.jit import kernel

# Keeps ratios and logarithms finite where the image is constant. Constants are float32 so that the loops
# vectorise.
MIN_RESPONSE = np.float32(1e-6)
ONE, TWO = np.float32(1), np.float32(2)
# A band saturates at this multiple of its mean magnitude, so that a ring, a mole or a mark cannot dominate.
SATURATION_RATIO = 2
BLOCK_SIDE = 5  # pixels
COHERENCE_BLOCKS_PER_SIDE = 8
MIN_BLOCK_AREA = 10
# Added before a logarithm, relative to the mean line strength.
RELATIVE_OFFSET = 0.05
# Pixels between a point of a line and the points that it is compared with.
DISTANCE_ALONG = 3.5
DISTANCE_ACROSS = 2.3
PROFILE_SAMPLES_PER_SIDE = 40


class LineStatistics(NamedTuple):
    """Line strength is the difference of the Hessian's eigenvalues. Edge strength is the gradient's norm."""

    contrast: float  # log of the band's mean magnitude
    line_ratio: float  # log of the mean line strength over that magnitude
    darkness: float  # the correlation of the Laplacian with line strength: positive if lines are dark
    faint_darkness: float  # the same with saturated responses, so that faint lines count too
    dark_fraction: float  # of the line strength, in dark lines
    bright_fraction: float
    edge_ratio: float  # log of the mean edge strength over the mean line strength
    edge_peak: float  # log of the fourth moment of relative edge strength over the second
    grid_alignment: float  # of all lines with two perpendicular directions, 0 to 1
    edge_alignment: float  # of all edges with one direction, 0 to 1
    edge_coherence: float  # the same within blocks
    block_variation: float  # log of the standard deviation of the blocks' log mean line strength
    dark_continuity: float  # the agreement of a dark line's direction with that further along it
    dark_persistence: float  # how far a dark line is still dark further along it, -1 to 1
    flank_correlation: float  # of the Laplacian on a line with that on its flanks: negative for stripes
    flank_asymmetry: float  # 0 for a line, whose flanks are equal, and higher beside a step edge


class _Derivatives(NamedTuple):
    """Flattened maps that are 0 outside the mask. `cos` and `sin` are the Hessian's double-angle terms."""

    laplacian: Floats
    cos: Floats
    sin: Floats
    line_strength: Floats
    dx: Floats
    dy: Floats
    edge_strength: Floats


def compute_line_statistics(band: Floats, mask: Floats) -> LineStatistics:
    """Return the statistics of a band-pass filtered image over `mask`.

    Args:
        band: (N, N) float32, where N is a multiple of 40.
        mask: (N, N) float32 of 0 and 1, with 0 along the border and 1 somewhere.
    """
    return LineStatistics(*_compute_statistics(band.ravel(), mask.ravel(), len(band)))


@kernel
def compute_edge_fraction(band: Floats, mask: Floats, threshold: float) -> float:
    """Return the fraction of `mask` where the gradient of `band` exceeds `threshold`, with a soft transition.

    The arrays are as for `compute_line_statistics`, and contiguous. The gradient spans two pixels.
    """
    total = np.float32(0)
    threshold_power = np.float32(threshold**4)
    for y in range(1, len(band) - 1):
        above, row, below, inside = band[y - 1], band[y], band[y + 1], mask[y]
        for x in range(len(row) - 2):
            dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            power = (dx * dx + dy * dy) * (dx * dx + dy * dy)
            total += inside[x + 1] * power / (power + threshold_power)
    return float(total / _sum_values(mask.ravel()))


@kernel
def _compute_statistics(band: Floats, mask: Floats, side: int) -> tuple[Any, ...]:
    area = _sum_values(mask)
    magnitude = MIN_RESPONSE
    for index in range(len(band)):
        magnitude += abs(band[index]) * mask[index] / area
    knee = np.float32(SATURATION_RATIO * magnitude)
    saturated = np.empty_like(band)
    for index in range(len(band)):
        saturated[index] = band[index] / np.sqrt(band[index] * band[index] + knee * knee)

    derivatives = _compute_derivatives(saturated, mask, side)
    line_mean = np.float32(_sum_values(derivatives.line_strength) / area + MIN_RESPONSE)
    edge_mean = np.float32(_sum_values(derivatives.edge_strength) / area + MIN_RESPONSE)
    return (
        _compute_moments(derivatives, area, magnitude, line_mean, edge_mean)
        + _compute_orientation_statistics(derivatives, mask, side, line_mean, edge_mean)
        + _compute_profile_statistics(derivatives, side, line_mean)
    )


@kernel
def _sum_values(values: Floats) -> np.float32:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@kernel
def _compute_derivatives(band: Floats, mask: Floats, side: int) -> _Derivatives:
    maps = np.zeros((7, len(band)), np.float32)
    start = side + 1
    # Slices keep the indices non-negative, which lets the loops vectorise.
    above, row, below, inside = band, band[side:], band[2 * side :], mask[start:]
    laplacian, cos, sin, line_strength = maps[0, start:], maps[1, start:], maps[2, start:], maps[3, start:]
    dx, dy, edge_strength = maps[4, start:], maps[5, start:], maps[6, start:]
    count = len(band) - 2 * start
    for x in range(count):
        horizontal, vertical = row[x] + row[x + 2], above[x + 1] + below[x + 1]
        laplacian[x] = inside[x] * (horizontal + vertical - TWO * TWO * row[x + 1])
        cos[x] = inside[x] * (horizontal - vertical)
    for x in range(count):
        sin[x] = inside[x] * (above[x] + below[x + 2] - above[x + 2] - below[x]) / TWO
        line_strength[x] = np.sqrt(cos[x] * cos[x] + sin[x] * sin[x])
    for x in range(count):
        dx[x] = inside[x] * (row[x + 2] - row[x])
        dy[x] = inside[x] * (below[x + 1] - above[x + 1])
        edge_strength[x] = np.sqrt(dx[x] * dx[x] + dy[x] * dy[x])
    return _Derivatives(maps[0], maps[1], maps[2], maps[3], maps[4], maps[5], maps[6])


@kernel
def _compute_moments(
    derivatives: _Derivatives,
    area: np.float32,
    magnitude: np.float32,
    line_mean: np.float32,
    edge_mean: np.float32,
) -> tuple[Any, ...]:
    """Return the fields of LineStatistics from `contrast` to `edge_peak`."""
    saturated_sum = ridge_sum = signed_ridge_sum = laplacian_product = MIN_RESPONSE
    laplacian_energy = line_energy = edge_energy = edge_moment = MIN_RESPONSE
    laplacians, lines, edges = derivatives.laplacian, derivatives.line_strength, derivatives.edge_strength
    for index in range(len(lines)):
        laplacian, line = laplacians[index] / line_mean, lines[index] / line_mean
        edge = edges[index] / edge_mean
        saturated_sum += laplacian * line / ((ONE + abs(laplacian)) * (ONE + line))
        # This is high on a line, and 0 both on a blob and on a saddle.
        ridge = min(abs(laplacian), line)
        ridge_sum += ridge
        signed_ridge_sum += np.copysign(ridge, laplacian)
        laplacian_product += laplacian * line
        laplacian_energy += laplacian * laplacian
        line_energy += line * line
        edge_energy += edge * edge
        edge_moment += (edge * edge) * (edge * edge)
    return (
        np.log(magnitude),
        np.log(line_mean),
        laplacian_product / np.sqrt(laplacian_energy * line_energy),
        saturated_sum / area,
        (ridge_sum + signed_ridge_sum) / (2 * area),
        (ridge_sum - signed_ridge_sum) / (2 * area),
        np.log(edge_mean / line_mean),
        np.log(edge_moment / edge_energy),
    )


@kernel
def _sum_blocks(values: Floats, side: int, block_side: int) -> Floats:
    """Return the sums of a flattened (side, side) map over square blocks, flattened too."""
    block_count = side // block_side
    sums = np.zeros(block_count * block_count, np.float32)
    for block_y in range(block_count):
        column_sums = np.zeros(side, np.float32)
        for y in range(block_y * block_side, (block_y + 1) * block_side):
            row = values[y * side :]
            for x in range(side):
                column_sums[x] += row[x]
        for block_x in range(block_count):
            for x in range(block_x * block_side, (block_x + 1) * block_side):
                sums[block_y * block_count + block_x] += column_sums[x]
    return sums


@kernel
def _compute_orientation_statistics(
    derivatives: _Derivatives, mask: Floats, side: int, line_mean: np.float32, edge_mean: np.float32
) -> tuple[Any, ...]:
    """Return the fields of LineStatistics from `grid_alignment` to `block_variation`.

    Each pixel's direction has a weight from 0 to 1 that saturates with strength.
    """
    cos, sin, lines = derivatives.cos, derivatives.sin, derivatives.line_strength
    line_weight = grid_cos = grid_sin = MIN_RESPONSE
    for index in range(len(mask)):
        line = lines[index]
        scale = ONE / ((line + MIN_RESPONSE) * (line + line_mean))
        line_weight += scale * line * line
        grid_cos += scale * (cos[index] * cos[index] - sin[index] * sin[index])
        grid_sin += scale * TWO * cos[index] * sin[index]

    dx, dy, edges = derivatives.dx, derivatives.dy, derivatives.edge_strength
    edge_weight = MIN_RESPONSE
    edge_cos, edge_sin = np.empty_like(mask), np.empty_like(mask)
    for index in range(len(mask)):
        edge = edges[index]
        scale = ONE / ((edge + MIN_RESPONSE) * (edge + edge_mean))
        edge_weight += scale * edge * edge
        edge_cos[index] = scale * (dx[index] * dx[index] - dy[index] * dy[index])
        edge_sin[index] = scale * TWO * dx[index] * dy[index]
    block_cos = _sum_blocks(edge_cos, side, side // COHERENCE_BLOCKS_PER_SIDE)
    block_sin = _sum_blocks(edge_sin, side, side // COHERENCE_BLOCKS_PER_SIDE)

    areas, line_sums = _sum_blocks(mask, side, BLOCK_SIDE), _sum_blocks(lines, side, BLOCK_SIDE)
    count = log_sum = log_energy = MIN_RESPONSE
    for block in range(len(areas)):
        if areas[block] >= MIN_BLOCK_AREA:
            log_mean = np.log(line_sums[block] / (areas[block] * line_mean) + RELATIVE_OFFSET)
            count += 1
            log_sum += log_mean
            log_energy += log_mean**2
    return (
        np.hypot(grid_cos, grid_sin) / line_weight,
        np.hypot(_sum_values(block_cos), _sum_values(block_sin)) / edge_weight,
        _sum_values(np.hypot(block_cos, block_sin)) / edge_weight,
        np.log(log_energy / count - (log_sum / count) ** 2 + RELATIVE_OFFSET**2) / 2,
    )


@kernel
def _compute_profile_statistics(
    derivatives: _Derivatives, side: int, line_mean: np.float32
) -> tuple[Any, ...]:
    """Return the fields of LineStatistics from `dark_continuity`, by sampling along and across each line."""
    laplacians, cos, sin, lines = derivatives[:4]
    weight_sum = dark_weight = dark_agreement = MIN_RESPONSE
    persistence = flank_correlation = flank_asymmetry = MIN_RESPONSE
    stride, last = max(1, side // PROFILE_SAMPLES_PER_SIDE), len(lines) - 1
    for y in range(0, side, stride):
        for index in range(y * side, (y + 1) * side, stride):
            if lines[index] == 0:
                continue
            ridge = min(abs(laplacians[index]), lines[index])
            weight = (ridge / (ridge + line_mean)) ** 2
            polarity = np.copysign(ONE, laplacians[index])
            unit_cos, unit_sin = cos[index] / lines[index], sin[index] / lines[index]
            # The half angle is the direction across a dark line, and along a bright one.
            normal_x = np.sqrt(abs(ONE + polarity * unit_cos) / TWO)
            normal_y = np.copysign(np.sqrt(abs(ONE - polarity * unit_cos) / TWO), polarity * unit_sin)
            along = round(DISTANCE_ALONG * normal_x) * side - round(DISTANCE_ALONG * normal_y)
            across = round(DISTANCE_ACROSS * normal_y) * side + round(DISTANCE_ACROSS * normal_x)

            dark = weight * (ONE + polarity) / TWO
            for other in (max(index - abs(along), 0), min(index + abs(along), last)):
                agreement = (unit_cos * cos[other] + unit_sin * sin[other]) / (lines[other] + line_mean)
                dark_agreement += dark * agreement
                persistence += dark * laplacians[other] / (abs(laplacians[other]) + line_mean)
            dark_weight += dark
            weight_sum += weight

            left, right = laplacians[max(index - abs(across), 0)], laplacians[min(index + abs(across), last)]
            flank_magnitude = abs(left) + abs(right)
            flank_correlation += weight * polarity * (left + right) / (flank_magnitude + line_mean)
            profile_magnitude = flank_magnitude + TWO * abs(laplacians[index]) + MIN_RESPONSE
            flank_asymmetry += weight * abs(left - right) / profile_magnitude
    return (
        dark_agreement / (2 * dark_weight),
        persistence / (2 * dark_weight),
        flank_correlation / weight_sum,
        flank_asymmetry / weight_sum,
    )
