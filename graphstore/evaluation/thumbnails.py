"""The greyscale images of report.html: palms with their veins enhanced, and EigenPalms."""

from pathlib import Path

import cv2
import numpy as np

from .._utils.arrays import Floats
from ..errors import RejectedImage
from ..model.placement import RoiPlacement
from ..sources.images import read_image

THUMBNAIL_SIZE = 256
JPEG_QUALITY = 80
# The standard deviations of the band-pass filter that keeps veins, in thumbnail pixels.
NOISE_SIGMA, ILLUMINATION_SIGMA = 1.2, 10.0
# The distance from mid-grey to black, in median absolute deviations. These ignore background in the ROI.
CONTRAST_RANGE = 6.0


def render_palm(path: Path, placement: RoiPlacement | None) -> bytes | None:
    """Return a JPEG of the ROI at `placement`, or of the whole image if that is None.

    The result is None if the file has become unreadable since its extraction.
    """
    try:
        pixels, _ = read_image(path)
    except RejectedImage:
        return None
    palm = _crop_roi(pixels, placement) if placement else _resize(pixels, THUMBNAIL_SIZE / max(pixels.shape))
    illumination = cv2.GaussianBlur(palm, (0, 0), ILLUMINATION_SIGMA)
    return encode_jpeg(cv2.GaussianBlur(palm, (0, 0), NOISE_SIGMA) - illumination)


def encode_jpeg(pixels: Floats) -> bytes:
    """Return the (H, W) array `pixels` as a JPEG, with its values stretched over all grey levels."""
    deviations = pixels - np.median(pixels)
    limit = CONTRAST_RANGE * np.median(np.abs(deviations))
    grey_levels = np.interp(deviations, (-limit, limit), (0, 255)).astype(np.uint8)
    _, encoded = cv2.imencode(".jpg", grey_levels, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
    return encoded.tobytes()


def _resize(pixels: Floats, scale: float) -> Floats:
    height, width = pixels.shape
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    return np.asarray(cv2.resize(pixels, size, interpolation=interpolation), np.float32)


def _crop_roi(pixels: Floats, placement: RoiPlacement) -> Floats:
    # Resizing first avoids the aliasing of a warp that shrinks.
    pixels = _resize(pixels, THUMBNAIL_SIZE / (abs(placement.x_axis) * min(pixels.shape)))
    height, width = pixels.shape
    unit = min(width, height)
    x_step = placement.x_axis * unit / THUMBNAIL_SIZE
    centre = placement.centre * unit + complex(width - 1, height - 1) / 2
    origin = centre - x_step * (1 + 1j) * (THUMBNAIL_SIZE - 1) / 2
    columns = np.array([x_step, 1j * x_step, origin])
    roi = cv2.warpAffine(
        pixels,
        np.array([columns.real, columns.imag]),
        (THUMBNAIL_SIZE, THUMBNAIL_SIZE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(roi, np.float32)
