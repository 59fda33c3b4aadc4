"""Size limits of images."""

from ..errors import RejectedImage

MAX_FILE_BYTES = 256_000_000
MAX_PIXEL_COUNT = 80_000_000


def check_file_size(byte_count: int) -> None:
    """Raise RejectedImage if `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise RejectedImage(
            f"{byte_count // 10**6:,} MB is over the limit of {MAX_FILE_BYTES // 10**6} MB an image",
            code="image_too_large",
        )


def check_pixel_count(width: int, height: int) -> None:
    """Raise RejectedImage if `width * height` exceeds `MAX_PIXEL_COUNT`."""
    if width * height > MAX_PIXEL_COUNT:
        raise RejectedImage(
            f"{width} x {height} is over the limit of {MAX_PIXEL_COUNT // 10**6} megapixels; scale it down",
            code="image_too_large",
        )
