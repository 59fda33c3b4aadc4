"""A rectangular part of an image, with the preview in which the palm is sought."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..._utils.arrays import Bytes, Floats, Mask
from ..filters import shrink_image
from .parameters import RoiParameters
from .silhouette import denoise_image


@dataclass(frozen=True, eq=False)
class View:
    """An image, or a rectangle of it that was made upright."""

    pixels: Floats  # (H, W) float32 grey levels, 0 to 1
    preview: Floats  # `pixels`, shrunk and denoised
    preview_scale: float  # the size of `preview` relative to `pixels`
    colour: Bytes | None  # (h, w, 3) RGB thumbnail of the same rectangle, of any aspect ratio
    to_image: Floats  # (2, 3) transform from `pixels` to the whole image
    image_size: tuple[int, int]  # width and height of the whole image
    visible: Mask | None = None  # the part of `pixels` that is inside the image; None for all


def create_view(pixels: Floats, colour: Bytes | None, parameters: RoiParameters) -> View:
    """Return the view of a whole image."""
    preview_scale = min(1.0, (parameters.preview_area / pixels.size) ** 0.5)
    preview = denoise_image(shrink_image(pixels, preview_scale), parameters.segmentation)
    height, width = pixels.shape
    return View(pixels, preview, preview_scale, colour, np.eye(2, 3), (width, height))


def crop_view(view: View, to_view: Floats, size: tuple[int, int], parameters: RoiParameters) -> View:
    """Return a rectangle of `view`. An upright one at whole pixels keeps their values exactly.

    Args:
        view: The enclosing view.
        to_view: (2, 3) rigid transform from the rectangle's pixels to those of `view`.
        size: The rectangle's width and height in pixels.
        parameters: The extractor's localisation parameters.
    """
    is_rotated = to_view[0, 1] != 0
    interpolation = cv2.INTER_CUBIC if is_rotated else cv2.INTER_NEAREST
    pixels = np.asarray(_warp_image(view.pixels, to_view, size, interpolation).clip(0, 1), np.float32)
    visible = None
    if is_rotated or view.visible is not None:
        inside = np.ones(view.pixels.shape, bool) if view.visible is None else view.visible
        visible = (
            _warp_image(inside.view(np.uint8), to_view, size, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) > 0
        )
        # The outermost pixels are blended with the fill.
        pixels = _extend_image(pixels, np.pad(visible[1:-1, 1:-1], 1))

    colour = view.colour
    if colour is not None:
        thumbnail_size = colour.shape[1], colour.shape[0]
        to_rectangle = np.eye(2, 3) * np.divide(size, thumbnail_size)[:, None]
        to_thumbnail = np.divide(thumbnail_size, view.pixels.shape[::-1])[:, None] * to_view
        colour = _warp_image(
            colour, compose_affines(to_thumbnail, to_rectangle), thumbnail_size, cv2.INTER_LINEAR
        )
    return replace(
        create_view(pixels, colour, parameters),
        to_image=compose_affines(view.to_image, to_view),
        image_size=view.image_size,
        visible=visible,
    )


def _extend_image(pixels: Floats, known: Mask) -> Floats:
    """Return `pixels` with each one outside `known` replaced by the nearest inside."""
    _, labels = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(pixels[known][np.asarray(labels, np.int32) - 1])


def compose_affines(outer: Floats, inner: Floats) -> Floats:
    """Return the (2, 3) transform that applies `inner` and then `outer`."""
    return np.asarray(outer @ np.vstack([inner, (0, 0, 1)]))


def _warp_image[Image: (Floats, Bytes)](
    image: Image,
    to_image: Floats,
    size: tuple[int, int],
    interpolation: int,
    border_mode: int = cv2.BORDER_REPLICATE,
) -> Image:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, to_image, size, flags=flags, borderMode=border_mode), image.dtype)
