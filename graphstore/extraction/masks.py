"""Morphology of boolean (H, W) masks by distance transform. Distances are in pixels."""

import cv2
import numpy as np

from .._utils.arrays import Floats, Mask


def compute_distance_transform(mask: Mask) -> Floats:
    """Return each pixel's distance to the nearest False pixel. The image border is not a boundary."""
    return np.asarray(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5), np.float32)


def compute_boundary_distance(mask: Mask) -> Floats:
    """Return each pixel's distance to the nearest False pixel or to the outside of the image."""
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return compute_distance_transform(np.asarray(padded).view(bool))[1:-1, 1:-1]


def erode_mask(mask: Mask, radius: float) -> Mask:
    """Return the erosion of `mask` by a disc, from the image border too."""
    return compute_boundary_distance(mask) > radius


def dilate_mask(mask: Mask, radius: float) -> Mask:
    """Return the dilation of `mask` by a disc."""
    return compute_distance_transform(~mask) <= radius


def open_mask(mask: Mask, radius: float) -> Mask:
    """Return `mask` without the parts that are narrower than a disc."""
    return dilate_mask(compute_distance_transform(mask) > radius, radius)
