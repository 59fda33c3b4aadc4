"""TIFF decoding: selection of the main page, and interpretation of its samples."""

import io
import logging
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPages

from ..errors import RejectedImage
from .bit_depth import convert_to_uint8
from .limits import MAX_PIXEL_COUNT, check_pixel_count
from .pillow_decoder import load_grey_samples

MAX_PAGE_COUNT = 64
MAX_DECODED_BYTES = 8 * MAX_PIXEL_COUNT  # 16-bit RGBA, or 64-bit grey
# A page with at most this fraction of the main page's pixels is a thumbnail, even if it is not flagged.
MAX_THUMBNAIL_FRACTION = 0.5

# What tifffile decodes. It converts no colour space and does not bound the size of an embedded JPEG, so
# Pillow renders CMYK, YCbCr and JPEG pages.
SAMPLE_PHOTOMETRICS = {PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE}
STREAM_COMPRESSIONS = {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
}
UNSUPPORTED_ENCODING = "an unsupported TIFF encoding; save it as grey or RGB, with LZW or no compression"

RAW_PHOTOMETRICS = {PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW}
# Canon CR2 and Phase One IIQ have no page with a raw photometric. These bytes follow their TIFF header.
RAW_SIGNATURES = (b"CR\x02\x00", b"IIII")

# For each value of the Orientation tag: whether to transpose, and then which axes to flip.
ORIENTATION_TRANSFORMS: dict[int, tuple[bool, tuple[int, ...]]] = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}

# tifffile logs each corrupt tag. Those that matter cause a rejection, with its own reason.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def decode_tiff(data: bytes) -> NDArray[Any]:
    """Return a TIFF's main image with its orientation applied, as (H, W) grey or (H, W, 3) RGB samples.

    Raises:
        RejectedImage: The file is camera raw, has several images, or is over a size limit.
        Exception: The file is corrupt. The type depends on the decoder.
    """
    # The microscopy formats' handlers would read every page on opening.
    with TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:
        pages = list(islice(_walk_pages(tiff.pages), MAX_PAGE_COUNT + 1))
        if data.startswith(RAW_SIGNATURES, 8) or any(map(_is_camera_raw, pages)):
            raise RejectedImage(
                "a camera raw file, such as DNG; export it as PNG or TIFF", code="unsupported_format"
            )
        page = _select_main_page(pages)
        _check_page_size(page)
        if page.photometric in SAMPLE_PHOTOMETRICS and page.compression in STREAM_COMPRESSIONS:
            return _apply_orientation(_read_samples(page), page.tags.valueof("Orientation"))
        return _render_page(data, page)


def _walk_pages(pages: TiffPages) -> Iterator[TiffPage]:
    """Yield each page, and after it those of its SubIFDs."""
    for page in pages:
        page = page.aspage()
        yield page
        if page.pages:
            yield from _walk_pages(page.pages)


def _is_camera_raw(page: TiffPage) -> bool:
    return page.is_dng or page.photometric in RAW_PHOTOMETRICS


def _count_pixels(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


def _select_main_page(pages: list[TiffPage]) -> TiffPage:
    """Return the largest page. Every other one must be a thumbnail or a transparency mask."""
    image_pages = [page for page in pages if not page.is_mask]
    if not image_pages:
        raise ValueError("the TIFF has no image page")
    main_page = max(image_pages, key=lambda page: (_count_pixels(page), not page.is_reduced))
    max_thumbnail_pixels = MAX_THUMBNAIL_FRACTION * _count_pixels(main_page)
    has_second_image = any(
        page is not main_page and not page.is_reduced and _count_pixels(page) > max_thumbnail_pixels
        for page in image_pages
    )
    if has_second_image or main_page.imagedepth > 1 or len(pages) > MAX_PAGE_COUNT:
        raise RejectedImage(
            "a TIFF of several pages; save the one to use as a separate file", code="unsupported_format"
        )
    return main_page


def _check_page_size(page: TiffPage) -> None:
    check_pixel_count(page.imagewidth, page.imagelength)
    if page.dtype is None:
        raise RejectedImage(
            f"a TIFF with an unsupported sample type of {page.bitspersample} bits", code="unsupported_format"
        )
    # A tile may be larger than the image.
    byte_count = max(page.size, math.prod(page.chunks)) * page.dtype.itemsize
    if byte_count > MAX_DECODED_BYTES:
        raise RejectedImage(
            f"{byte_count // 10**6:,} MB of samples is over the limit of {MAX_DECODED_BYTES // 10**6} MB",
            code="image_too_large",
        )


def _read_samples(page: TiffPage) -> NDArray[Any]:
    """Return the page as (H, W) grey or (H, W, 3) RGB, with 0 as black."""
    segment_count = math.prod(page.chunked)
    segments = zip(page.dataoffsets[:segment_count], page.databytecounts, strict=False)
    stored_count = sum(1 for offset, byte_count in segments if offset and byte_count)
    if stored_count < segment_count and not page.is_contiguous:
        raise ValueError("strips or tiles are missing")  # tifffile would fill them with zeros

    # The shape is (planar samples, depth, H, W, interleaved samples), and one of the sample axes is 1.
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    channels = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _apply_palette(channels[..., 0], page)

    channel_count = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    samples = channels[..., :channel_count]
    full_scale = 2**page.bitspersample - 1
    if samples.dtype.kind == "u" and page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        alpha = np.maximum(channels[..., channel_count, None], 1)
        samples = np.minimum(samples * float(full_scale) // alpha, full_scale).astype(samples.dtype)
    if channel_count == 1:
        samples = samples[..., 0]

    # tifffile also reports MINISWHITE if the tag is absent.
    if page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags:
        samples = _invert_samples(samples, page.bitspersample)
    if page.bitspersample < 8:
        samples = (samples.astype(np.uint16) * 255 // full_scale).astype(np.uint8)
    return samples


def _invert_samples(samples: NDArray[Any], bit_count: int) -> NDArray[Any]:
    """Convert samples of `bit_count` bits from white-is-zero to black-is-zero."""
    full_scale: int = 2**bit_count - 1
    # With the top 4 bits unused, the image is of a lower depth: at the declared one it would be all white.
    has_declared_depth = bit_count <= 8 or samples.max() > full_scale >> 4
    if samples.dtype.kind in "bu" and has_declared_depth:
        return np.asarray(full_scale - samples)
    return 255 - convert_to_uint8(samples)


def _apply_palette(indices: NDArray[Any], page: TiffPage) -> NDArray[Any]:
    palette = page.colormap
    if palette is None:
        raise ValueError("the palette is missing")
    shift = 8 if palette.max() > 255 else 0  # the standard requires 16 bits, but some writers store 8
    colours = (palette.T >> shift).astype(np.uint8)
    return np.take(colours, indices, axis=0)


def _apply_orientation(samples: NDArray[Any], orientation: int) -> NDArray[Any]:
    is_transposed, flipped_axes = ORIENTATION_TRANSFORMS.get(orientation, (False, ()))
    return np.flip(samples.swapaxes(0, 1) if is_transposed else samples, flipped_axes)


def _render_page(data: bytes, page: TiffPage) -> NDArray[Any]:
    """Return the page as (H, W) grey, with its orientation applied."""
    if page.is_subifd:
        raise RejectedImage(UNSUPPORTED_ENCODING, code="unsupported_format")
    try:
        image = Image.open(io.BytesIO(data), formats=["TIFF"])
    except UnidentifiedImageError as error:
        raise RejectedImage(UNSUPPORTED_ENCODING, code="unsupported_format") from error
    image.seek(page.index)
    return load_grey_samples(image)
