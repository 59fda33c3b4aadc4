"""Decoding of image files and arrays to grey levels."""

import hashlib
import math
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from .._utils.arrays import Bytes, Floats
from ..errors import RejectedImage
from ..model.types import MirrorAxis
from .bit_depth import convert_to_uint8
from .limits import MAX_PIXEL_COUNT, check_file_size, check_pixel_count
from .pillow_decoder import create_thumbnail, decode_with_pillow

ImageLike = str | Path | bytes | NDArray[Any]

# The ROI has a far lower resolution than this, so larger images are downsampled on reading.
MAX_WORKING_SIDE = 2048

# Classic TIFF and BigTIFF, in both byte orders.
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """What extraction needs of an image."""

    pixels: Floats  # (H, W) float32 grey levels, 0 to 1
    sha256: str  # hexadecimal, of the file or array
    colour: Bytes | None  # (h, w, 3) RGB thumbnail of any aspect ratio; None for a grey image
    size: tuple[int, int]  # width and height before any downsampling


def read_image(image: ImageLike, mirror: MirrorAxis | None = None) -> tuple[Floats, str]:
    """Return the grey levels and the SHA-256 that `decode_image` gives."""
    decoded = decode_image(image, mirror)
    return decoded.pixels, decoded.sha256


def decode_image(image: ImageLike, mirror: MirrorAxis | None = None) -> DecodedImage:
    """Decode an image to grey levels and a colour thumbnail.

    Args:
        image: A path, a file's bytes, or an array. An array is (H, W) grey or (H, W, channels) in RGB
            order, of integers or of floats from 0 to 1.
        mirror: The axis along which to flip the image, if any.

    Raises:
        RejectedImage: The image is unreadable, corrupt, in an unsupported format or over a size limit.
    """
    if isinstance(image, np.ndarray):
        grey, colour = _split_channels(image)
        digest = hashlib.sha256(f"{image.dtype}{image.shape}".encode())
        digest.update(image.tobytes())
    else:
        data = read_file(image) if isinstance(image, str | Path) else image
        samples, thumbnail = _decode_file(data)
        grey, colour = _split_channels(samples)
        colour = thumbnail if colour is None else colour
        digest = hashlib.sha256(data)
    height, width = grey.shape
    reduction_factor = math.ceil(max(grey.shape) / MAX_WORKING_SIDE)
    if reduction_factor > 1:
        grey = np.asarray(Image.fromarray(grey).reduce(reduction_factor))
    if mirror:
        axis = 1 if mirror == "left-right" else 0
        grey = np.flip(grey, axis)
        colour = None if colour is None else np.ascontiguousarray(np.flip(colour, axis))
    pixels = np.divide(grey, 255, dtype=np.float32, order="C")
    return DecodedImage(pixels, digest.hexdigest(), colour, (width, height))


def read_file(path: str | Path) -> bytes:
    """Return an image file's bytes. Raise RejectedImage if it is unreadable or over the size limit."""
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise RejectedImage("not a regular file", code="unreadable_file")
        check_file_size(status.st_size)
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise RejectedImage(
            f"cannot be read: {getattr(error, 'strerror', error)}", code="unreadable_file"
        ) from error


def _decode_file(data: bytes) -> tuple[NDArray[Any], Bytes | None]:
    """Return what `decode_with_pillow` does, for any format. The size is checked before decoding."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise RejectedImage(
            f"an image is a path, bytes or a NumPy array, not {type(data).__name__}",
            code="unsupported_format",
        )
    check_file_size(len(data))
    try:
        if bytes(data[:4]) in TIFF_SIGNATURES:
            from .tiff import decode_tiff  # tifffile is slow to import

            return decode_tiff(bytes(data)), None
        return decode_with_pillow(data)
    except UnidentifiedImageError as error:
        reason = "not a PNG, JPEG, BMP, TIFF, PGM or WebP image" if data else "the file is empty"
        raise RejectedImage(reason, code="unsupported_format") from error
    except Image.DecompressionBombError as error:
        raise RejectedImage(
            f"over the limit of {MAX_PIXEL_COUNT // 10**6} megapixels; scale it down", code="image_too_large"
        ) from error
    except RejectedImage:
        raise
    except Exception as error:  # on a damaged file, the decoders raise nearly every built-in type
        raise RejectedImage(f"damaged image: {error}", code="damaged_image") from error


def _split_channels(pixels: NDArray[Any]) -> tuple[Bytes, Bytes | None]:
    """Return 8-bit luma, and an RGB thumbnail if `pixels` has colour channels. Alpha is ignored."""
    if (
        pixels.ndim not in (2, 3)
        or pixels.shape[2:] > (4,)
        or not pixels.size
        or pixels.dtype.kind not in "uif"
    ):
        raise RejectedImage(
            f"an array of {pixels.dtype} with shape {pixels.shape} is not an image; "
            "expected numbers with shape (height, width) or (height, width, channels)",
            code="invalid_pixels",
        )
    check_pixel_count(pixels.shape[1], pixels.shape[0])
    if pixels.ndim == 2:
        return convert_to_uint8(pixels), None
    if pixels.shape[2] < 3:
        return convert_to_uint8(pixels[..., 0]), None
    rgb_image = Image.fromarray(convert_to_uint8(pixels[..., :3]))
    return np.asarray(rgb_image.convert("L")), create_thumbnail(rgb_image)
