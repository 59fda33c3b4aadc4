"""The search of an edge field for the poses at which the hand model fits, from coarse to fine."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import kernel
from .edge_field import compute_edge_field
from .hand_model import PALM_CENTRE, PALM_RADIUS, HandModel, Points, Variant, build_hand_model
from .parameters import PoseSearchParameters

# The coarse field is padded by this many spans, which is more than any probe's distance from the palm.
PADDING = 2.6
# The points of the model whose mean is the skin's brightness and colour.
PALM_SAMPLES = np.array([-0.45 + 0.25j, 0.15j, 0.45 + 0.25j, -0.3 + 0.6j, 0.3 + 0.6j])


@dataclass(frozen=True, eq=False)
class Pose:
    """The hand model in a preview: its point `z` is at the pixel `origin + axis * z`."""

    origin: complex
    axis: complex
    score: float
    finger_score: float  # the part of `score` that is due to the four fingers
    variants: list[Variant]  # the best of each part


def search_poses(channels: Floats, parameters: PoseSearchParameters) -> list[Pose]:
    """Return the distinct poses that fit best, in descending order of score.

    Args:
        channels: The result of `compute_channels`.
        parameters: The search's parameters.
    """
    per_octave = parameters.scales_per_octave
    image_side = np.prod(channels.shape[:2]) ** 0.5
    min_span, max_span = np.multiply(parameters.span_range, image_side)
    min_span = max(min_span, parameters.min_span)
    # The first octave serves only to refine the poses of the second.
    spans = min_span * 2 ** (np.arange(-per_octave, per_octave * np.log2(max_span / min_span)) / per_octave)
    scales = np.minimum(parameters.coarse_span / spans, 1)
    fields = {scale: compute_edge_field(channels, scale, parameters.edges) for scale in set(scales)}

    typical_span = parameters.typical_span * image_side
    hypotheses = []
    for scale, fine_scale in zip(scales[per_octave:], scales, strict=False):
        for score, origin, axis in _search_scale(fields[scale], parameters):
            score += parameters.size_weight * np.log(abs(axis) / scale / typical_span)
            hypotheses.append((score, _rescale_point(origin, 1 / scale), axis / scale, fine_scale))
    if not hypotheses:
        return []
    scores, origins, axes, fine_scales = map(np.array, zip(*hypotheses, strict=True))
    poses = [
        _climb_to_maximum(
            fields[fine_scales[index]], fine_scales[index], origins[index], axes[index], parameters
        )
        for index in _select_distinct(scores, origins, axes, parameters)
    ]
    poses = [pose for pose in poses if pose.finger_score > parameters.min_finger_score]
    if not poses:
        return []
    scores, origins, axes = map(
        np.array, zip(*((pose.score, pose.origin, pose.axis) for pose in poses), strict=True)
    )
    return [poses[index] for index in _select_distinct(scores, origins, axes, parameters)]


def refine_pose(channels: Floats, origin: complex, axis: complex, parameters: PoseSearchParameters) -> Pose:
    """Return the best pose near the given one. The other arguments are those of `search_poses`."""
    scale = min(1.0, 2 * parameters.coarse_span / abs(axis))
    return _climb_to_maximum(
        compute_edge_field(channels, scale, parameters.edges), scale, origin, axis, parameters
    )


def _rescale_point(point: complex, scale: float) -> complex:
    """Resizing preserves pixel corners, whereas coordinates refer to pixel centres."""
    return (point + (0.5 + 0.5j)) * scale - (0.5 + 0.5j)


def _select_distinct(
    scores: Floats, origins: Points, axes: Points, parameters: PoseSearchParameters
) -> list[int]:
    """Return the indices of the best poses, without those that are close to a better one."""
    remaining = np.argsort(-scores, kind="stable")
    selected: list[int] = []
    while len(remaining) and len(selected) < parameters.hypothesis_count:
        best = remaining[0]
        selected.append(int(best))
        distances = np.hypot(abs(origins[remaining] - origins[best]), abs(axes[remaining] - axes[best]))
        remaining = remaining[distances > parameters.min_separation * abs(axes[best])]
    return selected


def _search_scale(field: Floats, parameters: PoseSearchParameters) -> list[tuple[float, complex, complex]]:
    """Return the score, origin and axis of the best poses whose span is `coarse_span` pixels of `field`."""
    model, span = build_hand_model(parameters.coarse), parameters.coarse_span
    radius = round(PALM_RADIUS * span)
    roughness = cv2.blur(field[..., 2], (2 * radius - 3, 2 * radius - 3))
    grid = (np.arange(radius, size - radius, parameters.stride) for size in roughness.shape)
    rows, columns = np.meshgrid(*grid, indexing="ij")
    is_smooth = roughness[rows, columns] < parameters.max_palm_roughness
    rows, columns = rows[is_smooth], columns[is_smooth]

    padding = round(PADDING * span)
    padded = np.pad(field[..., :3], ((padding, padding), (padding, padding), (0, 0)))
    rotations = np.exp(2j * np.pi * np.arange(parameters.angle_count) / parameters.angle_count)
    points = span * rotations[:, None] * (model.points - PALM_CENTRE)
    edge_weights = rotations[:, None] ** 2 * model.edge_weights
    weights = np.dstack(np.broadcast_arrays(edge_weights.real, edge_weights.imag, model.roughness_weights))
    scores, angle_indices = _score_centres(
        padded.reshape(-1, 3),
        (rows + padding) * padded.shape[1] + columns + padding,
        (np.rint(points.imag) * padded.shape[1] + np.rint(points.real)).astype(np.int64),
        weights.astype(np.float32),
        model.part_offsets,
        model.variant_offsets,
        parameters.min_inner_score,
    )
    scores -= parameters.palm_roughness_weight * roughness[rows, columns]
    best = np.argsort(-scores, kind="stable")[: 3 * parameters.hypothesis_count]
    best = best[angle_indices[best] >= 0]
    axes = span * rotations[angle_indices[best]]
    return list(zip(scores[best], columns[best] + 1j * rows[best] - axes * PALM_CENTRE, axes, strict=True))


@kernel
def _score_centres(
    field: Floats,
    centres: Ints,
    offsets: Ints,
    weights: Floats,
    part_offsets: Ints,
    variant_offsets: Ints,
    min_inner_score: float,
) -> tuple[Floats, Ints]:
    """Return the best score at each palm centre, and its angle's index if that score is positive."""
    scores, angle_indices = np.zeros(len(centres), np.float32), np.full(len(centres), -1)
    for angle in range(len(offsets)):
        for index, centre in enumerate(centres):
            score = np.float32(0)
            for part in range(len(part_offsets) - 1):
                part_score = np.float32(-1e9)
                for variant in range(part_offsets[part], part_offsets[part + 1]):
                    total = np.float32(0)
                    for probe in range(
                        np.uint64(variant_offsets[variant]), np.uint64(variant_offsets[variant + 1])
                    ):
                        pixel = np.uint64(centre + offsets[angle, probe])
                        total += (
                            field[pixel, 0] * weights[angle, probe, 0]
                            + field[pixel, 1] * weights[angle, probe, 1]
                            + field[pixel, 2] * weights[angle, probe, 2]
                        )
                    part_score = max(part_score, total)
                score += part_score
                if part < 2 and score < min_inner_score * (part + 1) ** 2 / 4:
                    break
            else:
                if score > scores[index]:
                    scores[index], angle_indices[index] = score, angle
    return scores, angle_indices


def _climb_to_maximum(
    field: Floats, scale: float, origin: complex, axis: complex, parameters: PoseSearchParameters
) -> Pose:
    """Climb from a pose in the preview to the nearest maximum in `field`, which is `scale` times its size."""
    model = build_hand_model(parameters.fine)
    origin, axis = _rescale_point(origin, scale), axis * scale
    part_scores, variants = _score_pose(field, origin, axis, model, parameters)
    for step in parameters.refinement_steps:
        moves = [(step * 1j, 0), (step / 2, 0), (0, step * 0.7), (0, step * 1j)]
        for shift, turn in moves * 2:
            for sign in 1, -1:
                moved = origin + sign * shift * axis, axis * np.exp(sign * turn)
                moved_scores, moved_variants = _score_pose(field, *moved, model, parameters)
                if moved_scores.sum() > part_scores.sum():
                    (origin, axis), part_scores, variants = moved, moved_scores, moved_variants
                    break
    best_variants = [model.variants[index] for index in variants]
    typical_span = parameters.typical_span * np.prod(field.shape[:2]) ** 0.5
    score = float(part_scores.sum() + parameters.size_weight * np.log(abs(axis) / typical_span))
    return Pose(
        _rescale_point(origin, 1 / scale), axis / scale, score, float(part_scores[:4].sum()), best_variants
    )


def _score_pose(
    field: Floats, origin: complex, axis: complex, model: HandModel, parameters: PoseSearchParameters
) -> tuple[Floats, Ints]:
    return _score_parts(
        field,
        np.complex64(origin),
        np.complex64(axis),
        model.points,
        model.edge_weights,
        model.roughness_weights,
        model.part_offsets,
        model.variant_offsets,
        np.float32(parameters.brightness_tolerance**-2),
        np.float32(parameters.chroma_tolerance**-2),
    )


@kernel
def _score_parts(
    field: Floats,
    origin: np.complex64,
    axis: np.complex64,
    points: Points,
    edge_weights: Points,
    roughness_weights: Floats,
    part_offsets: Ints,
    variant_offsets: Ints,
    brightness_weight: np.float32,
    chroma_weight: np.float32,
) -> tuple[Floats, Ints]:
    """Return each part's score and best variant. A probe outside the image scores 0."""
    height, width, _ = field.shape
    scores, variants = np.full(len(part_offsets) - 1, -1e9, np.float32), part_offsets[:-1].copy()
    rotation = axis * axis / np.float32(abs(axis) ** 2)
    palm = np.zeros(3, np.float32)
    for sample in PALM_SAMPLES:
        point = origin + axis * sample
        row, column = min(max(int(point.imag), 0), height - 1), min(max(int(point.real), 0), width - 1)
        for channel in range(3):
            palm[channel] += field[row, column, 3 + channel] / len(PALM_SAMPLES)
    for part in range(len(scores)):
        for variant in range(part_offsets[part], part_offsets[part + 1]):
            total = np.float32(0)
            for probe in range(np.uint64(variant_offsets[variant]), np.uint64(variant_offsets[variant + 1])):
                point = origin + axis * points[probe]
                x, y = point.real + np.float32(0.5), point.imag + np.float32(0.5)
                if 0 <= x < width and 0 <= y < height:
                    r, c = np.uint32(y), np.uint32(x)
                    if roughness_weights[probe] == 0:
                        weight = rotation * edge_weights[probe]
                        total += field[r, c, 0] * weight.real + field[r, c, 1] * weight.imag
                    else:
                        difference = brightness_weight * (field[r, c, 3] - palm[0]) ** 2 + chroma_weight * (
                            (field[r, c, 4] - palm[1]) ** 2 + (field[r, c, 5] - palm[2]) ** 2
                        )
                        penalty = field[r, c, 2] + difference / (difference + np.float32(1))
                        total += roughness_weights[probe] * penalty
            if total > scores[part]:
                scores[part], variants[part] = total, variant
    return scores, variants
