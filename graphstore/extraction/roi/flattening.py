"""The removal of illumination from an ROI."""

import numpy as np

from ..._utils.arrays import Floats, Mask
from ..filters import SQUARED_EPSILON, compute_local_mean, compute_log_image
from .parameters import FlatteningParameters


def flatten_illumination(pixels: Floats, skin: Mask, parameters: FlatteningParameters) -> Floats:
    """Return the brightness of `pixels` relative to its surroundings, -1 to 1, and 0 outside `skin`."""
    flattened = compute_log_image(pixels)
    for _ in range(parameters.pass_count):
        flattened -= compute_local_mean(flattened, skin, parameters.illumination_sigma)
    # Compress extreme values, so that a crease or a specular highlight does not mask adjacent veins.
    local_magnitude = compute_local_mean(np.abs(flattened), skin, parameters.compression_sigma)
    knee = parameters.compression_ratio * local_magnitude
    flattened /= np.sqrt(flattened * flattened + knee**2 + SQUARED_EPSILON)
    return np.asarray(flattened * skin)
