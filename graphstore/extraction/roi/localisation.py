"""Locate the palm in an image of any kind, and resample it into ROI coordinates."""

from contextlib import suppress

import cv2
import numpy as np

from ..._utils.arrays import Bytes, Floats
from ...errors import RejectedImage
from ...model.graph import ROI_SIZE
from ...model.types import ImageKind
from ..filters import compute_percentile, shrink_image
from ..rejection import Rejection
from .close_up import is_crop, place_close_up
from .flattening import flatten_illumination
from .margin import find_content
from .parameters import RoiParameters
from .placements import list_placements
from .region import Placement, Roi
from .skin_mask import refine_skin_mask
from .view import View, compose_affines, create_view, crop_view

DEFAULT_ROI_PARAMETERS = RoiParameters()


def locate_palm(
    pixels: Floats, kind: ImageKind | None = None, parameters: RoiParameters = DEFAULT_ROI_PARAMETERS
) -> Roi:
    """Return the first of `locate_regions`."""
    return locate_regions(pixels, kind, parameters)[0]


def locate_regions(
    pixels: Floats,
    kind: ImageKind | None = None,
    parameters: RoiParameters = DEFAULT_ROI_PARAMETERS,
    colour: Bytes | None = None,
) -> list[Roi]:
    """Return each plausible ROI of the palm, the most plausible first. A clear image has one.

    A hand is rotated to fingers up. A frame or a crop keeps the orientation of its own sides.

    Args:
        pixels: (H, W) float32 grey levels, 0 to 1.
        kind: The kind of image, or None to infer it.
        parameters: The extractor's localisation parameters.
        colour: An (h, w, 3) RGB thumbnail of the image, if it has colour.

    Raises:
        RejectedImage: The image is too small, too narrow or too dark, or has no region like a palm.
    """
    _validate_size(pixels, parameters)
    view = create_view(pixels, colour, parameters)
    if view.preview.max() < parameters.min_peak_level:
        raise Rejection.DARK_IMAGE.create_error()

    return _locate_inside_margin(view, kind, parameters)[: parameters.max_region_count]


def _locate_inside_margin(view: View, kind: ImageKind | None, parameters: RoiParameters) -> list[Roi]:
    content = find_content(view, parameters.margin)
    if content is None or min(content.size) < parameters.min_image_side:
        return _locate_in_view(view, kind, parameters)
    inner_view = crop_view(view, content.to_image, content.size, parameters)
    if not content.may_be_background:
        return _locate_in_view(inner_view, kind, parameters)

    # A narrow dark margin around anything but a crop is a part of the dock.
    is_narrow = inner_view.pixels.size > (1 - parameters.margin.max_dock_fraction) * view.pixels.size
    if is_narrow and not is_crop(inner_view, parameters.close_up, parameters.segmentation):
        return _locate_in_view(view, kind, parameters)
    # A crop in a dark margin may also be a frame from a rectangular window.
    rois = _locate_in_view(inner_view, kind, parameters)
    if kind is None and rois[0].kind == "crop":
        with suppress(RejectedImage):
            placement = place_close_up(view, kind, parameters.close_up, parameters.segmentation)
            rois.append(_resample_roi(view, placement, parameters))
    return rois


def _locate_in_view(view: View, kind: ImageKind | None, parameters: RoiParameters) -> list[Roi]:
    if kind in ("hand", None) and (bbox_view := _crop_to_foreground(view, parameters)):
        with suppress(RejectedImage):
            return _locate_in_view(bbox_view, "hand", parameters)
    return [
        _resample_roi(view, placement, parameters) for placement in list_placements(view, kind, parameters)
    ]


def _validate_size(pixels: Floats, parameters: RoiParameters) -> None:
    height, width = pixels.shape
    min_side, max_ratio = parameters.min_image_side, parameters.max_aspect_ratio
    if min(width, height) < min_side:
        raise Rejection.IMAGE_TOO_SMALL.create_error(width=width, height=height, min_side=min_side)
    if max(width, height) > max_ratio * min(width, height):
        raise Rejection.EXTREME_ASPECT_RATIO.create_error(width=width, height=height, max_ratio=max_ratio)


def _crop_to_foreground(view: View, parameters: RoiParameters) -> View | None:
    """Return the view around a small object on a dark background, if there is one."""
    distant_hand, stride = parameters.distant_hand, parameters.segmentation.coarse_stride
    samples = view.preview[::stride, ::stride]
    background_level, peak_level = compute_percentile(samples, 50), samples.max()
    if background_level > parameters.segmentation.max_background_ratio * peak_level:
        return None
    threshold = background_level + distant_hand.foreground_threshold * (peak_level - background_level)
    x, y, width, height = cv2.boundingRect((samples > threshold).astype(np.uint8))
    if width * height > distant_hand.max_area_fraction * samples.size:
        return None
    margin = distant_hand.margin * max(width, height) + 1
    bounds = np.array([y - margin, y + height + margin, x - margin, x + width + margin])
    top, bottom, left, right = (bounds.clip(0) * stride / view.preview_scale).astype(int).tolist()
    bottom, right = min(bottom, view.pixels.shape[0]), min(right, view.pixels.shape[1])
    if min(bottom - top, right - left) <= distant_hand.min_side:
        return None
    to_view = np.array([[1.0, 0, left], [0, 1, top]])
    return crop_view(view, to_view, (right - left, bottom - top), parameters)


def _resample_roi(view: View, placement: Placement, parameters: RoiParameters) -> Roi:
    oversampling = parameters.max_oversampling
    roi_pixels = _warp_roi(view.pixels, placement, view.preview_scale, oversampling, cv2.BORDER_REPLICATE)
    coverage = _warp_roi(placement.skin.astype(np.float32), placement, 1.0, oversampling, cv2.BORDER_CONSTANT)
    if view.visible is not None:
        visible = view.visible.astype(np.float32)
        coverage *= _warp_roi(visible, placement, view.preview_scale, oversampling, cv2.BORDER_REPLICATE)
    clipped = roi_pixels >= parameters.skin_mask.clipped_level
    skin = refine_skin_mask(roi_pixels, coverage > 0.5, clipped, placement.kind, parameters)
    return Roi(
        pixels=roi_pixels,
        skin=skin,
        clipped=clipped,
        flattened=flatten_illumination(roi_pixels, skin, parameters.flattening),
        kind=placement.kind,
        confidence=placement.confidence,
        roi_to_image=compose_affines(view.to_image, placement.compute_affine(1.0, view.preview_scale)),
        image_size=view.image_size,
        is_fallback=placement.is_fallback,
        is_tentative=placement.is_tentative,
    )


def _warp_roi(
    image: Floats, placement: Placement, preview_scale: float, max_oversampling: float, border_mode: int
) -> Floats:
    """Resample the square of `placement` from `image`. The preview is `preview_scale` times its size."""
    image_scale = min(1.0, max_oversampling * ROI_SIZE * preview_scale / float(np.hypot(*placement.y_axis)))
    warped = cv2.warpAffine(
        shrink_image(image, image_scale),
        placement.compute_affine(image_scale, preview_scale),
        (ROI_SIZE, ROI_SIZE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=border_mode,
    )
    return np.asarray(warped, np.float32)
