"""The stages from an image to its vein graph and descriptor, in order."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.morphology import skeletonize

from .._utils.arrays import Bytes, Floats, Mask
from ..errors import RejectedImage
from ..model.assessment import Assessment
from ..model.graph import MAX_VERTEX_COUNT, VeinGraph
from ..model.types import ImageKind
from .advice import AdviceParameters, assess_region, explain_rejection
from .descriptors import Descriptor
from .graph import GraphParameters, build_graph
from .palm_check import PalmCheckParameters, check_palm
from .palm_model import PALM_MODEL
from .quality import QualityParameters, compute_quality, measure_texture
from .rejection import Rejection
from .roi.flattening import flatten_illumination
from .roi.localisation import locate_regions
from .roi.overlay import OverlayParameters, detect_overlay, inpaint_overlay
from .roi.parameters import RoiParameters
from .roi.region import Roi
from .skeleton import compute_skeleton
from .vein_map import VeinDetector, VeinMap

SCENE_CODES = ("not_a_palm", "not_skin_texture")


@dataclass(frozen=True, eq=False)
class Extraction:
    """Each stage's result for one image. `roi` also holds the image's size and the transform into it."""

    roi: Roi
    assessment: Assessment
    vein_map: VeinMap
    skeleton: Mask
    graph: VeinGraph
    descriptor: NDArray[np.int8]

    @property
    def quality(self) -> float:
        """From 0 to 1."""
        return self.assessment.quality

    def trace_overlay(self) -> NDArray[np.uint8] | None:
        """Return the (n, 2) ROI coordinates of the removed overlay's centre lines, or None without one."""
        if self.roi.overlay is None:
            return None
        return np.argwhere(skeletonize(self.roi.overlay).T).astype(np.uint8)

    def get_stages(self) -> dict[str, NDArray[Any] | VeinGraph]:
        """Return the results that can be drawn, by title and in order."""
        return {
            "palm": self.roi.pixels,
            **({} if self.roi.overlay is None else {"removed overlay": self.roi.overlay}),
            "skin": self.roi.skin,
            **self.vein_map.stage_images,
            "skeleton": self.skeleton,
            "graph": self.graph,
        }


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The parameters of every stage of one extractor."""

    roi: RoiParameters = field(default_factory=RoiParameters)
    overlay: OverlayParameters | None = None  # None leaves overlays in the image
    quality: QualityParameters = field(default_factory=QualityParameters)
    palm_check: PalmCheckParameters = field(default_factory=lambda: PalmCheckParameters(PALM_MODEL))
    advice: AdviceParameters = field(default_factory=AdviceParameters)
    vein_detector: VeinDetector
    graph: GraphParameters
    descriptor: Descriptor
    min_retry_confidence: float = 0.8  # of a hand that is found after the image was rejected as a close-up

    def extract(
        self, pixels: Floats, kind: ImageKind | None = None, colour: Bytes | None = None
    ) -> Extraction:
        """Run every stage on an image's most plausible region.

        Args:
            pixels: (H, W) float32 grey levels, 0 to 1.
            kind: The kind of image, or None to infer it.
            colour: An (h, w, 3) RGB thumbnail of the image, if it has colour.

        Raises:
            RejectedImage: The image shows no usable palm. `Rejection` lists the reasons.
        """
        return self.extract_regions(pixels, kind, colour)[0]

    def extract_regions(
        self,
        pixels: Floats,
        kind: ImageKind | None = None,
        colour: Bytes | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> list[Extraction]:
        """Return what `extract` does, followed by the result for each other plausible and usable region.

        `image_size` is the width and height of the image, if `pixels` were downsampled from it.
        """
        image_size = image_size or (pixels.shape[1], pixels.shape[0])
        rois: list[Roi] = []
        try:
            rois = locate_regions(pixels, kind, self.roi, colour)
            return self._extract_with_retry(rois, pixels, kind, colour, image_size)
        except RejectedImage as error:
            roi = rois[0] if rois else None
            raise explain_rejection(error, pixels, roi, image_size, self.advice, self.quality) from None

    def _extract_with_retry(
        self,
        rois: list[Roi],
        pixels: Floats,
        kind: ImageKind | None,
        colour: Bytes | None,
        image_size: tuple[int, int],
    ) -> list[Extraction]:
        try:
            return self._extract_usable(rois, image_size)
        except RejectedImage as error:
            if kind is None and error.code in SCENE_CODES and all(roi.kind != "hand" for roi in rois):
                # A scene with soft or dense edges passes for a close-up, until its texture is examined.
                with suppress(RejectedImage):
                    rois = locate_regions(pixels, "hand", self.roi, colour)
                    if rois[0].confidence >= self.min_retry_confidence:
                        return self._extract_usable(rois[:1], image_size)
            raise

    def _extract_usable(self, rois: list[Roi], image_size: tuple[int, int]) -> list[Extraction]:
        extractions: list[Extraction] = []
        errors = []
        for roi in rois:
            # A fallback never makes an image acceptable, so it gives a non-palm no second attempt.
            if roi.is_fallback and not extractions:
                continue
            try:
                extractions += self._extract_region(roi, image_size)
            except RejectedImage as error:
                # The defects of a region that may be any part of a scene say nothing about the capture.
                errors.append(Rejection.HAND_NOT_FOUND.create_error() if roi.is_tentative else error)
        if not extractions:
            raise errors[0]
        return extractions

    def _extract_region(self, roi: Roi, image_size: tuple[int, int]) -> list[Extraction]:
        texture = measure_texture(roi, self.quality)
        # The check precedes overlay removal, which would also erase the edges that reveal an object.
        palm_confidence = check_palm(roi, texture, self.palm_check)
        roi = self._remove_overlay(roi)
        if roi.overlay is not None:
            texture = measure_texture(roi, self.quality)
        vein_map = self.vein_detector.detect_veins(roi, texture)
        quality = compute_quality(roi, texture, palm_confidence, vein_map.salience, self.quality)
        assessment = assess_region(roi, texture, quality, image_size, self.advice)
        descriptor = self.descriptor(roi)
        extractions = []
        for veins in filter(None, (vein_map, vein_map.alternative)):
            skeleton = compute_skeleton(veins.mask, self.graph.skeleton_spur_length)
            graph = replace(build_graph(skeleton, self.graph), placement=roi.compute_placement())
            self._validate_graph_size(graph)
            extractions.append(Extraction(roi, assessment, veins, skeleton, graph, descriptor))
        return extractions

    def _remove_overlay(self, roi: Roi) -> Roi:
        if self.overlay is None or (overlay := detect_overlay(roi.pixels, roi.skin, self.overlay)) is None:
            return roi
        pixels = inpaint_overlay(roi.pixels, roi.skin, overlay, self.overlay)
        flattened = flatten_illumination(pixels, roi.skin, self.roi.flattening)
        return replace(roi, pixels=pixels, flattened=flattened, overlay=overlay)

    def _validate_graph_size(self, graph: VeinGraph) -> None:
        if len(graph.xy) > MAX_VERTEX_COUNT:
            raise Rejection.TOO_MANY_VERTICES.create_error(max_vertex_count=MAX_VERTEX_COUNT)
        if len(graph.edges) < self.graph.min_edge_count:
            raise Rejection.TOO_FEW_EDGES.create_error(min_edge_count=self.graph.min_edge_count)
