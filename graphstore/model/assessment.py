"""What extraction found out about a capture, for feedback to the person at the sensor."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ..errors import RejectedImage
from .types import ImageKind

if TYPE_CHECKING:
    from .template import Template

# An assessment lists its codes in this order, in which an earlier defect may cause a later one.
AdviceCode = Literal[
    "unreadable",
    "too_dark",
    "too_bright",
    "too_small",
    "too_far",
    "partly_out_of_view",
    "blurred",
    "noisy",
    "no_palm",
]


@dataclass(frozen=True)
class Assessment:
    """The usability of one image. It is never stored."""

    quality: float = 0.0  # 0 to 1, and 0 for a rejected image
    kind: ImageKind | None = None  # None if no palm was located
    # The (x, y) corners of the ROI, clockwise, in pixels from the image's top left corner.
    outline: tuple[tuple[float, float], ...] | None = None
    image_size: tuple[int, int] | None = None  # width and height; None for an unreadable image
    codes: tuple[AdviceCode, ...] = ()  # empty for a good capture
    code: str | None = None  # the `RejectedImage.code` of a rejected image
    reason: str | None = None  # its message

    @property
    def usable(self) -> bool:
        """Whether the image can be enrolled and matched."""
        return self.code is None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that the CLI and the HTTP API print."""
        return {
            "usable": self.usable,
            "quality": self.quality,
            "kind": self.kind,
            "outline": self.outline and [list(corner) for corner in self.outline],
            "image_size": self.image_size and list(self.image_size),
            "codes": list(self.codes),
            "code": self.code,
            "reason": self.reason,
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Assessment:
        """Invert `to_dict`."""
        return cls(
            quality=fields["quality"],
            kind=fields["kind"],
            outline=fields["outline"] and tuple(map(tuple, fields["outline"])),
            image_size=fields["image_size"] and tuple(fields["image_size"]),
            codes=tuple(fields["codes"]),
            code=fields["code"],
            reason=fields["reason"],
        )


def get_assessment(result: Template | RejectedImage) -> Assessment:
    """Return the assessment of an extraction's result. A stored template has only its quality and kind."""
    if not isinstance(result, RejectedImage):
        return result.assessment or Assessment(result.quality, result.kind)
    if "assessment" in result.details:
        return Assessment.from_dict(result.details["assessment"])
    return Assessment(codes=("unreadable",), code=result.code, reason=str(result))  # it was never decoded
