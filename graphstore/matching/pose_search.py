"""The wide search: a coarse vote over every rotation, a wide range of scales, and large shifts.

It only proposes poses. Each reference is then moved into the probe's ROI, and scored as any other.
"""

from typing import NamedTuple

import cv2
import numpy as np

from .._utils.arrays import Bytes, Floats
from .._utils.jit import kernel
from ..model.graph import ROI_SIZE
from .direction_maps import COARSE_CELL_SIZE, DIRECTION_COUNT, MAP_MARGIN, MAX_MAP_VALUE, DirectionMaps
from .path_alignment import WINDOW_RADIUS, Warp, decode_shift
from .path_points import COORDINATE_STEP, decode_points
from .simd import WINDOW_SIZE, sum_windows

# The steps are within the range that `align_points` then corrects.
ROTATIONS = np.exp(2j * np.pi * np.arange(36) / 36)
SCALES = 1.13 ** np.arange(-4, 5)
LINEAR_PARTS = np.outer(ROTATIONS, SCALES).ravel()
# Most captures are nearly upright, so the best upright poses are kept even if chance peaks outvote them.
IS_UPRIGHT = np.abs(np.angle(LINEAR_PARTS)) < np.radians(25)
UPRIGHT_POSE_COUNT, TURNED_POSE_COUNT = 3, 3
# In ROI units. A window covers shifts of up to WINDOW_RADIUS cells.
CELL_SIZE = 5.6
# A map holds the window around any corner of the ROI at the largest scale, so kernels need no clamping.
MAP_SIZE = 2 * (int(SCALES[-1] * ROI_SIZE / 2**0.5 / CELL_SIZE) + WINDOW_RADIUS + 2)
MAP_GAIN = 1.5  # restores the contrast that interpolation loses
POINT_STRIDE = 2


class Pose(NamedTuple):
    """Maps z to `linear` * z + `shift`, with z relative to the ROI's centre."""

    linear: complex
    shift: complex


def render_wide_maps(coarse_maps: DirectionMaps) -> DirectionMaps:
    """Resample `coarse_maps` to (DIRECTION_COUNT, MAP_SIZE, MAP_SIZE), with the ROI in the middle."""
    step = CELL_SIZE / COARSE_CELL_SIZE
    offset = MAP_MARGIN + ROI_SIZE / 2 / COARSE_CELL_SIZE - step * MAP_SIZE / 2
    to_coarse = np.array([[step, 0, offset], [0, step, offset]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    maps = [
        cv2.warpAffine(plane, to_coarse, (MAP_SIZE, MAP_SIZE), flags=flags)
        for plane in coarse_maps * np.float32(MAP_GAIN)
    ]
    return np.asarray(np.rint(maps).clip(-MAX_MAP_VALUE, MAX_MAP_VALUE), np.int8)


def propose_poses(wide_maps: DirectionMaps, features: Bytes) -> list[Pose]:
    """Return the poses at which the points of `features` agree best with `wide_maps`."""
    votes, shifts = _vote_on_shifts(wide_maps, features, LINEAR_PARTS)
    order = np.argsort(-votes, kind="stable")
    is_upright = IS_UPRIGHT[order]
    selected = *order[is_upright][:UPRIGHT_POSE_COUNT], *order[~is_upright][:TURNED_POSE_COUNT]
    return [Pose(complex(LINEAR_PARTS[index]), complex(shifts[index])) for index in selected]


def apply_inverse_pose(xy: Floats, pose: Pose) -> Floats:
    """Return the points that `pose` maps to `xy`, (n, 2)."""
    centre = (1 + 1j) * (ROI_SIZE - 1) / 2
    points = (xy @ np.array([1, 1j]) - centre - pose.shift) / pose.linear + centre
    return np.column_stack([points.real, points.imag]).astype(xy.dtype)


@kernel
def _vote_on_shifts(maps: DirectionMaps, features: Bytes, linear_parts: Warp) -> tuple[Floats, Warp]:
    """Return the highest vote of each linear part, and the shift that has it."""
    points, _ = decode_points(features)
    cells_per_step = np.float32(COORDINATE_STEP / CELL_SIZE)
    x = (points[0, ::POINT_STRIDE].astype(np.float32) - np.float32(128)) * cells_per_step
    y = (points[1, ::POINT_STRIDE].astype(np.float32) - np.float32(128)) * cells_per_step
    directions = points[2, ::POINT_STRIDE].astype(np.int32)
    origin = np.float32(MAP_SIZE / 2 - WINDOW_RADIUS + 0.5)
    window_offsets, scratch = np.empty(len(x), np.int32), np.empty(WINDOW_SIZE**2, np.int16)
    votes, shifts = np.empty(len(linear_parts)), np.empty(len(linear_parts), np.complex128)
    for index, linear in enumerate(linear_parts):
        real, imag = np.float32(linear.real), np.float32(linear.imag)
        # In units of pi / 256, made positive, plus half a direction bin for rounding.
        rotation = np.int32(np.arctan2(imag, real) / np.pi * 256 + 256 + 128 / DIRECTION_COUNT)
        for i in range(len(x)):
            column = np.int32(origin + real * x[i] - imag * y[i])
            row = np.int32(origin + imag * x[i] + real * y[i])
            direction = (((directions[i] + rotation) & 255) * DIRECTION_COUNT) >> 8
            window_offsets[i] = (direction * MAP_SIZE + row) * MAP_SIZE + column
        peak = sum_windows(maps, MAP_SIZE, window_offsets, scratch, WINDOW_SIZE)
        votes[index], shifts[index] = peak >> 8, CELL_SIZE * decode_shift(peak)
    return votes, shifts
