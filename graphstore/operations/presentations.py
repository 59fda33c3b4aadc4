"""Presentations: the one or more images that a decision is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..errors import InputError
from ..matching.adaptive_scorer import create_probe_scorer
from ..matching.burst import BurstScorer, group_frames, map_frames
from ..matching.decision import MAX_FUSED_IMAGE_COUNT
from ..matching.features import PackedFeatures
from ..matching.scorer import Scorer
from ..model.assessment import Assessment, get_assessment
from ..model.template import Template
from ..model.types import ImageKind
from ..profiles import Profile
from ..sources.images import ImageLike
from .assessment import try_extraction

type Probe = ImageLike | Template
type Probes = Probe | Sequence[Probe]


@dataclass(frozen=True)
class Presentation:
    """The extracted images of one decision."""

    frames: list[Template]  # of the usable images, in the order of `sort_frames`
    assessments: list[Assessment]  # of every image, in the given order


@dataclass(frozen=True)
class Burst:
    """The frames that show one palm."""

    probe: Template  # the best of them
    scorer: BurstScorer


def list_images(image: Probes) -> list[Probe]:
    """Return the images of a list or tuple, or `image` alone. Raise InputError for none or too many."""
    images = list(image) if isinstance(image, list | tuple) else [image]
    if not 1 <= len(images) <= MAX_FUSED_IMAGE_COUNT:
        raise InputError(
            f"`image` must have from 1 to {MAX_FUSED_IMAGE_COUNT} images, not {len(images)}.",
            code="invalid_image_count",
            parameters=["image"],
            image_count=len(images),
            max_image_count=MAX_FUSED_IMAGE_COUNT,
        )
    return images  # type: ignore[return-value]


def extract_presentation(images: Sequence[Probe], profile: Profile, kind: ImageKind | None) -> Presentation:
    """Extract `images`, on all cores. A rejected image has an assessment but no frame."""
    results = map_frames(partial(try_extraction, profile=profile, kind=kind), images)
    frames = [result for result in results if isinstance(result, Template)]
    return Presentation(sort_frames(frames), list(map(get_assessment, results)))


def sort_frames(frames: Sequence[Template]) -> list[Template]:
    """Return `frames` without copies, in descending order of quality, whichever order they are in."""
    distinct_frames = {(frame.sha256, frame.descriptor.tobytes()): frame for frame in frames}
    return sorted(distinct_frames.values(), key=lambda frame: (-frame.quality, frame.sha256))


def group_bursts(frames: Sequence[Template], scorer: Scorer, cohort: PackedFeatures) -> list[Burst]:
    """Return the bursts of the sorted `frames`. The scores discount a sensor pattern of `cohort`."""
    frame_scorers = [create_probe_scorer(scorer, frame, cohort) for frame in frames]
    return [
        Burst(frames[indices[0]], BurstScorer([frame_scorers[index] for index in indices]))
        for indices in group_frames(frame_scorers)
    ]
