"""The ROI of a hand whose approximate pose is known, from the outline that the pose leads to."""

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from .hand import place_from_valleys
from .hand_model import FINGER_HALF_WIDTH, FINGER_LENGTHS, FINGER_ORDER, Points
from .parameters import OutlineParameters, RoiParameters
from .pose_search import Pose
from .region import Placement
from .silhouette import find_outer_contours, measure_silhouette
from .valleys import fit_valleys

HAND_LABEL, BACKGROUND_LABEL = 1, 2
# In the model's coordinates: the part that is skin in any hand, and a line that passes outside any palm.
PALM_POLYGON = np.array(
    [-0.6 + 0.18j, 0.05j, 0.6 + 0.18j, 0.58 + 0.9j, 0.45 + 1.4j, -0.45 + 1.4j, -0.58 + 0.9j]
)
OUTER_LINE = np.array([-1.45 + 0.2j, -1.6 + 1.5j, -0.9 + 2.3j, 0.9 + 2.3j, 1.6 + 1.5j, 1.45 + 0.2j])


def place_from_pose(channels: Floats, pose: Pose, parameters: RoiParameters) -> Placement:
    """Return the ROI at `pose`, corrected by the valleys of the hand's outline if they agree with it.

    Args:
        channels: The result of `compute_channels`.
        pose: The hand model's pose in `channels`.
        parameters: The extractor's localisation parameters.
    """
    hand, scene = parameters.hand, parameters.scene
    skin = _segment_hand(channels, pose, parameters.outline)
    centre, y_axis = pose.origin + 1j * pose.axis * hand.roi_depth, 1j * pose.axis * hand.roi_side
    confidence = np.interp(
        pose.score, (scene.min_score, scene.certain_score), (hand.min_confidence, scene.max_confidence)
    )
    placement = Placement(_to_xy(centre), _to_xy(y_axis), skin, "hand", float(confidence))

    # The pose has already established the outline's contrast, so any gradient will do.
    contour = find_outer_contours(skin)[0]
    silhouette = measure_silhouette(
        contour, np.ones(skin.shape, np.float32), hand.silhouette, parameters.segmentation
    )
    if silhouette is None or (fit := fit_valleys(silhouette, True, hand.valleys)) is None:
        return placement
    refined = place_from_valleys(silhouette, fit, hand)
    if placement.compute_distance(refined) * hand.roi_side > parameters.outline.max_valley_error:
        return placement
    weight = parameters.outline.valley_weight
    return Placement(
        centre=placement.centre + weight * (refined.centre - placement.centre),
        y_axis=placement.y_axis + weight * (refined.y_axis - placement.y_axis),
        skin=skin,
        kind="hand",
        confidence=placement.confidence,
    )


def _to_xy(points: Points | complex) -> Floats:
    array = np.asarray(points)
    return np.stack([array.real, array.imag], -1)


def _segment_hand(channels: Floats, pose: Pose, parameters: OutlineParameters) -> Mask:
    """Return the watershed basin of markers inside the model's outline, against markers outside it."""
    markers = np.zeros(channels.shape[:2], np.int32)

    def project_points(points: Points | list[complex]) -> cv2.typing.MatLike:
        return np.rint(_to_xy(pose.origin + pose.axis * np.array(points))).astype(np.int32)

    fingers = [pose.variants[FINGER_ORDER.index(index)] for index in range(4)]
    tips = [
        finger.start + finger.direction * length
        for finger, length in zip(fingers, FINGER_LENGTHS, strict=True)
    ]
    thickness = max(1, round(parameters.finger_marker_width * abs(pose.axis)))
    for finger, tip in zip(fingers, tips, strict=True):
        axis = project_points([finger.start - 0.3 * finger.direction, tip])
        cv2.polylines(markers, [axis], False, (HAND_LABEL,), thickness)
    cv2.fillPoly(markers, [project_points(PALM_POLYGON)], (HAND_LABEL,))

    background_lines = [list(OUTER_LINE)]
    for index, valley in enumerate(pose.variants[8:11]):
        gap_end = (tips[index] + tips[index + 1]) / 2
        background_lines.append([valley.start - 1j * parameters.gap_start, gap_end])
    for sign, index, side in (-1, 0, pose.variants[4]), (1, 3, pose.variants[5]):
        offset = sign * 1j * fingers[index].direction * (FINGER_HALF_WIDTH + parameters.background_offset)
        beside_knuckle = side.start + sign * parameters.background_offset + 0.2j
        background_lines.append([tips[index] + offset, fingers[index].start + offset, beside_knuckle])
    cv2.polylines(markers, [project_points(line) for line in background_lines], False, (BACKGROUND_LABEL,))

    levels = parameters.contrast_gain * (channels - channels.mean((0, 1))) + 128
    image = np.broadcast_to(levels.clip(0, 255).astype(np.uint8), (*markers.shape, 3))
    # The watershed overwrites the outermost pixels.
    labels = cv2.watershed(np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge"), np.pad(markers, 1))
    return np.asarray(labels[1:-1, 1:-1] == HAND_LABEL)
