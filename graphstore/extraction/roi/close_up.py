"""ROI placement in an image without fingers: a crop, or a frame from a dock or a window."""

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from ...model.types import ImageKind
from ..filters import compute_percentile, compute_relative_gradient
from ..masks import compute_boundary_distance, compute_distance_transform, open_mask
from ..rejection import Rejection
from .parameters import CloseUpParameters, SegmentationParameters
from .region import Placement
from .silhouette import estimate_skin_level
from .view import View


def place_close_up(
    view: View,
    kind: ImageKind | None,
    parameters: CloseUpParameters,
    segmentation: SegmentationParameters,
) -> Placement:
    """Return the whole preview for a crop, or a square centred on and scaled to the skin for a frame.

    Raises:
        RejectedImage: The image is a frame without a region as wide as a palm.
    """
    preview = view.preview
    height, width = preview.shape
    skin = _segment_skin(preview, parameters, segmentation)
    centre = np.array([width - 1, height - 1]) / 2
    side = min(max(height, width), parameters.max_crop_aspect_ratio * min(height, width))
    if (
        kind is None
        and view.visible is not None
        and view.visible.mean() < parameters.rotated_crop_area_fraction
    ):
        # The lost corners held much of a frame's background, so less of it suffices.
        skin_fraction = _restore_shade(preview, skin, parameters, segmentation).mean()
        kind = "frame" if skin_fraction < parameters.rotated_crop_area_fraction else None
    frame_weight = _compute_frame_weight(skin, parameters) if kind is None else float(kind == "frame")
    if frame_weight:
        palm_centre, palm_size = _measure_palm(skin, parameters)
        centre += frame_weight * (palm_centre - centre)
        side += frame_weight * (parameters.frame_roi_side * palm_size - side)
        return Placement(centre, np.array([0, side]), skin, "frame")
    return Placement(
        centre, np.array([0, side]), _restore_shade(preview, skin, parameters, segmentation), "crop"
    )


def is_crop(view: View, parameters: CloseUpParameters, segmentation: SegmentationParameters) -> bool:
    """Return whether `view` has too little background for a frame."""
    return _compute_frame_weight(_segment_skin(view.preview, parameters, segmentation), parameters) == 0


def _restore_shade(
    preview: Floats, skin: Mask, parameters: CloseUpParameters, segmentation: SegmentationParameters
) -> Mask:
    """Return a crop's `skin` with every dark area except background, which touches the border.

    Contrast stretching makes shade, creases and wide veins as dark as a background, but their boundaries
    are then no steeper than the rest of the skin.
    """
    if skin.all():
        return skin
    footprint = np.ones((segmentation.gradient_size,) * 2, np.uint8)
    gradient = np.asarray(cv2.morphologyEx(preview, cv2.MORPH_GRADIENT, footprint), np.float32)
    min_gradient = parameters.min_background_gradient_ratio * compute_percentile(
        gradient[skin][:: segmentation.median_stride], 50
    )
    boundary = cv2.dilate(skin.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~skin
    label_count, labels = cv2.connectedComponents((~skin).view(np.uint8))
    labels = np.asarray(labels, np.int32)
    steep_votes = np.bincount(labels[boundary], np.sign(gradient[boundary] - min_gradient), label_count)
    border_counts = np.bincount(
        np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]), minlength=label_count
    )
    is_background = (steep_votes > 0) & (border_counts > 0)
    return np.asarray(~is_background[labels])


def _segment_skin(
    preview: Floats, parameters: CloseUpParameters, segmentation: SegmentationParameters
) -> Mask:
    """Return all but the background, which is dark and has a sharp boundary. Skin in shade has none."""
    skin_level = estimate_skin_level(preview, segmentation)
    bright = preview > segmentation.max_background_ratio * skin_level
    if bright.all():
        return bright
    sharp = compute_relative_gradient(preview, segmentation.gradient_size) > segmentation.sharp_gradient
    boundary = bright & (compute_distance_transform(bright) < parameters.boundary_width)
    if np.sum(sharp & bright & ~boundary) > parameters.max_sharp_interior_fraction * bright.sum():
        return np.ones_like(bright)
    if sharp[boundary].sum() > parameters.min_sharp_boundary_fraction * boundary.sum():
        return bright
    return preview > parameters.shade_ratio * skin_level


def _compute_frame_weight(skin: Mask, parameters: CloseUpParameters) -> float:
    """Return 0 for a crop and 1 for a frame. It is continuous, so that the ROI is too."""
    if skin.all():
        return 0.0
    border_indices = [parameters.border_offset, -1 - parameters.border_offset]
    border_fraction = (skin[border_indices].mean() + skin[:, border_indices].mean()) / 2
    area_weight = (parameters.crop_area_fraction - skin.mean()) / parameters.area_transition
    border_weight = (parameters.crop_border_fraction - border_fraction) / parameters.border_transition
    return float(np.clip(min(area_weight, border_weight), 0, 1))


def _measure_palm(skin: Mask, parameters: CloseUpParameters) -> tuple[Floats, float]:
    """Return the centre (x, y) of a frame's palm, and the square root of its area."""
    palm = open_mask(skin, parameters.opening_radius * skin.sum() ** 0.5)
    moments = cv2.moments(palm.view(np.uint8))
    area = moments["m00"]
    size = area**0.5
    if (
        area < parameters.min_palm_fraction * skin.size
        or compute_boundary_distance(skin).max() < parameters.min_inscribed_radius * size
    ):
        raise Rejection.NO_PALM_REGION.create_error()
    centroid = np.array([moments["m10"], moments["m01"]]) / area
    first, last = parameters.border_offset, -1 - parameters.border_offset
    cut_lengths = np.array(
        [[palm[:, first].sum(), palm[:, last].sum()], [palm[first].sum(), palm[last].sum()]]
    )
    return centroid + parameters.truncation_shift * cut_lengths**2 @ (-1, 1) / size, size
