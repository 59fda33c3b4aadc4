"""The part of an ROI that shows usable palm skin."""

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from ...model.types import ImageKind
from ..filters import blur_image, close_image, compute_percentile, compute_relative_gradient
from ..masks import compute_distance_transform, dilate_mask, open_mask
from .parameters import RoiParameters, SkinMaskParameters


def refine_skin_mask(
    pixels: Floats, skin: Mask, clipped: Mask, kind: ImageKind, parameters: RoiParameters
) -> Mask:
    """Return `skin` without fingers, sleeve, glare, clipped patches and its shadowed boundary.

    All arrays are (ROI_SIZE, ROI_SIZE).
    """
    skin_mask = parameters.skin_mask
    if kind == "hand":
        skin = _remove_sleeve(pixels, skin, skin_mask)
    elif kind == "frame":
        skin = open_mask(skin, skin_mask.finger_radius)
    if kind != "crop" and skin.any():
        median_level = compute_percentile(pixels[skin][:: parameters.segmentation.median_stride], 50)
        skin = skin & (pixels < skin_mask.glare_ratio * median_level)
    if clipped.any():
        skin = skin & ~open_mask(clipped, skin_mask.clipped_patch_radius)
    if skin.all():
        return skin
    return compute_distance_transform(skin) > skin_mask.shadow_width


def _remove_sleeve(pixels: Floats, skin: Mask, parameters: SkinMaskParameters) -> Mask:
    """Return the surface at the palm's centre, up to the first step edge and without fingers."""
    smoothed = blur_image(pixels, parameters.sleeve_sigma, parameters.sleeve_kernel_size)
    without_creases = close_image(smoothed, parameters.sleeve_closing_size)
    gradient = compute_relative_gradient(without_creases, parameters.sleeve_gradient_size)
    surfaces = skin & (gradient < parameters.sleeve_edge_gradient)
    cores = compute_distance_transform(surfaces) > parameters.finger_radius
    labels = np.asarray(cv2.connectedComponents(cores.view(np.uint8))[1], np.int32)
    central_labels = labels[slice(*parameters.palm_rows), slice(*parameters.palm_columns)]
    if not central_labels.any():
        return np.zeros_like(skin)
    palm_label = np.bincount(central_labels[central_labels > 0]).argmax()
    return dilate_mask(labels == palm_label, parameters.finger_radius)
