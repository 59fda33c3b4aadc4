"""The ROI: its placement in an image, and its resampled pixels."""

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Floats, Mask
from ...model.graph import ROI_SIZE
from ...model.placement import RoiPlacement
from ...model.types import ImageKind


@dataclass(frozen=True, eq=False)
class Placement:
    """The square of a preview that becomes the ROI, in the preview's pixels."""

    centre: Floats  # (2,) x and y
    y_axis: Floats  # (2,) from the midpoint of the square's top side to that of its bottom side
    skin: Mask  # of the whole preview
    kind: ImageKind
    confidence: float = 1.0  # under 1 if the landmarks fit poorly or are missing
    is_fallback: bool = False  # usable only beside an earlier region of the same image
    is_tentative: bool = False  # found in a scene on weak evidence

    def compute_distance(self, other: Placement) -> float:
        """Return about the mean distance between the two squares' corners, in sides of this one."""
        differences = np.concatenate([self.centre - other.centre, (self.y_axis - other.y_axis) / 2**0.5])
        return float(np.linalg.norm(differences) / np.linalg.norm(self.y_axis))

    def compute_affine(self, image_scale: float, preview_scale: float) -> Floats:
        """Return the (2, 3) transform from ROI coordinates to the pixels of a resized image.

        Args:
            image_scale: The size of the resized image relative to the full image.
            preview_scale: The size of the preview relative to the full image.
        """
        dx, dy = self.y_axis * image_scale / preview_scale / ROI_SIZE
        linear = np.array([[dy, dx], [-dx, dy]])
        # Resizing preserves pixel corners, whereas coordinates refer to pixel centres.
        centre = (self.centre + 0.5) * image_scale / preview_scale - 0.5
        return np.column_stack([linear, centre - linear @ np.full(2, (ROI_SIZE - 1) / 2)])


@dataclass(frozen=True, eq=False)
class Roi:
    """A palm in ROI coordinates. Images are (ROI_SIZE, ROI_SIZE)."""

    pixels: Floats  # float32 grey levels, 0 to 1
    skin: Mask
    clipped: Mask  # pixels at the sensor's maximum
    flattened: Floats  # float32 relative brightness without illumination, -1 to 1, and 0 outside `skin`
    kind: ImageKind
    confidence: float  # of the placement, 0 to 1
    roi_to_image: Floats  # (2, 3) float64: image (x, y) = roi_to_image @ (x, y, 1), at pixel centres
    image_size: tuple[int, int]  # width and height of the array that the ROI was located in
    overlay: Mask | None = None  # where `pixels` were interpolated, if the image has an overlay
    is_fallback: bool = False  # usable only beside an earlier region of the same image
    is_tentative: bool = False  # found in a scene on weak evidence

    def compute_placement(self) -> RoiPlacement:
        """Return the ROI's position in sensor coordinates."""
        x_step, _, origin = self.roi_to_image[0] + 1j * self.roi_to_image[1]
        centre = origin + x_step * (1 + 1j) * (ROI_SIZE - 1) / 2
        width, height = self.image_size
        image_centre, unit = complex(width - 1, height - 1) / 2, min(width, height)
        return RoiPlacement(
            complex(centre - image_centre) / unit, complex(x_step) * ROI_SIZE / unit, self.image_size
        )
