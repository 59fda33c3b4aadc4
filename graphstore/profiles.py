"""The two profiles: `default`, the most accurate, and `paper`, the two papers as published."""

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from ._utils.arrays import Bytes, Floats
from .errors import InputError, StoreUnavailable
from .extraction.descriptors import Descriptor, GreyLevels, RidgeField
from .extraction.graph import GraphParameters
from .extraction.paper_veins import MatchedFilterVeinDetector
from .extraction.pipeline import Pipeline
from .extraction.ridge_veins import RidgeVeinDetector
from .extraction.roi.overlay import OverlayParameters
from .matching.calibration import Calibration
from .matching.decision import LabelCheckParameters
from .matching.edge_pairs import EdgePairMatcher
from .matching.paths import PathMatcher
from .matching.scorer import Scorer
from .model.graph import VeinGraph
from .model.template import Template
from .model.types import ImageKind, ProfileName


@dataclass(frozen=True)
class Profile:
    """An extractor with the matcher and the thresholds that suit its templates."""

    name: ProfileName
    # Incremented by any change that alters a graph or a descriptor, including one to a dataclass default.
    # Stores hold every earlier version, so the new templates must remain comparable with those.
    version: int
    pipeline: Pipeline
    scorer: Scorer
    label_checks: LabelCheckParameters | None  # None where the scores are too weak to hold a capture back

    @property
    def extractor(self) -> str:
        """The extractor id, such as `default/2`."""
        return f"{self.name}/{self.version}"

    @property
    def compatible_extractors(self) -> list[str]:
        """The ids of this version and of every earlier one."""
        return [f"{self.name}/{version}" for version in range(1, self.version + 1)]

    @property
    def descriptor(self) -> Descriptor:
        """The method of the EigenPalm descriptor."""
        return self.pipeline.descriptor

    def extract(
        self,
        pixels: Floats,
        sha256: str,
        kind: ImageKind | None = None,
        colour: Bytes | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> Template:
        """Return the template of an image, with those of its other plausible regions as `alternatives`.

        The arguments and exceptions are those of `Pipeline.extract_regions`. `sha256` is that of the image.
        """
        template, *alternatives = (
            Template(
                graph=extraction.graph,
                descriptor=extraction.descriptor,
                quality=extraction.quality,
                kind=extraction.roi.kind,
                extractor=self.extractor,
                sha256=sha256,
                overlay_xy=extraction.trace_overlay(),
                assessment=extraction.assessment,
            )
            for extraction in self.pipeline.extract_regions(pixels, kind, colour, image_size)
        )
        return replace(template, alternatives=tuple(alternatives)) if alternatives else template

    def extract_stages(
        self, pixels: Floats, kind: ImageKind | None = None, colour: Bytes | None = None
    ) -> dict[str, NDArray[Any] | VeinGraph]:
        """Return each stage's result by title and in order, or raise RejectedImage."""
        return self.pipeline.extract(pixels, kind, colour).get_stages()

    def is_compatible(self, template: Template) -> bool:
        """Return whether `template` can be compared with those that this profile extracts."""
        return (
            template.extractor in self.compatible_extractors
            and len(template.descriptor) == self.descriptor.size
        )

    def require_compatible(self, template: Template, template_id: str | None = None) -> None:
        """Raise unless `is_compatible(template)`.

        Raises:
            InputError: The template is an argument, so `template_id` is None.
            StoreUnavailable: The template is stored under `template_id`.
        """
        if self.is_compatible(template):
            return
        problem = f"from extractor {template.extractor} cannot be compared with those of {self.extractor}."
        code = "incompatible_extractor"
        if template_id is None:
            raise InputError(f"A template {problem}", code=code, extractor=template.extractor)
        raise StoreUnavailable(
            f"Template {template_id} {problem}\nDelete it and enrol its image again, or use the release "
            "that extracted it.",
            code=code,
            extractor=template.extractor,
            template=template_id,
        )


DEFAULT_PROFILE = Profile(
    name="default",
    version=2,
    pipeline=Pipeline(
        overlay=OverlayParameters(),
        vein_detector=RidgeVeinDetector(),
        graph=GraphParameters(skeleton_spur_length=3, graph_spur_length=5),
        descriptor=RidgeField(),
    ),
    scorer=Scorer(
        matcher=PathMatcher(),
        alpha=0.5,
        # Both calibrations are those that `benchmarks.calibration` prints, rounded.
        calibration=Calibration(
            (10.2, 11.2, 12.14, 12.88, 13.53, 14.43, 14.92, 15.87, 16.5, 16.9, 17.26, 17.84, 18.43),
            (0, 0.1, 1, 3, 6, 10, 15, 20, 23, 26, 30, 35, 40),
            slope=8.5,
            measured=40.0,
        ),
    ),
    label_checks=LabelCheckParameters(duplicate_rate=1e-6, link_score=50.0, mismatch_miss_rate=1e-3),
)

PAPER_PROFILE = Profile(
    name="paper",
    version=2,
    pipeline=Pipeline(
        vein_detector=MatchedFilterVeinDetector(),
        graph=GraphParameters(skeleton_spur_length=1, graph_spur_length=3),
        descriptor=GreyLevels(),
    ),
    scorer=Scorer(
        matcher=EdgePairMatcher(algorithm=2, epsilon=3.0, alpha=2.5),
        alpha=2.5,
        calibration=Calibration(
            (0.021, 0.077, 0.119, 0.152, 0.18, 0.205, 0.23, 0.25, 0.262, 0.272, 0.285),
            (0, 0.1, 1, 3, 6, 10, 15, 20, 23, 26, 30),
            slope=285.7,
            measured=30.0,
        ),
    ),
    label_checks=None,
)

PROFILES: dict[ProfileName, Profile] = {profile.name: profile for profile in (DEFAULT_PROFILE, PAPER_PROFILE)}


def get_profile(name: ProfileName) -> Profile:
    """Return the profile called `name`, or raise InputError."""
    if name not in PROFILES:
        raise InputError(f"`profile` must be {' or '.join(PROFILES)}, not {name!r}.", parameters=["profile"])
    return PROFILES[name]
