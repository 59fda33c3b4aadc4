"""TIFF decoding."""

import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from graphstore.errors import RejectedImage
from graphstore.sources.images import read_image

from support.corrupt_images import check_corrupted_files

GREY = np.random.default_rng(0).integers(0, 256, (32, 48), np.uint8)
GREY_UINT16 = GREY.astype(np.uint16) * 257
THUMBNAIL = GREY[::2, ::2]
INVERTED_PALETTE = np.tile(np.arange(255, -1, -1, dtype=np.uint16), (3, 1))
DNG_VERSION_TAG = (50706, "B", 4, (1, 4, 0, 0), True)


def encode_pages(*pages, **file_options):
    """Return a TIFF of `pages`, each a pair of samples and options for `TiffWriter.write`."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **file_options) as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


def encode_tiff(samples, **options):
    return encode_pages((samples, options))


def overwrite_tags(data, **values):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as tiff:
        for name, value in values.items():
            tiff.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def add_alpha(samples, alpha):
    return np.dstack([samples, np.full(GREY.shape, alpha, samples.dtype)])


ENCODINGS = {
    **{f"{dtype}": encode_tiff((GREY / 255).astype(dtype)) for dtype in ("float16", "float32", "float64")},
    "uint32": encode_tiff(GREY.astype(np.uint32) * 0x01010101),
    "uint64": encode_tiff(GREY.astype(np.uint64) * 0x0101010101010101),
    "int16": encode_tiff(GREY.astype(np.int16) << 4),
    "packed 12 bits": encode_tiff(GREY_UINT16 >> 4, bitspersample=12),
    "grey and alpha, 16 bits": encode_tiff(
        add_alpha(GREY_UINT16, 65535), photometric="minisblack", extrasamples=["unassalpha"]
    ),
    "premultiplied alpha": encode_tiff(
        add_alpha(np.dstack([GREY.astype(np.uint16) * 100] * 3), 25700 - 200), extrasamples=["assocalpha"]
    ),
    "planar RGB, 8 bits": encode_tiff(np.stack([GREY] * 3), photometric="rgb", planarconfig="separate"),
    "planar RGB, 16 bits": encode_tiff(
        np.stack([GREY_UINT16] * 3), photometric="rgb", planarconfig="separate"
    ),
    "white is zero, 8 bits": encode_tiff(~GREY, photometric="miniswhite"),
    "white is zero, 16 bits": encode_tiff(~GREY_UINT16, photometric="miniswhite"),
    "white is zero, 12 of 16 bits": encode_tiff(~GREY_UINT16 >> 4, photometric="miniswhite"),
    "white is zero, float": encode_tiff(1 - GREY / 255, photometric="miniswhite"),
    "palette of 16 bits": encode_tiff(~GREY, photometric="palette", colormap=INVERTED_PALETTE * 257),
    "palette of 8 bits": encode_tiff(~GREY, photometric="palette", colormap=INVERTED_PALETTE),
    **{
        compression: encode_tiff(GREY_UINT16, compression=compression, predictor=True)
        for compression in ("lzw", "zlib", "lzma", "zstd")
    },
    "packbits": encode_tiff(GREY, compression="packbits"),
    "tiled": encode_tiff(GREY, tile=(16, 32)),
    "BigTIFF, big-endian": encode_pages((GREY_UINT16, {}), bigtiff=True, byteorder=">"),
    "thumbnail first": encode_pages((THUMBNAIL, {"subfiletype": 1}), (GREY, {})),
    "unflagged thumbnail first": encode_pages((THUMBNAIL, {}), (GREY, {})),
    "image in a SubIFD": encode_pages((THUMBNAIL, {"subfiletype": 1, "subifds": 1}), (GREY, {})),
    "full-size preview first": encode_pages((GREY // 2, {"subfiletype": 1}), (GREY, {})),
    "transparency mask": encode_pages((GREY, {}), (GREY > 9, {"subfiletype": 4, "photometric": "mask"})),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_lossless_tiff_gives_expected_pixels(encoding):
    np.testing.assert_array_equal(read_image(ENCODINGS[encoding])[0], GREY / np.float32(255))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("mode", "compression"),
    [("L", "raw"), ("RGB", "tiff_lzw"), ("1", "raw"), ("1", "group4"), ("RGB", "jpeg"), ("CMYK", "raw")],
)
def test_tiff_equals_pillow_rendering(mode, compression, orientation):
    file = io.BytesIO()
    image = Image.fromarray(np.dstack([GREY, GREY[::-1], ~GREY])).convert(mode)
    image.save(file, "TIFF", compression=compression, tiffinfo={274: orientation})
    expected_levels = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("L"))
    np.testing.assert_array_equal(read_image(file.getvalue())[0], expected_levels / np.float32(255))


def test_jpeg_page_after_thumbnail_is_selected():
    data = encode_pages((THUMBNAIL, {"subfiletype": 1}), (np.full_like(GREY, 102), {"compression": "jpeg"}))
    np.testing.assert_allclose(read_image(data)[0], np.full(GREY.shape, 0.4), atol=0.01)


def test_12_bit_jpeg_keeps_its_depth():
    data = encode_tiff(np.full(GREY.shape, 102 << 4, np.uint16), compression="jpeg")
    np.testing.assert_allclose(read_image(data)[0], np.full(GREY.shape, 0.4), atol=0.01)


def create_cr2():
    """Return a TIFF whose header is followed by Canon's signature."""
    data = encode_tiff(GREY)
    tag_count = struct.unpack_from("<H", data, 8)[0]
    directory = data[8 : 8 + 2 + 12 * tag_count + 4]
    return b"II*\0" + struct.pack("<I", len(data)) + b"CR\x02\0" + data[12:] + directory


STRIPS = encode_tiff(GREY, compression="zlib", rowsperstrip=16)
INVALID_FILES = {
    "DNG": (encode_tiff(GREY, extratags=[DNG_VERSION_TAG]), "camera raw"),
    "NEF": (encode_pages((THUMBNAIL, {"subifds": 1}), (GREY_UINT16, {"photometric": "cfa"})), "camera raw"),
    "CR2": (create_cr2(), "camera raw"),
    "pages of similar size": (encode_pages((GREY, {}), (GREY[:, 2:], {})), "several pages"),
    "pages after a thumbnail": (encode_pages((THUMBNAIL, {}), (GREY, {}), (GREY, {})), "several pages"),
    "volume": (encode_tiff(np.stack([GREY] * 2), volumetric=True), "several pages"),
    "truncated": (encode_tiff(GREY)[:-100], "damaged"),
    "truncated strip": (STRIPS[:-100], "damaged"),
    "missing strip": (overwrite_tags(STRIPS, StripByteCounts=(0, 0)), "damaged"),
    "header only": (b"II*\0\0\0\0\0", "damaged"),
    "too many pixels": (overwrite_tags(STRIPS, ImageWidth=9000, ImageLength=9000), "80 megapixels"),
    "oversized tile": (overwrite_tags(ENCODINGS["tiled"], TileWidth=32768, TileLength=32768), "640 MB"),
    "16-bit JPEG 2000": (encode_tiff(GREY_UINT16, compression="jpeg2000"), "unsupported"),
    "signed range": (encode_tiff((GREY_UINT16 - 32768).view(np.int16)), "black must be 0"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_tiff_is_rejected_with_reason(name):
    data, reason = INVALID_FILES[name]
    with pytest.raises(RejectedImage, match=reason):
        read_image(data)


@pytest.mark.filterwarnings("ignore")
def test_corrupt_tiff_is_decoded_or_rejected():
    check_corrupted_files(ENCODINGS.values())
