"""Reduction of samples to 8 bits. Cameras write 10, 12 or 14 bits to 16-bit files without declaring it."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Bytes, Mask
from ..errors import RejectedImage

# Floats below this range from 0 to 1, with a margin for a resampling filter's overshoot.
UNIT_RANGE_LIMIT = 2
# A hot pixel is among this fraction of brightest samples, and exceeds all other samples by this ratio.
MAX_HOT_PIXEL_FRACTION = 0.001
MIN_HOT_PIXEL_RATIO = 2
# Negative samples are clipped, unless more than this fraction is below this multiple of the maximum.
MAX_NEGATIVE_FRACTION = 0.01
NEGATIVE_NOISE_RATIO = -0.1


def convert_to_uint8(samples: NDArray[Any]) -> Bytes:
    """Return the top 8 significant bits of `samples`, (H, W) or (H, W, 3) of any integer or float type.

    The bit depth is inferred from the maximum. Hot pixels that would raise it are interpolated instead.

    Raises:
        RejectedImage: The samples are not finite, or their range is signed.
    """
    if samples.dtype == np.uint8:
        return samples
    maximum = samples.max().item()
    if not math.isfinite(maximum):
        raise RejectedImage("some pixels are not finite numbers", code="invalid_pixels")
    if samples.dtype.kind != "u":
        _check_negative_samples(samples, maximum)

    hot_mask = _find_hot_pixels(samples, maximum)
    if hot_mask is None:
        return _rescale_samples(samples, maximum)
    levels = _rescale_samples(samples, samples[~hot_mask].max().item())
    return np.where(hot_mask, cv2.medianBlur(levels, 3), levels)


def _check_negative_samples(samples: NDArray[Any], maximum: float) -> None:
    negative_count = np.count_nonzero(samples < min(NEGATIVE_NOISE_RATIO * maximum, 0))
    if negative_count > MAX_NEGATIVE_FRACTION * samples.size:
        raise RejectedImage(
            f"pixel values range from {samples.min():g} to {maximum:g}; black must be 0",
            code="invalid_pixels",
        )


def _find_hot_pixels(samples: NDArray[Any], maximum: float) -> Mask | None:
    """Return the mask of hot pixels, or None if there are none that change the inferred bit depth."""
    max_hot_count = math.ceil(MAX_HOT_PIXEL_FRACTION * samples.size)
    bright_count = np.count_nonzero(samples > maximum / MIN_HOT_PIXEL_RATIO)
    if bright_count > max_hot_count or samples.size <= max_hot_count:
        return None
    rank = samples.size - max_hot_count - 1
    robust_maximum = np.partition(samples, rank, axis=None)[rank].item()
    hot_mask: Mask = samples > MIN_HOT_PIXEL_RATIO * max(robust_maximum, 0)

    valid_samples = samples[~hot_mask]
    scale = _infer_scale(maximum)
    if _infer_scale(valid_samples.max().item()) == scale:
        return None
    # A dim 8-bit image that was widened has no information in its low bits, so its depth is already right.
    if samples.dtype.kind != "f" and np.gcd.reduce(valid_samples) * scale >= 1:
        return None
    return hot_mask


def _is_unit_range(maximum: float) -> bool:
    return isinstance(maximum, float) and maximum < UNIT_RANGE_LIMIT


def _infer_scale(maximum: float) -> float:
    """Return the factor that maps samples to 8 bits. `maximum` is an int for samples of an integer type."""
    if _is_unit_range(maximum):
        return 255.0
    bit_count = int(max(maximum, 255)).bit_length()
    bit_depth = bit_count + bit_count % 2
    return 2.0 ** (8 - bit_depth)


def _rescale_samples(samples: NDArray[Any], maximum: float) -> Bytes:
    with np.errstate(over="ignore", invalid="ignore"):  # samples beyond float32 are clipped too
        scaled = np.multiply(samples, _infer_scale(maximum), dtype=np.float32)
        if _is_unit_range(maximum):
            scaled += 0.5  # round to the nearest level
        return np.asarray(np.clip(scaled, 0, 255, out=scaled), np.uint8)
