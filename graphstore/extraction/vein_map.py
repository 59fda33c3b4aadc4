"""The interface of the stage that detects veins in an ROI."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from .._utils.arrays import Mask
from .quality import TextureStatistics
from .roi.region import Roi


@dataclass(frozen=True, eq=False)
class VeinMap:
    """A detector's result. Images are (ROI_SIZE, ROI_SIZE)."""

    mask: Mask
    stage_images: dict[str, NDArray[Any]]  # for display, by title and in order; `mask` is among them
    # The mean ridge strength on the veins, relative to their surroundings, if the detector measures it.
    # Weak ridges are the ones that another capture does not repeat.
    salience: float | None = None
    # If noise required broader filters: the result of the usual ones, which suits a reference without noise.
    alternative: VeinMap | None = None


class VeinDetector(Protocol):
    """A vein detection method with its parameters."""

    def detect_veins(self, roi: Roi, texture: TextureStatistics) -> VeinMap:
        """Return the pixels of `roi` that lie on veins."""
