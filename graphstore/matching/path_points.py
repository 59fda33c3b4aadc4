"""The path matcher's features: evenly spaced points along the veins, each with the vein's direction.

Points are (3, n) bytes: x and y in multiples of `COORDINATE_STEP`, and the direction in units of pi / 256.
They are sorted by block, on a square grid of `BLOCK_COUNT` blocks. The features are a header, which holds
each block's offset in the points as uint16 and the ROI's placement as two complex64, followed by the points.
The placement is all zeros if it is unknown.
"""

import numpy as np

from .._utils.arrays import Bytes, Floats, Ints, Mask
from .._utils.jit import kernel
from ..model.graph import ROI_SIZE

# In ROI units.
POINT_SPACING = 3.75
COORDINATE_STEP = ROI_SIZE / 256
BLOCKS_PER_SIDE = 5
BLOCK_COUNT = BLOCKS_PER_SIDE**2
PLACEMENT_OFFSET = 2 * (BLOCK_COUNT + 1)
HEADER_BYTES = PLACEMENT_OFFSET + 16
# Ten times a real palm's count, and more than fit in the ROI. Further points are dropped.
MAX_POINT_COUNT = 8192


@kernel
def encode_paths(path_xy: Floats, path_start: Ints, centre: complex, x_axis: complex) -> Bytes:
    """Return the features of a graph's polylines. `centre` and `x_axis` are those of its `RoiPlacement`."""
    points = np.empty((3, MAX_POINT_COUNT), np.uint8)
    point_count = 0
    # The distance to the next point carries over between edges, so that short edges are not oversampled.
    distance = POINT_SPACING / 2
    for edge in range(len(path_start) - 1):
        for i in range(path_start[edge], path_start[edge + 1] - 1):
            dx, dy = path_xy[i + 1, 0] - path_xy[i, 0], path_xy[i + 1, 1] - path_xy[i, 1]
            length = np.hypot(dx, dy)
            direction = round(np.arctan2(dy, dx) / np.pi * 256) & 255
            while distance < length and point_count < MAX_POINT_COUNT:
                x = int(min(max((path_xy[i, 0] + dx * distance / length) / COORDINATE_STEP + 0.5, 0), 255))
                y = int(min(max((path_xy[i, 1] + dy * distance / length) / COORDINATE_STEP + 0.5, 0), 255))
                points[0, point_count], points[1, point_count], points[2, point_count] = x, y, direction
                point_count += 1
                distance += POINT_SPACING
            distance -= length
    return _pack_points(points, point_count, centre, x_axis)


@kernel
def transform_points(features: Bytes, linear: complex, shift: complex) -> Bytes:
    """Return the features of the points `linear` * z + `shift`, with z relative to the ROI's centre.

    Points that leave the ROI are dropped. The placement follows, so sensor positions are preserved.
    """
    source, _ = decode_points(features)
    middle = (1 + 1j) * (ROI_SIZE - 1) / 2 / COORDINATE_STEP
    offset = middle * (1 - linear) + shift / COORDINATE_STEP + (0.5 + 0.5j)
    rotation = round(np.arctan2(linear.imag, linear.real) / np.pi * 256)
    points, point_count = np.empty(source.shape, np.uint8), 0
    for i in range(source.shape[1]):
        position = linear * complex(source[0, i], source[1, i]) + offset
        if 0 <= position.real < 256 and 0 <= position.imag < 256:
            points[0, point_count], points[1, point_count] = int(position.real), int(position.imag)
            points[2, point_count] = (source[2, i] + rotation) & 255
            point_count += 1
    placement = features[PLACEMENT_OFFSET:HEADER_BYTES].view(np.float32)
    x_axis = complex(placement[2], placement[3]) / linear
    centre = complex(placement[0], placement[1]) - x_axis * shift / ROI_SIZE
    return _pack_points(points, point_count, centre, x_axis)


@kernel
def _pack_points(points: Bytes, point_count: int, centre: complex, x_axis: complex) -> Bytes:
    """Return the features of the first `point_count` points, which a counting sort orders by block."""
    blocks = np.empty(point_count, np.int64)
    block_offsets = np.zeros(BLOCK_COUNT + 1, np.uint16)
    for i in range(point_count):
        column, row = points[0, i] * BLOCKS_PER_SIDE >> 8, points[1, i] * BLOCKS_PER_SIDE >> 8
        blocks[i] = row * BLOCKS_PER_SIDE + column
        block_offsets[blocks[i] + 1] += 1
    for block in range(BLOCK_COUNT):
        block_offsets[block + 1] += block_offsets[block]
    features = np.empty(HEADER_BYTES + 3 * point_count, np.uint8)
    features[:PLACEMENT_OFFSET] = block_offsets.view(np.uint8)
    features[PLACEMENT_OFFSET:HEADER_BYTES] = np.array([centre, x_axis], np.complex64).view(np.uint8)
    for i in range(point_count):
        for field in range(3):
            features[HEADER_BYTES + field * point_count + block_offsets[blocks[i]]] = points[field, i]
        block_offsets[blocks[i]] += 1
    return features


@kernel
def decode_points(features: Bytes) -> tuple[Bytes, Ints]:
    """Return views of the points, (3, n), and of the block offsets, (BLOCK_COUNT + 1,)."""
    point_count = (len(features) - HEADER_BYTES) // 3
    return features[HEADER_BYTES:].reshape(3, point_count), features[:PLACEMENT_OFFSET].view(np.uint16)


@kernel
def decode_placement(features: Bytes) -> tuple[complex, complex]:
    """Return the origin and the step such that ROI position z has sensor position origin + step * z."""
    values = features[PLACEMENT_OFFSET:HEADER_BYTES].view(np.float32)
    step = complex(values[2], values[3]) / ROI_SIZE
    return complex(values[0], values[1]) - step * (1 + 1j) * ((ROI_SIZE - 1) / 2), step


@kernel
def project_points(features: Bytes, target: Bytes) -> Floats:
    """Return the points of `features` where the sensor saw them, in the ROI of `target`.

    The result is (3, n): x and y in ROI units, and the direction in units of pi / 256, from 0 to 256. It has
    no points if either placement is unknown.
    """
    points, _ = decode_points(features)
    (origin, step), (target_origin, target_step) = decode_placement(features), decode_placement(target)
    if step == 0 or target_step == 0:
        return np.empty((3, 0), np.float32)
    offset, scale = (origin - target_origin) / target_step, step / target_step * COORDINATE_STEP
    rotation = round(np.arctan2(scale.imag, scale.real) / np.pi * 256)
    projected = np.empty(points.shape, np.float32)
    for i in range(points.shape[1]):
        position = offset + scale * complex(points[0, i], points[1, i])
        projected[0, i], projected[1, i] = position.real, position.imag
        projected[2, i] = (points[2, i] + rotation) & 255
    return projected


def select_points(features: Bytes, is_selected: Mask) -> Bytes:
    """Return `features` with only the points for which `is_selected` is true."""
    points, block_offsets = decode_points(features)
    selected_offsets = np.concatenate([[0], np.cumsum(is_selected)])[block_offsets].astype(np.uint16)
    placement = features[PLACEMENT_OFFSET:HEADER_BYTES]
    return np.concatenate([selected_offsets.view(np.uint8), placement, points[:, is_selected].ravel()])


def set_placement(features: Bytes, centre: complex, x_axis: complex) -> Bytes:
    """Return a copy of `features` with another placement."""
    placed = features.copy()
    placed[PLACEMENT_OFFSET:HEADER_BYTES] = np.array([centre, x_axis], np.complex64).view(np.uint8)
    return placed
