"""The assessment of an image, without a store."""

from ..errors import RejectedImage
from ..model.assessment import Assessment, get_assessment
from ..model.template import Template
from ..model.types import ImageKind, ProfileName
from ..profiles import Profile, get_profile
from ..sources.images import ImageLike
from .pairwise import resolve_template


def assess(
    image: ImageLike | Template, kind: ImageKind | None = None, profile: ProfileName = "default"
) -> Assessment:
    """Return the quality, kind, outline and advice codes of a path, a file's bytes or a NumPy array.

    An unreadable or unusable image is a result too, whose `usable` is false.
    """
    return get_assessment(try_extraction(image, get_profile(profile), kind))


def try_extraction(
    image: ImageLike | Template, profile: Profile, kind: ImageKind | None
) -> Template | RejectedImage:
    """Return the result of `resolve_template`, or the rejection that it raises."""
    try:
        return resolve_template(image, profile, kind)
    except RejectedImage as error:
        return error
