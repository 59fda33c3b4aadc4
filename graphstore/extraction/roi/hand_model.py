"""A deformable outline of a left or right hand, as probes of an edge field.

Points are complex numbers, in spans between the outer finger valleys. The origin is midway between those
valleys, and the imaginary axis points to the wrist.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..._utils.arrays import Floats, Ints
from .parameters import Resolution

type Points = NDArray[np.complexfloating]
type PalmSide = tuple[tuple[float, float], tuple[float, float], float, float]

VALLEYS = np.array([-0.5, -0.14j, 0.5])
FINGER_BASES = np.array([-0.7 + 0.02j, -0.24 - 0.1j, 0.24 - 0.1j, 0.7 + 0.02j])
# The range of each finger's angle, in degrees clockwise from the palm's axis.
FINGER_ANGLE_RANGES = ((-38, 6), (-20, 10), (-10, 20), (-6, 38))
FINGER_LENGTHS = (1.05, 1.35, 1.35, 1.05)  # as far as they are probed
FINGER_ORDER = (1, 2, 0, 3)  # of the parts: the inner fingers, which vary least, come first
FINGER_HALF_WIDTH = 0.17
FINGER_TAPER = 0.02  # of the half width, per span
PALM_CENTRE = 0.85j
PALM_RADIUS = 0.62  # of the disc that is smooth in any hand
# Straight pieces of the palm's right side, beside the knuckles and the heel: the range of distances from the
# axis at the top and at the bottom, and the depths of both.
PALM_SIDES = (((0.76, 0.95), (0.72, 1.0), 0.15, 0.85), ((0.78, 1.02), (0.62, 0.95), 0.9, 1.6))

# Relative to one span of a finger's edge. They were fitted to the odd subjects of `benchmarks.clutter`.
SIDE_WEIGHT = 1.35  # per span
FINGER_SKIN_WEIGHT = 1.2  # per span
VALLEY_FLOOR_WEIGHT = 0.4  # per probe
VALLEY_SKIN_WEIGHT = 0.18  # per probe
PALM_SKIN_WEIGHT = 7.5


@dataclass(frozen=True)
class Variant:
    """One shape of one part: an axis, and its probes."""

    start: complex
    direction: complex  # a unit vector
    points: Points
    edge_weights: Points  # the weight, times the square of the expected edge's unit normal
    roughness_weights: Floats


@dataclass(frozen=True, eq=False)
class HandModel:
    """Parts whose scores add. A part's score is that of its best variant.

    The parts are the four fingers, the four pieces of the sides and, with a palm, the three valleys and it.
    """

    variants: list[Variant]
    part_offsets: Ints  # (parts + 1,) into `variants`
    variant_offsets: Ints  # (variants + 1,) into the arrays below, which concatenate the variants' own
    points: Points
    edge_weights: Points
    roughness_weights: Floats


@cache
def build_hand_model(resolution: Resolution) -> HandModel:
    """Return the model at `resolution`. A weight is a length of outline, so scores are in spans."""
    parts = [_build_finger(index, resolution) for index in FINGER_ORDER]
    parts += [_build_palm_side(sign, side, resolution) for side in PALM_SIDES for sign in (-1, 1)]
    if resolution.has_palm:
        parts += [_build_valley(valley) for valley in VALLEYS]
        parts.append([_build_palm()])
    variants = list(itertools.chain.from_iterable(parts))
    return HandModel(
        variants=variants,
        part_offsets=np.cumsum([0, *map(len, parts)]),
        variant_offsets=np.cumsum([0, *(len(variant.points) for variant in variants)]),
        points=np.concatenate([variant.points for variant in variants]).astype(np.complex64),
        edge_weights=np.concatenate([variant.edge_weights for variant in variants]).astype(np.complex64),
        roughness_weights=np.concatenate([variant.roughness_weights for variant in variants]).astype(
            np.float32
        ),
    )


def _create_variant(
    start: complex,
    direction: complex,
    edge_points: Points,
    edge_weight: float,
    smooth_points: Points,
    smooth_weight: float,
) -> Variant:
    """Return probes for edges along `direction` at `edge_points`, and for skin at `smooth_points`."""
    is_edge = np.arange(len(edge_points) + len(smooth_points)) < len(edge_points)
    points = np.concatenate([edge_points, smooth_points])
    return Variant(
        start, direction, points, is_edge * edge_weight * -(direction**2), ~is_edge * -smooth_weight
    )


def _build_finger(index: int, resolution: Resolution) -> list[Variant]:
    spacing = resolution.probe_spacing
    distances = np.arange(0.08, FINGER_LENGTHS[index], spacing)
    angles = np.radians(np.linspace(*FINGER_ANGLE_RANGES[index], resolution.angle_count))
    variants = []
    for angle, shift, ratio in itertools.product(angles, resolution.base_shifts, resolution.width_ratios):
        start, direction = FINGER_BASES[index] + shift, -1j * np.exp(1j * angle)
        axis = start + direction * distances
        across = 1j * direction * ratio * (FINGER_HALF_WIDTH - FINGER_TAPER * distances)
        sides = np.concatenate([axis - across, axis + across])
        variants.append(_create_variant(start, direction, sides, spacing, axis, FINGER_SKIN_WEIGHT * spacing))
    return variants


def _build_palm_side(sign: int, side: PalmSide, resolution: Resolution) -> list[Variant]:
    """A thumb may cover any piece, which then scores about 0."""
    top_range, bottom_range, top_depth, bottom_depth = side
    distances = np.arange(0, bottom_depth - top_depth, resolution.probe_spacing)
    tops, bottoms = (np.linspace(*limits, resolution.side_count) for limits in (top_range, bottom_range))
    variants = []
    for top, bottom in itertools.product(sign * tops + 1j * top_depth, sign * bottoms + 1j * bottom_depth):
        direction = (bottom - top) / abs(bottom - top)
        points = top + direction * distances
        variants.append(
            _create_variant(top, direction, points, SIDE_WEIGHT * resolution.probe_spacing, points[:0], 0)
        )
    return variants


def _build_valley(valley: complex) -> list[Variant]:
    """A valley has a floor across the fingers, and smooth skin below it."""
    variants = []
    for shift in itertools.product((-0.04, 0, 0.04), (-0.05j, 0, 0.05j)):
        floor = valley + sum(shift)
        below = floor + np.array([0.12j, 0.2j, 0.15j - 0.07, 0.15j + 0.07])
        variants.append(
            _create_variant(
                floor, 1, floor + np.array([-0.02, 0.02]), VALLEY_FLOOR_WEIGHT, below, VALLEY_SKIN_WEIGHT
            )
        )
    return variants


def _build_palm() -> Variant:
    grid = np.add.outer(np.arange(-0.6, 0.61, 0.15), 1j * np.arange(0.2, 1.41, 0.15)).ravel()
    points = grid[(abs(grid - PALM_CENTRE) < PALM_RADIUS) | (grid.imag < PALM_CENTRE.imag)]
    return _create_variant(PALM_CENTRE, 1j, points[:0], 0, points, PALM_SKIN_WEIGHT / len(points))
