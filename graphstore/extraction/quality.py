"""An ROI's quality score, and the rejection of an unusable ROI.

Texture is measured in three octave bands of log brightness: the fine band, the vein band and the low band.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import disk

from .._utils.arrays import Floats, Mask
from .filters import EPSILON, GREY_LEVEL_OFFSET, WEIGHT_EPSILON, blur_image
from .rejection import Rejection
from .roi.region import Roi

# Excludes the 8 ROI units next to the skin's boundary, at half resolution.
BOUNDARY_FOOTPRINT = disk(4)


@dataclass(frozen=True)
class QualityParameters:
    """Limits on exposure and texture. A comment's range is that of real palms. Lengths are in ROI units."""

    # Without a hand's contour as evidence, a dim image is more likely to be empty.
    min_hand_level: float = 0.04
    min_close_up_level: float = 0.1
    # Fractions of the ROI.
    min_skin_fraction: float = 0.3
    min_interior_fraction: float = 0.15
    full_skin_fraction: float = 0.93
    max_clipped_fraction: float = 0.7
    inpainting_sigma: float = 8  # fills the background, so that the skin's boundary is not texture
    blank_contrast: float = 0.00013
    min_vein_contrast: float = 0.00065  # 0.0016 to 0.011
    min_clarity: float = 0.56  # 0.74 to 2.1, and from 0.58 with noise of 20 grey levels
    min_low_band_ratio: float = 0.6  # 1.1 to 2.2; white noise has 0.5
    max_low_band_ratio: float = 3.7
    max_sparsity: float = 2.0  # the vein band's mean magnitude over its median: 1.2 for Gaussian noise
    # The score as a function of clarity: too much fine detail is noise, and too little is blur.
    clarity_knots: tuple[float, ...] = (0.55, 0.95, 2.0, 3.5)
    clarity_scores: tuple[float, ...] = (0.0, 1.0, 1.0, 0.5)
    focus_range: float = 1.5  # the score falls to 0 over this range below `max_low_band_ratio`
    # The score as a function of the vein map's salience: 1.45 to 1.85.
    salience_knots: tuple[float, ...] = (1.2, 1.85)
    salience_scores: tuple[float, ...] = (0.5, 1.0)


@dataclass(frozen=True, eq=False)
class TextureStatistics:
    """Amplitudes of log brightness over the skin. A band's amplitude is its median magnitude."""

    vein_contrast: float  # the vein band's amplitude
    mean_vein_contrast: float  # its mean magnitude
    clarity: float  # the vein band's amplitude over the fine band's
    low_band_ratio: float  # the low band's amplitude over the vein band's
    # What they were measured on, at half resolution.
    log_image: Floats  # smoothed by 1 ROI unit, with the background filled in
    interior: Mask  # the unclipped skin without its boundary


def measure_texture(roi: Roi, parameters: QualityParameters) -> TextureStatistics:
    """Return the statistics of the ROI's skin.

    Raises:
        RejectedImage: The ROI is dark, saturated, blank or blurred, or does not show skin.
    """
    interior, unclipped_interior = _find_interior(roi)
    _validate_exposure(roi, interior, unclipped_interior, parameters)
    texture = _compute_statistics(roi, unclipped_interior, parameters)
    _validate_texture(texture, parameters)
    return texture


def inspect_texture(roi: Roi, parameters: QualityParameters) -> TextureStatistics | None:
    """Return the statistics of any ROI, usable or not, or None if it shows too little skin or a drawing."""
    _, unclipped_interior = _find_interior(roi)
    if compute_area_fraction(unclipped_interior) < parameters.min_interior_fraction:
        return None
    texture = _compute_statistics(roi, unclipped_interior, parameters)
    return None if _is_sparse(texture, parameters) else texture


def compute_quality(
    roi: Roi,
    texture: TextureStatistics,
    palm_confidence: float,
    salience: float | None,
    parameters: QualityParameters,
) -> float:
    """Return the ROI's quality, 0 to 1, given the result of `check_palm` and `VeinMap.salience`."""
    clarity_score = np.interp(texture.clarity, parameters.clarity_knots, parameters.clarity_scores)
    focus_score = min(1.0, (parameters.max_low_band_ratio - texture.low_band_ratio) / parameters.focus_range)
    usable_fraction = compute_area_fraction(roi.skin & ~roi.clipped)
    coverage_score = min(1.0, usable_fraction / parameters.full_skin_fraction) ** 2
    quality = roi.confidence * coverage_score * clarity_score * focus_score * palm_confidence
    if salience is not None:
        quality *= np.interp(salience, parameters.salience_knots, parameters.salience_scores)
    return round(float(quality), 3)


def compute_area_fraction(mask: Mask) -> float:
    """Return the fraction of `mask` that is True, several times faster than `mask.mean()`."""
    return int(np.count_nonzero(mask)) / mask.size


def _find_interior(roi: Roi) -> tuple[Mask, Mask]:
    """Return the skin without its boundary, and the unclipped part of that, at half resolution."""
    skin = roi.skin[::2, ::2].astype(np.uint8)
    interior = cv2.erode(skin, BOUNDARY_FOOTPRINT, borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0
    return interior, interior & ~roi.clipped[::2, ::2]


def _validate_exposure(
    roi: Roi, interior: Mask, unclipped_interior: Mask, parameters: QualityParameters
) -> None:
    lacks_skin = (
        compute_area_fraction(roi.skin) < parameters.min_skin_fraction
        or compute_area_fraction(unclipped_interior) < parameters.min_interior_fraction
    )
    # Clipping is the reported cause if it is enough to explain the lack of skin.
    max_clipped_fraction = parameters.min_skin_fraction if lacks_skin else parameters.max_clipped_fraction
    if compute_area_fraction(roi.clipped) > max_clipped_fraction:
        raise Rejection.SATURATED_IMAGE.create_error()
    level = _compute_median(roi.pixels[::2, ::2][interior]) if interior.any() else roi.pixels.max()
    if level < (parameters.min_hand_level if roi.kind == "hand" else parameters.min_close_up_level):
        raise Rejection.DARK_IMAGE.create_error()
    if lacks_skin:
        raise Rejection.TOO_LITTLE_SKIN.create_error()


def _validate_texture(texture: TextureStatistics, parameters: QualityParameters) -> None:
    contrast, low_band_ratio = texture.vein_contrast, texture.low_band_ratio
    if texture.mean_vein_contrast < parameters.blank_contrast:
        raise Rejection.BLANK_IMAGE.create_error()
    is_blurred = contrast < parameters.min_vein_contrast or low_band_ratio > parameters.max_low_band_ratio
    is_noise = texture.clarity < parameters.min_clarity or low_band_ratio < parameters.min_low_band_ratio
    if not (is_blurred or is_noise):
        return
    if _is_sparse(texture, parameters):
        raise Rejection.NOT_SKIN_TEXTURE.create_error()
    raise (Rejection.BLURRED_IMAGE if is_blurred else Rejection.NOISE_IMAGE).create_error()


def _is_sparse(texture: TextureStatistics, parameters: QualityParameters) -> bool:
    """Return whether the texture is that of text or a drawing, which is neither blurred nor noise."""
    contrast = max(texture.vein_contrast, parameters.min_vein_contrast)
    return texture.mean_vein_contrast > parameters.max_sparsity * contrast


def _compute_statistics(roi: Roi, interior: Mask, parameters: QualityParameters) -> TextureStatistics:
    levels = _build_scale_space(roi, parameters)
    weights = interior.astype(np.float32)
    small_weights = np.asarray(cv2.pyrDown(weights), np.float32)
    magnitudes = []
    for octave in range(3):
        band = levels[octave] - levels[octave + 1]
        # The skin's curvature gives a band a local mean.
        band -= cv2.pyrUp(_average_locally(band * weights, small_weights, 2.0**octave))
        magnitudes.append(np.abs(band[interior]))
    fine_amplitude, vein_amplitude, low_amplitude = (_compute_median(band) + EPSILON for band in magnitudes)
    return TextureStatistics(
        vein_contrast=vein_amplitude,
        mean_vein_contrast=float(magnitudes[1].mean()),
        clarity=vein_amplitude / fine_amplitude,
        low_band_ratio=low_amplitude / vein_amplitude,
        log_image=levels[0],
        interior=interior,
    )


def _build_scale_space(roi: Roi, parameters: QualityParameters) -> list[Floats]:
    """Return log brightness smoothed by 1, 2, 4 and 8 ROI units, at half resolution."""
    log_image = np.asarray(cv2.log(roi.pixels + np.float32(GREY_LEVEL_OFFSET)), np.float32)
    if not roi.skin.all():
        weights = roi.skin[::2, ::2].astype(np.float32)
        small_weights = np.asarray(cv2.pyrDown(weights), np.float32)
        small_sigma = parameters.inpainting_sigma / 4
        background = _average_locally(log_image[::2, ::2] * weights, small_weights, small_sigma)
        np.copyto(log_image, cv2.pyrUp(cv2.pyrUp(background)), where=~roi.skin)
    # Variances add, so smoothing a level by sqrt(3) times its sigma doubles its sigma.
    finest = blur_image(log_image, 1.0)
    levels = [np.ascontiguousarray(level[::2, ::2]) for level in (finest, blur_image(finest, 3**0.5))]
    for sigma in (1, 2):  # in half-resolution pixels
        levels.append(blur_image(levels[-1], sigma * 3**0.5))
    return levels


def _average_locally(weighted_image: Floats, small_weights: Floats, sigma: float) -> Floats:
    """Return a Gaussian mean at half the image's resolution, which `small_weights` and `sigma` have."""
    weighted_sum = blur_image(np.asarray(cv2.pyrDown(weighted_image), np.float32), sigma)
    return weighted_sum / (blur_image(small_weights, sigma) + np.float32(WEIGHT_EPSILON))


def _compute_median(values: Floats) -> float:
    """Return the upper median, several times faster than `np.median`."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
