"""The three valleys between a silhouette's fingers."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from ..filters import EPSILON
from .parameters import ValleyParameters
from .silhouette import Silhouette


@dataclass(frozen=True, eq=False)
class ValleyFit:
    """The baseline between the outer two of three valleys, in the pixels of the preview."""

    midpoint: Floats  # (2,)
    normal: Floats  # (2,) unit vector toward the wrist
    span: float  # the baseline's length
    residual: float  # against the mean geometry of real hands
    is_truncated: bool  # the image border cuts off a finger beside one of the valleys
    is_extrapolated: bool  # too few of the other valleys are deep


def fit_valleys(silhouette: Silhouette, is_distinct: bool, parameters: ValleyParameters) -> ValleyFit | None:
    """Return the three valleys whose geometry is most like a hand's, or None if too few are deep.

    A silhouette that is not distinct needs deeper valleys.
    """
    if is_distinct:
        finger_length, min_deep_count = parameters.distinct_finger_length, parameters.distinct_deep_count
    else:
        finger_length, min_deep_count = parameters.indistinct_finger_length, parameters.indistinct_deep_count
    valleys, depths, is_truncated = _find_valleys(silhouette, finger_length, parameters)
    if len(valleys) < 3:
        return None

    triples = np.array(list(itertools.permutations(range(len(valleys)), 3)))
    first, middle, last = valleys[triples].transpose(1, 0, 2)
    midpoints, baselines = (first + last) / 2, last - first
    spans = np.hypot(*baselines.T) + EPSILON
    tangents = baselines / spans[:, None]
    normals = tangents[:, ::-1] * (-1, 1)
    shapes = np.column_stack(
        [
            spans / silhouette.radius,
            np.vecdot(middle - midpoints, tangents) / spans,
            np.vecdot(middle - midpoints, normals) / spans,
            np.vecdot(silhouette.centre - midpoints, tangents) / spans,
            np.vecdot(silhouette.centre - midpoints, normals) / silhouette.radius,
        ]
    )
    z_scores = (shapes - parameters.shape_mean) / parameters.shape_std
    is_deep = depths[triples] > parameters.min_depth_ratio * finger_length
    residuals = (z_scores**2).sum(1) + parameters.shallow_penalty * (~is_deep).sum(1)
    eligible = np.flatnonzero(is_deep.sum(1) >= min_deep_count)
    if not len(eligible):
        return None
    best = eligible[residuals[eligible].argmin()]
    is_whole = ~is_truncated[triples[best]]
    return ValleyFit(
        midpoint=midpoints[best],
        normal=normals[best],
        span=spans[best],
        residual=residuals[best],
        is_truncated=not is_whole.all(),
        is_extrapolated=bool(np.sum(is_deep[best] & is_whole) < min_deep_count),
    )


def _find_valleys(
    silhouette: Silhouette, finger_length: float, parameters: ValleyParameters
) -> tuple[Floats, Floats, Mask]:
    """Return the local minima of the contour's distance from the centre.

    Returns:
        Their (n, 2) positions, their depths in radii, and whether the image border cuts off either side.
        The depth of such a side is extrapolated from its visible part.
    """
    distances = np.hypot(*(silhouette.contour - silhouette.centre).T) / silhouette.radius
    half_window = int(parameters.window_radius * silhouette.radius) + 1
    padded = distances.take(np.arange(-half_window, len(distances) + half_window), mode="wrap")
    lowest = cv2.erode(padded[None], np.ones((1, 2 * half_window + 1), np.uint8))
    is_lowest = distances == lowest[0, half_window:-half_window]
    minima = np.flatnonzero(is_lowest & (distances < parameters.max_distance))
    minima = minima[np.diff(minima, prepend=-len(distances)) > half_window]  # the first of equal ones
    minima = minima[~silhouette.on_border[minima]]

    def compute_rise(step_count: int) -> Floats:
        both_sides = distances.take([minima - step_count, minima + step_count], mode="wrap")
        return np.asarray(both_sides.min(0) - distances[minima])

    step_count = int(finger_length * silhouette.radius)
    sides = minima[:, None, None] + np.array([[-1], [1]]) * np.arange(step_count + 1)
    on_border = silhouette.on_border.take(sides, mode="wrap")
    is_truncated = on_border.any(2)
    lengths = np.where(is_truncated, on_border.argmax(2), step_count)
    rises = distances.take(minima[:, None] + (-1, 1) * lengths, mode="wrap") - distances[minima, None]
    min_length = parameters.min_visible_length * silhouette.radius
    depths = (rises * step_count / np.where(lengths < min_length, step_count, lengths)).min(1)
    order = np.argsort(-depths)
    selected = order[compute_rise(half_window)[order] > parameters.min_rise][: parameters.max_count]

    # A valley's floor is round, so its weighted mean is more stable than its lowest pixel.
    indices = minima[selected, None]
    floor_indices = indices + np.arange(-half_window, half_window + 1)
    floor_distances = distances.take(floor_indices, mode="wrap")
    weights = np.maximum(distances[indices] + parameters.floor_height - floor_distances, 0)[..., None]
    floor_points = silhouette.contour.take(floor_indices, 0, mode="wrap")
    return (floor_points * weights).sum(1) / weights.sum(1), depths[selected], is_truncated[selected].any(1)
