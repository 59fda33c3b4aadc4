"""The assessment of a capture: the defects that the person at the sensor can correct."""

from dataclasses import dataclass, replace
from typing import get_args

import cv2
import numpy as np

from .._utils.arrays import Floats
from ..errors import RejectedImage
from ..model.assessment import AdviceCode, Assessment
from ..model.graph import ROI_SIZE
from .filters import compute_percentile, shrink_image
from .quality import QualityParameters, TextureStatistics, compute_area_fraction, inspect_texture
from .rejection import Rejection
from .roi.region import Roi

# In ROI coordinates, whose integers are pixel centres: the corners, and an 8 x 8 grid of cells.
CORNERS = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]) * ROI_SIZE - 0.5
GRID = (np.indices((8, 8)).reshape(2, -1) + 0.5) * ROI_SIZE / 8 - 0.5
SAMPLE_STRIDE = 4
THUMBNAIL_AREA = 160 * 120

ADVICE_BY_REJECTION: dict[Rejection, AdviceCode] = {
    Rejection.DARK_IMAGE: "too_dark",
    Rejection.SATURATED_IMAGE: "too_bright",
    Rejection.BLURRED_IMAGE: "blurred",
    Rejection.IMAGE_TOO_SMALL: "too_small",
}


@dataclass(frozen=True)
class AdviceParameters:
    """The limits of a good capture. A comment's range is that of real palms on seven sensors."""

    min_level: float = 0.16  # the ROI's median: from 0.25
    max_clipped_fraction: float = 0.04
    max_clarity: float = 2.4  # up to 2.1
    max_low_band_ratio: float = 2.7  # up to 2.3
    min_clarity: float = 0.72  # from 0.74
    min_side: float = 104  # of the ROI, in pixels: from 128
    min_relative_side: float = 0.25  # to the image's shorter side: from 0.36
    min_skin_fraction: float = 0.72  # from 0.81
    max_outside_fraction: float = 0.1  # of the ROI: up to 0.08
    min_outline_confidence: float = 0.7
    # Without an outline, a palm this near to a border and far from the centre is cut off. In ROI sides.
    min_border_gap: float = 0.15
    max_centre_offset: float = 0.3
    # For an image in which no palm was located.
    min_peak_level: float = 0.2
    max_image_clipped_fraction: float = 0.15
    clipped_level: float = 0.99
    max_background_ratio: float = 0.4  # of a dark background's level to the peak level
    min_skin_ratio: float = 0.7  # of its level to that of the brightest skin
    max_foreground_fraction: float = 0.25
    max_distant_fraction: float = 0.1


def assess_region(
    roi: Roi,
    texture: TextureStatistics,
    quality: float,
    image_size: tuple[int, int],
    parameters: AdviceParameters,
) -> Assessment:
    """Return the assessment of a usable `roi`. The outline is scaled to an image of `image_size`."""
    codes = _check_exposure(roi, parameters) | _check_position(roi, parameters)
    if _is_blurred(texture, parameters):
        codes.add("blurred")
    elif texture.clarity < parameters.min_clarity:
        codes.add("noisy")
    return Assessment(quality, roi.kind, _compute_outline(roi, image_size), image_size, _sort_codes(codes))


def explain_rejection(
    error: RejectedImage,
    pixels: Floats,
    roi: Roi | None,
    image_size: tuple[int, int],
    parameters: AdviceParameters,
    quality_parameters: QualityParameters,
) -> RejectedImage:
    """Return `error` with the image's assessment, as a dictionary, in `details["assessment"]`.

    A palm with a severe defect often fails a check of whether it is a palm, so the defects are measured
    whichever check failed.

    Args:
        error: The rejection.
        pixels: (H, W) float32 grey levels, 0 to 1.
        roi: The most plausible region, if one was located.
        image_size: The width and height to which the outline is scaled.
        parameters: The limits of a good capture.
        quality_parameters: Those of the texture measurement.
    """
    rejection = Rejection[error.code.upper()]
    assessment = Assessment(image_size=image_size)
    codes: set[AdviceCode] = set()
    is_hand = roi is not None and roi.kind == "hand" and not roi.is_tentative
    if rejection not in (Rejection.IMAGE_TOO_SMALL, Rejection.EXTREME_ASPECT_RATIO):
        codes = _check_position(roi, parameters) if roi and is_hand else _check_image(pixels, parameters)
        if roi is not None and not roi.is_tentative:
            codes |= _check_exposure(roi, parameters)
        # Underexposure and clipping remove texture too.
        if rejection is not Rejection.BLANK_IMAGE and codes.isdisjoint({"too_dark", "too_bright", "too_far"}):
            is_palm_region = is_hand or rejection is Rejection.NOT_A_PALM
            region = roi if roi and is_palm_region else _create_central_roi(pixels, parameters)
            texture = inspect_texture(region, quality_parameters)
            if texture is not None and _is_blurred(texture, parameters):
                codes.add("blurred")

    if is_hand and rejection is Rejection.NOT_A_PALM:
        # The outline is that of a hand, so a defect is the more likely cause.
        cause = next((cause for cause, code in ADVICE_BY_REJECTION.items() if code in codes), None)
        if cause is not None:
            rejection, error = cause, cause.create_error()
    if rejection in ADVICE_BY_REJECTION:
        codes.add(ADVICE_BY_REJECTION[rejection])
    elif rejection is Rejection.NOISE_IMAGE:
        codes |= {"noisy"} if is_hand else {"noisy", "no_palm"}
    elif not (is_hand and codes):
        codes.add("no_palm")
    if "too_far" in codes and "too_dark" not in _check_image(pixels, parameters):
        codes.discard("too_dark")  # the region around a distant hand is mostly background
    if roi is not None and not roi.is_tentative and "no_palm" not in codes:
        assessment = replace(assessment, kind=roi.kind, outline=_compute_outline(roi, image_size))
    assessment = replace(assessment, codes=_sort_codes(codes), code=error.code, reason=str(error))
    return RejectedImage(str(error), code=error.code, **error.details, assessment=assessment.to_dict())


def _sort_codes(codes: set[AdviceCode]) -> tuple[AdviceCode, ...]:
    return tuple(code for code in get_args(AdviceCode) if code in codes)


def _map_to_image(roi: Roi, points: Floats) -> Floats:
    """Return (2, n) ROI `points` as (n, 2) distances from the image's top left corner."""
    return np.asarray((roi.roi_to_image[:, :2] @ points).T + roi.roi_to_image[:, 2] + 0.5)


def _compute_outline(roi: Roi, image_size: tuple[int, int]) -> tuple[tuple[float, float], ...]:
    corners = _map_to_image(roi, CORNERS) * image_size / roi.image_size
    return tuple((x, y) for x, y in (corners.round(1) + 0.0).tolist())  # the sum turns -0.0 into 0.0


def _is_blurred(texture: TextureStatistics, parameters: AdviceParameters) -> bool:
    return texture.clarity > parameters.max_clarity or texture.low_band_ratio > parameters.max_low_band_ratio


def _check_exposure(roi: Roi, parameters: AdviceParameters) -> set[AdviceCode]:
    if compute_area_fraction(roi.clipped) > parameters.max_clipped_fraction:
        return {"too_bright"}
    grid = (slice(None, None, SAMPLE_STRIDE),) * 2
    samples = roi.pixels[grid][roi.skin[grid]]
    return {"too_dark"} if len(samples) and compute_percentile(samples, 50) < parameters.min_level else set()


def _check_position(roi: Roi, parameters: AdviceParameters) -> set[AdviceCode]:
    codes: set[AdviceCode] = set()
    size = np.array(roi.image_size)
    side = float(np.hypot(*roi.roi_to_image[:, 0])) * ROI_SIZE
    if roi.kind == "crop":
        # Its ROI is the image, which may be oblong.
        return {"too_small"} if side < parameters.min_side else set()
    if side < max(parameters.min_side, parameters.min_relative_side * min(roi.image_size)):
        codes.add("too_far")
    points = _map_to_image(roi, GRID)
    outside_fraction = ((points < 0) | (points > size)).any(1).mean()
    offsets = np.abs(points.mean(0) - size / 2) / side
    is_at_border = (size / side - 1) / 2 - offsets < parameters.min_border_gap
    # Without finger valleys the ROI is fitted to the visible skin, so it stays inside the image.
    lacks_valleys = roi.kind == "frame" or roi.confidence < parameters.min_outline_confidence
    is_cut_off = lacks_valleys and (is_at_border & (offsets > parameters.max_centre_offset)).any()
    is_hidden = compute_area_fraction(roi.skin | roi.clipped) < parameters.min_skin_fraction
    if outside_fraction > parameters.max_outside_fraction or is_cut_off or is_hidden:
        codes.add("partly_out_of_view")
    return codes


def _check_image(pixels: Floats, parameters: AdviceParameters) -> set[AdviceCode]:
    """Return the defects that show without a located hand."""
    thumbnail = shrink_image(pixels, (THUMBNAIL_AREA / pixels.size) ** 0.5)
    peak_level = compute_percentile(thumbnail, 99.9)
    if peak_level < parameters.min_peak_level:
        return {"too_dark"}
    if compute_area_fraction(thumbnail >= parameters.clipped_level) > parameters.max_image_clipped_fraction:
        return {"too_bright"}
    foreground = thumbnail > parameters.max_background_ratio * peak_level
    foreground_fraction = compute_area_fraction(foreground)
    if foreground_fraction > parameters.max_foreground_fraction:
        return set()
    # One object on a dark background.
    if foreground[[0, -1]].any() or foreground[:, [0, -1]].any():
        return {"partly_out_of_view"}
    return {"too_far"} if foreground_fraction < parameters.max_distant_fraction else set()


def _create_central_roi(pixels: Floats, parameters: AdviceParameters) -> Roi:
    """Return the image's central square as a crop, for measuring its focus."""
    height, width = pixels.shape
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    square = pixels[top : top + side, left : left + side]
    resized = np.asarray(cv2.resize(square, (ROI_SIZE, ROI_SIZE), interpolation=cv2.INTER_AREA), np.float32)
    clipped = resized >= parameters.clipped_level
    skin = ~clipped & (resized > parameters.min_skin_ratio * compute_percentile(resized, 90))
    return Roi(resized, skin, clipped, resized, "crop", 1.0, np.eye(2, 3), (ROI_SIZE, ROI_SIZE))
