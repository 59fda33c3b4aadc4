"""ROI placement in a palm that shows through a window, whatever the brightness around it."""

import cv2
import numpy as np

from ..._utils.arrays import Floats
from ..filters import compute_percentile, compute_relative_gradient
from ..masks import dilate_mask, erode_mask
from .parameters import RoiParameters, WindowParameters
from .region import Placement
from .silhouette import find_outer_contours


def place_windows(preview: Floats, parameters: RoiParameters) -> list[Placement]:
    """Return a frame's ROI for each smooth, convex region near the centre, the smallest first.

    A window is smaller than its bezel and than the wall that it is in. The list may have near duplicates.
    """
    window = parameters.window
    if min(preview.shape) < window.min_preview_side:
        return []
    without_lines = np.asarray(cv2.medianBlur(preview, window.median_size), np.float32)
    gradient = compute_relative_gradient(without_lines, window.gradient_size)
    if np.mean(gradient > window.clutter_gradient) > window.max_clutter_fraction:
        return []
    footprint = np.ones((window.opening_size,) * 2, np.uint8)
    placements = []
    for max_gradient in window.surface_gradients:
        if np.mean(gradient > max_gradient) < window.min_edge_fraction:
            break
        surfaces = cv2.morphologyEx((gradient < max_gradient).view(np.uint8), cv2.MORPH_OPEN, footprint)
        for contour in find_outer_contours(surfaces.view(bool))[: window.surface_count]:
            if not _has_window_shape(contour, preview.shape, window):
                continue
            surface = cv2.fillConvexPoly(np.zeros(preview.shape, np.uint8), cv2.convexHull(contour), (1,)) > 0
            skin = dilate_mask(surface, window.gradient_size / 2)
            rim = skin & ~erode_mask(skin, 1)
            rim_gradient = compute_percentile(gradient[rim], window.rim_percentile)
            if rim_gradient > window.min_contrast_ratio * compute_percentile(gradient[surface], 50):
                centre = np.argwhere(skin).mean(0)[::-1]
                side = parameters.close_up.frame_roi_side * skin.sum() ** 0.5
                placements.append(Placement(centre, np.array([0, side]), skin, "frame", is_tentative=True))
    return sorted(placements, key=lambda placement: placement.y_axis[1])


def _has_window_shape(
    contour: cv2.typing.MatLike, shape: tuple[int, ...], parameters: WindowParameters
) -> bool:
    """Return whether `contour` is about a rectangle or an ellipse, inside an image and near its centre."""
    height, width = shape
    area = cv2.contourArea(contour)
    left, top, box_width, box_height = cv2.boundingRect(contour)
    (x, y), sides, _ = cv2.minAreaRect(contour)
    return (
        area > parameters.min_area_fraction * width * height
        and min(left, top, width - left - box_width, height - top - box_height) > 0
        and max(abs(x / width - 0.5), abs(y / height - 0.5)) < parameters.max_offset
        and max(sides) < parameters.max_aspect_ratio * min(sides)
        and area > parameters.min_box_fraction * sides[0] * sides[1]
        and area > parameters.min_solidity * cv2.contourArea(cv2.convexHull(contour))
    )
