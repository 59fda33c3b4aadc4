"""The veins, creases and tissue texture of one generated palm, as weighted points.

A position is a complex number, in canonical pixels from the palm's centre. The fingers point along the
negative imaginary axis, which is up. The order of the random draws determines the images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Floats, Ints
from .._utils.jit import kernel

Points = NDArray[np.complex128]

HALF_EXTENT = 128  # veins fill a square with this half-width
POINT_SPACING = 1.5
CELL_SIZE = 4  # a vein ends when it enters a cell that another vein occupies
EMPTY_CELL = -1
START_CANDIDATE_COUNT = 4
CREASE_COUNT = 10
POINTS_PER_CREASE = 50

# The depth layers, and the Gaussian blur of each.
CREASE_LAYER, FINE_VEIN_LAYER, BROAD_VEIN_LAYER, TISSUE_LAYER = range(4)
LAYER_SIGMAS = (1.0, 2.2, 3.6, 7.0)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Points that absorb light. Each field has one element per point."""

    points: Points
    layers: Ints  # indices into LAYER_SIGMAS
    absorptions: Floats  # the fraction of light that a curve of such points absorbs on its centreline
    curve_ids: Ints  # equal for the points of one vein or crease


def generate_anatomy(rng: np.random.Generator) -> Anatomy:
    """Generate one palm. No part of the pattern is common to all palms, so any two are independent."""
    vein_parameters = rng.random((int(rng.uniform(150, 190)), 5))
    curvature_noise = rng.standard_normal(int(rng.uniform(3500, 4400)))
    vein_points, vein_ids = _grow_veins(vein_parameters, curvature_noise, rng.uniform(0.03, 0.06))
    # The first veins grow longest, so they are made the broadest and darkest.
    vein_count = vein_ids[-1] + 1
    ranks = np.arange(vein_count) / vein_count + rng.normal(0, 0.15, vein_count)
    strengths = rng.uniform(0.035, 0.05) * rng.uniform(0.6, 1.2, vein_count) * (1.2 - 0.5 * ranks)
    modulation = 1 + 0.3 * np.sin(np.arange(len(vein_ids)) * 0.11 + vein_ids)
    vein_layers = np.where(ranks < 0.15, BROAD_VEIN_LAYER, FINE_VEIN_LAYER)[vein_ids]

    crease_points, crease_absorptions = _generate_creases(rng)

    # Coarse tissue texture, and a fine texture that represents vessels too small to draw.
    texture_layers = np.repeat([TISSUE_LAYER, FINE_VEIN_LAYER], [400, 3000])
    texture_points = _sample_points(rng, len(texture_layers))
    texture_absorptions = rng.normal(0, np.where(texture_layers == TISSUE_LAYER, 0.15, 0.045))

    other_ids = vein_count + np.arange(len(crease_points) + len(texture_points)) // POINTS_PER_CREASE
    return Anatomy(
        points=np.concatenate((vein_points, crease_points, texture_points)),
        layers=np.concatenate((vein_layers, np.full(len(crease_points), CREASE_LAYER), texture_layers)),
        absorptions=np.concatenate(
            (strengths[vein_ids] * modulation, crease_absorptions, texture_absorptions)
        ),
        curve_ids=np.concatenate((vein_ids, other_ids)),
    )


def _generate_creases(rng: np.random.Generator) -> tuple[Points, Floats]:
    """Return the points of all creases, and their absorptions."""
    starts = _sample_points(rng, CREASE_COUNT)[:, None]
    headings = rng.uniform(0, 2 * np.pi, (CREASE_COUNT, 1))
    curvatures = rng.normal(0, 0.4, (CREASE_COUNT, 1))
    fractions = np.linspace(0, 1, POINTS_PER_CREASE)
    directions = np.exp(1j * (headings + curvatures * fractions))
    points = starts + POINT_SPACING * POINTS_PER_CREASE * fractions * directions
    absorptions = rng.normal(0.005, 0.02, (CREASE_COUNT, 1)) * np.sin(np.pi * fractions)
    return points.ravel(), absorptions.ravel()


def _sample_points(rng: np.random.Generator, count: int) -> Points:
    return rng.uniform(-HALF_EXTENT, HALF_EXTENT, 2 * count).view(np.complex128)


@kernel
def _grow_veins(vein_parameters: Floats, curvature_noise: Floats, tortuosity: float) -> tuple[Points, Ints]:
    """Return the points of a vein network, and each point's vein id.

    A vein starts at the candidate position farthest from all other veins, and grows in both directions until
    it meets another vein or reaches its length. Each vein consumes one row of `vein_parameters`, and each
    point one element of `curvature_noise`. Growth stops when either is exhausted.
    """
    grid_size = 2 * HALF_EXTENT // CELL_SIZE + 1
    occupancy = np.full((grid_size, grid_size), EMPTY_CELL)
    max_point_count = len(curvature_noise)
    points, vein_ids = np.empty(max_point_count, np.complex128), np.empty(max_point_count, np.int64)
    point_count = 0
    for vein_id in range(len(vein_parameters)):
        seed_x, seed_y, direction, relative_length, stride = vein_parameters[vein_id]
        start, best_clearance = 0j, -1.0
        for attempt in range(START_CANDIDATE_COUNT):
            x, y = (seed_x + attempt * stride) % 1, (seed_y + attempt * stride * 7) % 1
            candidate = complex(2 * x - 1, 2 * y - 1) * HALF_EXTENT
            clearance = 1e9  # the squared distance to the nearest vein
            for k in range(0, point_count, 4):
                dx, dy = points[k].real - candidate.real, points[k].imag - candidate.imag
                clearance = min(clearance, dx**2 + dy**2)
            if clearance > best_clearance:
                start, best_clearance = candidate, clearance
        for side in range(2):
            initial_heading = np.pi * (direction + side)
            point = start + side * POINT_SPACING * np.exp(1j * initial_heading)
            heading, curvature = initial_heading, 0.0
            for _ in range(int(25 + 60 * relative_length)):
                if point_count == max_point_count or max(abs(point.real), abs(point.imag)) > HALF_EXTENT:
                    break
                points[point_count], vein_ids[point_count] = point, vein_id
                noise = curvature_noise[point_count]
                curvature = 0.85 * curvature + tortuosity * noise + 0.015 * (initial_heading - heading)
                point_count += 1
                row = int(point.imag + HALF_EXTENT) // CELL_SIZE
                column = int(point.real + HALF_EXTENT) // CELL_SIZE
                if occupancy[row, column] not in (EMPTY_CELL, vein_id):
                    break
                occupancy[row, column] = vein_id
                heading += curvature
                point += POINT_SPACING * np.exp(1j * heading)
    return points[:point_count], vein_ids[:point_count]
