"""Filters on grey images that several stages share. Images are (H, W) float32; sizes are in pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .._utils.arrays import Floats, Mask

# A Gaussian kernel is truncated at this many standard deviations.
GAUSSIAN_TRUNCATION = 2.8
# Added to a grey level before a logarithm or a division, so that noise near black is not amplified.
GREY_LEVEL_OFFSET = 0.02
# Guards against division by zero: for a filter response, for its square, and for a sum of mask weights.
EPSILON = 1e-9
SQUARED_EPSILON = 1e-10
WEIGHT_EPSILON = 1e-6


@dataclass(frozen=True, eq=False)
class Hessian:
    """The Hessian at one scale in double-angle form, (H, W) each.

    Across a line whose normal is at angle a, (`cos`, `sin`) is proportional to (cos 2a, sin 2a).
    """

    mean: Floats  # of the two eigenvalues
    cos: Floats
    sin: Floats


def compute_percentile(values: Floats, percentile: float) -> float:
    """Return the interpolated percentile of `values`. `np.percentile` is slow for small arrays."""
    ordered = np.sort(values, None)
    position = percentile / 100 * (len(ordered) - 1)
    lower, upper = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    return lower + position % 1 * (upper - lower)


def blur_image(image: Floats, sigma: float, kernel_size: int | None = None) -> Floats:
    """Return `image` smoothed by a Gaussian. `kernel_size` is odd, and by default follows from `sigma`."""
    size = kernel_size or 2 * round(GAUSSIAN_TRUNCATION * sigma) + 1
    return np.asarray(cv2.GaussianBlur(image, (size, size), sigma), np.float32)


def shrink_image(image: Floats, scale: float) -> Floats:
    """Return `image` resized by area averaging, or `image` itself if `scale` >= 1."""
    if scale >= 1:
        return image
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.float32)


def close_image(image: Floats, size: int) -> Floats:
    """Return the grey-level closing by a square of side `size`, which removes narrower dark lines."""
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8)))


def compute_log_image(image: Floats) -> Floats:
    """Return the logarithm of the grey levels, in which illumination is additive."""
    return np.log(image + GREY_LEVEL_OFFSET)


def compute_local_mean(image: Floats, mask: Mask, sigma: float) -> Floats:
    """Return the Gaussian mean of `image` over `mask` alone. H and W must be even.

    The result is smooth, so it is computed at half resolution.
    """
    weights = mask.astype(np.float32)
    weighted_sum = blur_image(np.asarray(cv2.pyrDown(image * weights)), sigma / 2)
    weight_sum = blur_image(np.asarray(cv2.pyrDown(weights)), sigma / 2)
    return np.asarray(cv2.pyrUp(weighted_sum / (weight_sum + WEIGHT_EPSILON)), np.float32)


def compute_relative_gradient(image: Floats, size: int) -> Floats:
    """Return each `size` x `size` neighbourhood's range of grey levels over its maximum, 0 to 1."""
    footprint = np.ones((size, size), np.uint8)
    maximum = cv2.dilate(image, footprint)
    return np.asarray((maximum - cv2.erode(image, footprint)) / (maximum + GREY_LEVEL_OFFSET), np.float32)


def compute_hessian(image: Floats, sigma: float) -> Hessian:
    """Return the Hessian of `image` after Gaussian smoothing by `sigma`. Dark lines have a positive mean."""
    smoothed = blur_image(image, sigma)
    dxx = np.asarray(cv2.Sobel(smoothed, -1, 2, 0, ksize=3))
    dyy = np.asarray(cv2.Sobel(smoothed, -1, 0, 2, ksize=3))
    dxy = np.asarray(cv2.Sobel(smoothed, -1, 1, 1, ksize=3), np.float32)
    return Hessian((dxx + dyy) / 2, (dxx - dyy) / 2, dxy)
