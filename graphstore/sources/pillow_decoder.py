"""Decoding of PNG, JPEG, BMP, PGM and WebP files."""

import io
import warnings
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from .._utils.arrays import Bytes
from .limits import check_pixel_count

# Pillow's other decoders never see untrusted input. PPM includes PGM.
PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP")
# Colour only helps to find a hand, which needs no more resolution than this.
THUMBNAIL_SIDE = 320

# Pillow warns about oversized images, which are rejected anyway, and corrupt metadata, which is unused.
warnings.filterwarnings("ignore", module=r"PIL\.")


def decode_with_pillow(data: bytes) -> tuple[NDArray[Any], Bytes | None]:
    """Decode a file with its orientation applied, or raise Pillow's error.

    Returns:
        (H, W) grey or (H, W, 3) RGB samples, and the RGB thumbnail of an image that was converted to grey.
    """
    image = Image.open(io.BytesIO(data), formats=PILLOW_FORMATS)
    check_pixel_count(*image.size)
    if _needs_opencv(image):
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
        if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
            raise OSError("the pixel data is truncated or corrupt")
        return pixels, None
    samples = load_grey_samples(image)
    return samples, None if Image.getmodebase(image.mode) == "L" else create_thumbnail(image)


def create_thumbnail(image: Image.Image) -> Bytes:
    """Return the (h, w, 3) RGB samples of `image` on a grid of at most THUMBNAIL_SIDE along each axis."""
    size = min(image.width, THUMBNAIL_SIDE), min(image.height, THUMBNAIL_SIDE)
    return np.asarray(image.resize(size, Image.Resampling.NEAREST).convert("RGB"))


def load_grey_samples(image: Image.Image) -> NDArray[Any]:
    """Decode an opened image to (H, W) grey with its orientation applied. Grey keeps its bit depth."""
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image if image.mode[0] in "IF" or image.mode == "L" else image.convert("L"))


def _needs_opencv(image: ImageFile.ImageFile) -> bool:
    """Pillow truncates 16-bit colour to 8 bits, and reads 10- and 12-bit PGM in a Python loop."""
    return any(
        tile.codec_name == "ppm" or (image.mode.startswith("RGB") and ";16" in str(tile.args))
        for tile in image.tile
        if image.format != "BMP"  # whose "BGR;16" is 16 bits a pixel, not a channel
    )
