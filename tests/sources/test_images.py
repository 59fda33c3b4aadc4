"""Image decoding."""

import hashlib
import io
import os
import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from graphstore.errors import RejectedImage
from graphstore.sources.images import MAX_WORKING_SIDE, read_image
from graphstore.sources.limits import MAX_FILE_BYTES

from support.corrupt_images import check_corrupted_files

GREY = np.random.default_rng(0).integers(0, 230, (24, 36), np.uint8)
GREY_UINT16 = GREY.astype(np.uint16)
SMOOTH = (np.add.outer(np.arange(100), np.arange(100)) // 2 + 100).astype(np.uint8)
EXPECTED_PIXELS = GREY / np.float32(255)


def encode_image(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def create_inverted_palette_image():
    image = Image.frombytes("P", GREY.shape[::-1], (255 - GREY).tobytes())
    image.putpalette([255 - index for index in range(256) for _ in "RGB"])
    return image


def create_exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


ENCODINGS = {
    **{
        f"{format} {mode}": encode_image(Image.fromarray(GREY).convert(mode), format)
        for format, modes in {
            "PNG": ("L", "LA", "RGB", "RGBA"),
            "BMP": ("L", "RGB", "RGBA"),
            "TIFF": ("L", "LA", "RGB", "RGBA", "CMYK", "F", "I"),
            "PPM": ("L", "RGB"),
        }.items()
        for mode in modes
    },
    **{
        f"{format} palette": encode_image(create_inverted_palette_image(), format)
        for format in ("PNG", "BMP", "TIFF")
    },
    **{
        f"{format} {bits} bits, {scaling}": encode_image(levels, format)
        for format in ("PNG", "TIFF", "PPM")
        for bits in (8, 10, 12, 14, 16)
        for scaling, levels in {
            "shifted": GREY_UINT16 << bits - 8,
            "stretched": np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16),
        }.items()
    },
    **{
        f"{suffix} colour, 12 bits": cv2.imencode(suffix, np.dstack([GREY_UINT16 << 4] * 3))[1].tobytes()
        for suffix in (".png", ".tif", ".ppm")
    },
    "PNG half transparent": encode_image(np.dstack([GREY] * 3 + [np.full_like(GREY, 128)]), "PNG"),
    "PNG palette with transparency": encode_image(
        create_inverted_palette_image(), "PNG", transparency=bytes(range(256))
    ),
    "PGM with maxval 4095": b"P5 36 24 4095\n" + (GREY_UINT16 << 4).astype(">u2").tobytes(),
    "PGM as text": b"P2\n# comment\n36 24\n255\n" + " ".join(map(str, GREY.ravel())).encode() + b"\n",
    "TIFF big-endian": encode_image((GREY_UINT16 << 4).astype(">u2"), "TIFF"),
    "TIFF LZW": encode_image(GREY, "TIFF", compression="tiff_lzw"),
    "TIFF with a thumbnail": encode_image(
        GREY, "TIFF", save_all=True, append_images=[Image.new("L", (9, 6))]
    ),
    "PNG rotated": encode_image(np.rot90(GREY), "PNG", exif=create_exif(6)),
    "PNG rotated, 16 bits": encode_image(np.rot90(GREY_UINT16 << 8), "PNG", exif=create_exif(6)),
    "TIFF rotated": encode_image(np.rot90(GREY, -1), "TIFF", exif=create_exif(8)),
    "WebP": encode_image(GREY, "WEBP", lossless=True),
    "array": GREY,
    "array of floats": GREY / 255,
    "array of floats to 255": GREY.astype(np.float64),
    "array of int64": GREY.astype(np.int64),
    "array RGBA, 12 bits": np.dstack([GREY_UINT16 << 4] * 3 + [np.full_like(GREY_UINT16, 65535)]),
    "array with one channel": GREY[..., None],
    "array in column order": np.asfortranarray(GREY),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_lossless_encoding_gives_expected_pixels(encoding):
    pixels, _ = read_image(ENCODINGS[encoding])
    assert pixels.dtype == np.float32 and pixels.flags.c_contiguous
    np.testing.assert_array_equal(pixels, EXPECTED_PIXELS)


@pytest.mark.parametrize(
    ("samples", "hot_value"),
    [
        *((SMOOTH.astype(np.uint16) << shift, 65535) for shift in (0, 2, 4, 6)),
        (SMOOTH.astype(np.uint16) << 2, 4095),
        (np.dstack([SMOOTH.astype(np.uint16) << 4] * 3), 65535),
        (SMOOTH.astype(np.uint32) << 8, 2**32 - 1),
        (SMOOTH / 255, 1e300),
    ],
)
def test_hot_pixels_are_interpolated(samples, hot_value):
    samples = samples.copy()
    samples[0, 0] = samples[40, 50] = samples[70:72, 20:22] = hot_value
    np.testing.assert_allclose(read_image(samples)[0] * 255, SMOOTH, atol=1.001)


def test_specular_highlight_keeps_bit_depth():
    samples = SMOOTH.astype(np.uint16) * 4 + 1
    samples[50, 50:53] = 1400, 4095, 1400
    np.testing.assert_array_equal(read_image(samples)[0], (samples >> 4) / np.float32(255))


@pytest.mark.parametrize("factor", [256, 257])
def test_dim_widened_image_with_white_pixel_equals_8_bit_image(factor):
    levels = SMOOTH // 4
    levels[50, 50] = 255
    np.testing.assert_array_equal(read_image(levels.astype(np.uint16) * factor)[0], read_image(levels)[0])


def test_negative_noise_is_clipped_and_signed_range_is_rejected():
    np.testing.assert_array_equal(
        read_image(np.where(GREY < 50, -3, GREY_UINT16.astype(np.int16)))[0], EXPECTED_PIXELS * (GREY >= 50)
    )
    with pytest.raises(RejectedImage, match="black must be 0"):
        read_image(GREY / 127.5 - 1)


def test_jpeg_orientation_is_applied():
    ramp = np.tile(np.linspace(0, 255, 48).astype(np.uint8), (32, 1))
    pixels, _ = read_image(encode_image(np.rot90(ramp), "JPEG", exif=create_exif(6), quality=95))
    np.testing.assert_allclose(pixels, ramp / 255, atol=0.02)


def test_format_is_detected_from_content(tmp_path):
    path = tmp_path / "é 掌 1.JPG"
    path.write_bytes(ENCODINGS["PNG L"])
    pixels, sha256 = read_image(str(path))
    np.testing.assert_array_equal(pixels, EXPECTED_PIXELS)
    assert sha256 == hashlib.sha256(ENCODINGS["PNG L"]).hexdigest() == read_image(ENCODINGS["PNG L"])[1]
    assert read_image(GREY)[1] != read_image(GREY.reshape(36, 24))[1]


def test_mirror_flips_image():
    np.testing.assert_array_equal(read_image(GREY, "left-right")[0], np.fliplr(EXPECTED_PIXELS))
    np.testing.assert_array_equal(read_image(GREY, "top-bottom")[0], np.flipud(EXPECTED_PIXELS))


def test_large_image_is_downsampled():
    stripes = np.tile(np.array([100, 200], np.uint8), (40, MAX_WORKING_SIDE))
    np.testing.assert_allclose(read_image(stripes)[0], np.full((20, MAX_WORKING_SIDE), 150 / 255), atol=1e-6)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (b"", "empty"),
        (b"path,subject\n", "not a PNG"),
        (encode_image(GREY, "JPEG")[:-200], "damaged"),
        (ENCODINGS["PNG L"][:-200], "damaged"),
        (ENCODINGS["PGM with maxval 4095"][:-200], "damaged"),
        (encode_image(GREY, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)]), "several pages"),
        ("no such file.png", "No such file"),
        (np.zeros((0, 5)), "not an image"),
        (np.zeros((3, 50, 50)), "not an image"),
        (np.full((5, 5), np.nan), "finite"),
        (None, "not NoneType"),
    ],
    ids=range(11),
)
def test_invalid_image_is_rejected_with_reason(image, reason):
    with pytest.raises(RejectedImage, match=reason):
        read_image(image)


def create_png_with_declared_size(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return ENCODINGS["PNG L"][:12] + header + struct.pack(">I", zlib.crc32(header)) + ENCODINGS["PNG L"][33:]


def test_oversized_image_is_rejected_before_decoding(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.png")
    cases = [
        (create_png_with_declared_size(9000, 9000), "80 megapixels"),
        (create_png_with_declared_size(60_000, 60_000), "80 megapixels"),
        (np.broadcast_to(np.uint8(1), (9000, 9000)), "80 megapixels"),
        (tmp_path / "huge.png", "256 MB"),
        (tmp_path / "pipe.png", "not a regular file"),
    ]
    tracemalloc.start()
    for image, reason in cases:
        with pytest.raises(RejectedImage, match=reason):
            read_image(image)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10**7


@pytest.mark.filterwarnings("ignore")
def test_corrupt_file_is_decoded_or_rejected():
    check_corrupted_files(data for data in ENCODINGS.values() if isinstance(data, bytes))
