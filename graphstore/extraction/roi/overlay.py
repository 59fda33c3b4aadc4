"""Removal of overlays: thin lines, such as a positioning guide, with far more contrast than any vein.

They would dominate the local contrast normalisation, so the veins beside them would not be extracted.
Fainter marks stay in the graph, and `matching.sensor_pattern` discounts them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from ..filters import EPSILON, blur_image, compute_log_image, compute_relative_gradient
from ..masks import dilate_mask


@dataclass(frozen=True, kw_only=True)
class OverlayParameters:
    """Sizes are in ROI units. A gradient is the relative range of grey levels in a 3 x 3 neighbourhood."""

    rim_width: int = 4  # of the skin, where its own edge is
    edge_quantile: float = 0.97  # an overlay's edges cover more than the rest of the skin
    overlay_gradient: float = 0.24  # above that of creases in visible light
    min_gradient: float = 0.1  # a weaker gradient than `overlay_gradient` counts from here, if ...
    min_gradient_ratio: float = 7.0  # ... it is this multiple of the median
    median_size: int = 13  # more than twice the width of a line
    line_fraction: float = 0.25  # of the lines' contrast, from which a pixel is part of one
    texture_quantile: float = 0.7  # the contrast of the skin's own texture
    texture_ratio: float = 3.0
    fill_sigmas: tuple[float, float] = (1.3, 4.0)  # the second fills the middle of a wide line
    wide_fill_weight: float = 0.01


def detect_overlay(pixels: Floats, skin: Mask, parameters: OverlayParameters) -> Mask | None:
    """Return the pixels of the ROI that an overlay covers, or None if it has no overlay."""
    footprint = np.ones((2 * parameters.rim_width + 1,) * 2, np.uint8)
    inner = cv2.erode(skin.astype(np.uint8), footprint) > 0
    # Every second pixel suffices, and most images end here.
    gradients = np.sort(compute_relative_gradient(pixels, 3)[::2, ::2][inner[::2, ::2]])
    if not len(gradients):
        return None
    median_gradient = gradients[len(gradients) // 2]
    edge_gradient = gradients[int(parameters.edge_quantile * len(gradients))]
    relative_threshold = max(parameters.min_gradient, parameters.min_gradient_ratio * median_gradient)
    if edge_gradient < min(parameters.overlay_gradient, relative_threshold):
        return None

    levels = np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)
    background = cv2.medianBlur(levels, parameters.median_size) / np.float32(255)
    contrast = np.abs(compute_log_image(pixels) - compute_log_image(background))
    texture_contrast, line_contrast = np.quantile(
        contrast[inner], [parameters.texture_quantile, parameters.edge_quantile]
    )
    threshold = max(parameters.line_fraction * line_contrast, parameters.texture_ratio * texture_contrast)
    overlay: Mask = (contrast > threshold) & skin
    return overlay


def inpaint_overlay(pixels: Floats, skin: Mask, overlay: Mask, parameters: OverlayParameters) -> Floats:
    """Return `pixels` with the `overlay` and its blurred edge interpolated from the skin around it."""
    covered = dilate_mask(overlay, 1)
    weights = (skin & ~covered).astype(np.float32)
    narrow_sigma, wide_sigma = parameters.fill_sigmas
    weighted_sum, weight_sum = (
        blur_image(image, narrow_sigma) + parameters.wide_fill_weight * blur_image(image, wide_sigma)
        for image in (pixels * weights, weights)
    )
    is_filled = covered & (weight_sum > EPSILON)
    return np.where(is_filled, weighted_sum / np.maximum(weight_sum, EPSILON), pixels).astype(np.float32)
