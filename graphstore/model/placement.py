"""The position of an ROI in its image, which relates graphs in the coordinates of the sensor."""

import cmath
from dataclasses import dataclass

from ..errors import InputError

# Bounds on an ROI's side and on the distance of its centre from the image's, in sensor units.
MIN_SIDE, MAX_EXTENT = 1e-3, 1e3


@dataclass(frozen=True, slots=True)
class RoiPlacement:
    """A square in sensor coordinates, as complex numbers with x real and y imaginary.

    The origin is the image's centre and the unit is its shorter side, so resizing an image changes nothing.
    Construction raises InputError if a value is not finite or is out of range.
    """

    centre: complex
    x_axis: complex  # from the midpoint of the ROI's left side to that of its right side
    image_size: tuple[int, int] | None = None  # width and height in pixels; None if it was not recorded

    def __post_init__(self) -> None:
        is_finite = cmath.isfinite(self.centre) and cmath.isfinite(self.x_axis)
        if not (is_finite and abs(self.centre) <= MAX_EXTENT and MIN_SIDE <= abs(self.x_axis) <= MAX_EXTENT):
            raise InputError(
                f"Invalid ROI placement: centre={self.centre}, x_axis={self.x_axis}.", code="invalid_template"
            )


# The ROI of a square crop is the whole image. Assumed for crops that were stored without a placement.
WHOLE_IMAGE = RoiPlacement(0j, 1 + 0j)
