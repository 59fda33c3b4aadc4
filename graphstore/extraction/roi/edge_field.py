"""Oriented edges of brightness and colour, which show a hand's outline against any background."""

import cv2
import numpy as np

from ..._utils.arrays import Floats
from ..filters import blur_image, close_image, compute_percentile
from .parameters import EdgeParameters
from .view import View


def compute_channels(view: View, parameters: EdgeParameters) -> Floats:
    """Return the preview's log brightness and, with colour, two chromaticities: (H, W, 1) or (H, W, 3)."""
    offset = parameters.level_offset * compute_percentile(view.preview[::4, ::4], 95) + 1 / 255
    brightness = np.log(view.preview + offset)
    if view.colour is None or (view.colour[::4, ::4, :2] == view.colour[::4, ::4, 1:]).all():
        return np.asarray(brightness[..., None])
    rgb = cv2.resize(view.colour, view.preview.shape[::-1]).astype(np.float32) / 255
    red, green, blue = cv2.split(blur_image(rgb, parameters.chroma_sigma))
    gain = parameters.chroma_weight / ((red + green + blue) / 3 + 2 * offset)
    return np.dstack([brightness, gain * (red - green) / 2, gain * (red + green - 2 * blue) / 4])


def compute_edge_field(channels: Floats, scale: float, parameters: EdgeParameters) -> Floats:
    """Return the (h, w, 6) float32 edge field of `channels`, resized by `scale`.

    The first two planes are an edge's strength, 0 to 1, times the cosine and sine of twice its normal's
    angle. The third is the roughness, 0 to 1. The last three are the channels, with 0 for missing colour.
    """
    smoothed = blur_image(channels, 0.35 / scale) if scale < 1 else channels
    planes = list(cv2.split(cv2.resize(smoothed, None, fx=scale, fy=scale)))
    gradients = [_compute_gradient(np.asarray(plane)) for plane in planes]
    energies = [dx * dx + dy * dy for dx, dy in gradients]
    energy = np.sum(energies, 0)
    gain = 1 / (energy + parameters.edge_gradient**2)
    cosine = gain * sum(dx * dx - dy * dy for dx, dy in gradients)
    sine = gain * sum(2 * dx * dy for dx, dy in gradients)
    # Stripes and shading have one orientation everywhere, whereas an outline stands out from its surround.
    surround = (parameters.surround_size,) * 2
    cosine -= cv2.blur(cosine, surround)
    sine -= cv2.blur(sine, surround)

    dx, dy = _compute_gradient(close_image(np.asarray(planes[0]), parameters.crease_size))
    rough_energy = dx * dx + dy * dy + sum(energies[1:])
    roughness = rough_energy / (rough_energy + parameters.rough_gradient**2)
    chroma = planes[1:] or [np.zeros_like(energy)] * 2
    return np.asarray(cv2.merge([cosine, sine, roughness, planes[0], *chroma]))


def _compute_gradient(plane: Floats) -> tuple[Floats, Floats]:
    return np.asarray(cv2.Scharr(plane, -1, 1, 0, scale=1 / 32)), np.asarray(
        cv2.Scharr(plane, -1, 0, 1, scale=1 / 32)
    )
