"""The reasons for which extraction rejects an image."""

from enum import Enum
from typing import Any

from ..errors import RejectedImage


class Rejection(Enum):
    """A reason's message template. The name, in lower case, is the error's stable `code`.

    The text before the colon is a documented prefix.
    """

    IMAGE_TOO_SMALL = "too small: the image is {width} x {height} pixels; each side needs at least {min_side}"
    BLANK_IMAGE = "blank: the image has no texture"
    DARK_IMAGE = "dark: the image is empty or underexposed"
    SATURATED_IMAGE = "saturated: most of the ROI is clipped to white"
    BLURRED_IMAGE = "blurred: no veins or lines are resolved"
    EXTREME_ASPECT_RATIO = "no hand: the image is {width} x {height} pixels, an aspect ratio over {max_ratio}"
    NO_FINGERS = "no hand: found no fingers"
    HAND_NOT_FOUND = "no hand: the image is a scene in which no open hand or palm was found"
    NO_PALM_REGION = "no hand: no region of the image is as wide as a palm"
    TOO_LITTLE_SKIN = "no hand: too little of the image is skin"
    NOISE_IMAGE = "no hand: the image shows only noise or grain"
    NOT_SKIN_TEXTURE = "no hand: the texture is not that of skin"
    NOT_A_PALM = "no hand: the image does not show the veins or creases of a bare palm"
    TOO_MANY_VERTICES = "no hand: the vein graph has more than {max_vertex_count:,} vertices"
    TOO_FEW_EDGES = "no hand: the vein graph has fewer than {min_edge_count} edges"

    def create_error(self, **details: Any) -> RejectedImage:
        """Return the error to raise. `details` fill the message and become the error's `details`."""
        return RejectedImage(self.value.format(**details), code=self.name.lower(), **details)
