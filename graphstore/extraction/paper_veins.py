"""The vein paper's detector (its section 2.2): enhancement, matched filters and binarisation."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .._utils.arrays import Floats, Mask
from .._utils.jit import kernel
from .quality import TextureStatistics
from .roi.region import Roi
from .vein_map import VeinMap


@dataclass(frozen=True)
class MatchedFilterVeinDetector:
    """Lengths are in ROI units. The paper gives no filter sizes, so these were chosen by measurement."""

    clahe_tile_count: int = 8  # per side
    clahe_clip_limit: float = 4.0
    diffusion_step_count: int = 3
    diffusion_rate: float = 0.2
    conductance: float = 0.1  # grey-level differences well above this are edges, and are preserved
    sigma: float = 1.5  # of a vein's Gaussian cross-section
    filter_half_width: float = 3  # in sigmas
    filter_length: float = 19.0  # over which a vein is assumed to be straight
    direction_count: int = 16
    vein_fraction: float = 0.15  # of the skin
    min_response: float = 1e-5  # above the rounding error of a blank image
    dilation_radius: int = 1
    min_object_area: int = 30
    boundary_margin: int = 3

    def detect_veins(self, roi: Roi, texture: TextureStatistics) -> VeinMap:
        """Return the pixels of `roi` with the strongest matched-filter response."""
        equalised = self._equalise_histogram(roi.pixels)
        diffused = diffuse_image(equalised, self.diffusion_step_count, self.conductance, self.diffusion_rate)
        responses = np.array(
            [cv2.filter2D(diffused, -1, weights) for weights in self._filter_bank], np.float32
        )
        response = responses.max(axis=0)
        # The outside of the ROI is background, so the margin also follows the ROI's border.
        footprint = _create_disc(self.boundary_margin)
        interior = cv2.erode(roi.skin.astype(np.uint8), footprint, borderValue=(0,)) > 0
        binary = self._binarise_response(response, interior) & roi.skin
        dilated = cv2.dilate(binary.astype(np.uint8), _create_disc(self.dilation_radius)) > 0
        cleaned = self._remove_small_objects(dilated)
        veins = cleaned & interior
        return VeinMap(
            veins,
            {
                "CLAHE": equalised,
                "diffusion": diffused,
                "matched filters": response,
                "threshold": binary,
                "dilation": dilated,
                "small objects removed": cleaned,
                "vein map": veins,
            },
        )

    def _equalise_histogram(self, pixels: Floats) -> Floats:
        grey_levels = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
        clahe = cv2.createCLAHE(self.clahe_clip_limit, (self.clahe_tile_count, self.clahe_tile_count))
        return clahe.apply(grey_levels).astype(np.float32) / 255

    def _binarise_response(self, response: Floats, interior: Mask) -> Mask:
        if not interior.any():
            return np.zeros_like(interior)
        # The skin's boundary responds more strongly than any vein, so it is excluded from the quantile.
        threshold = float(np.quantile(response[interior], 1 - self.vein_fraction))
        return np.asarray(response > max(threshold, self.min_response))

    def _remove_small_objects(self, mask: Mask) -> Mask:
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        areas = statistics[:, cv2.CC_STAT_AREA][np.asarray(labels, np.int32)]
        return np.asarray((areas >= self.min_object_area) & mask)

    @cached_property
    def _filter_bank(self) -> list[Floats]:
        """A zero-mean inverted Gaussian profile in each direction (Chaudhuri's matched filter)."""
        half_width, half_length = self.filter_half_width * self.sigma, self.filter_length / 2
        radius = int(np.ceil(np.hypot(half_width, half_length)))
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        filters = []
        for angle in np.arange(self.direction_count) * np.pi / self.direction_count:
            along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            # The support is antialiased, so that the pixel grid favours no direction.
            support = np.clip(half_length + 0.5 - abs(along), 0, 1)
            support *= np.clip(half_width + 0.5 - abs(across), 0, 1)
            profile = -np.exp(-(across**2) / (2 * self.sigma**2))
            weights = (profile - np.average(profile, weights=support)) * support
            filters.append((weights / support.sum()).astype(np.float32))
        return filters


@kernel
def diffuse_image(image: Floats, step_count: int, conductance: float, rate: float) -> Floats:
    """Return a (H, W) float32 image after Perona-Malik diffusion, which is stable for `rate` <= 0.25.

    The flux between neighbours that differ by d is d / (1 + (d / conductance)^2).
    """
    height, width = image.shape
    step_size, inverse_square = np.float32(rate), np.float32(1 / conductance**2)
    diffused = image.copy()
    flux_x = np.zeros((height, width + 1), image.dtype)  # zero at the image border
    flux_y = np.zeros((height + 1, width), image.dtype)
    for _ in range(step_count):
        for y in range(height):
            for x in range(1, width):
                difference = diffused[y, x] - diffused[y, x - 1]
                flux_x[y, x] = difference / (np.float32(1) + inverse_square * difference * difference)
        for y in range(1, height):
            for x in range(width):
                difference = diffused[y, x] - diffused[y - 1, x]
                flux_y[y, x] = difference / (np.float32(1) + inverse_square * difference * difference)
        for y in range(height):
            for x in range(width):
                divergence = flux_x[y, x + 1] - flux_x[y, x] + flux_y[y + 1, x] - flux_y[y, x]
                diffused[y, x] += step_size * divergence
    return diffused


def _create_disc(radius: int) -> cv2.typing.MatLike:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
