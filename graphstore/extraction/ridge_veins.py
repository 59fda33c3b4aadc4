"""The default vein detector: the crests of dark ridges, joined where a ridge continues between them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from .._utils.arrays import Floats, Mask
from .._utils.jit import kernel
from ..model.types import ImageKind
from .filters import EPSILON, blur_image, compute_hessian, compute_local_mean
from .masks import compute_boundary_distance
from .quality import TextureStatistics
from .roi.flattening import flatten_illumination
from .roi.parameters import FlatteningParameters
from .roi.region import Roi
from .vein_map import VeinMap

# The variance, in squared ROI units, by which halving and doubling the resolution smooth an image.
RESAMPLING_VARIANCE = 3.5
# A normal is within 22.5 degrees of an axis if the cosine of twice its angle exceeds this in magnitude.
COS_45_DEGREES = 0.7071
# Exceeds every ridge strength, so that adding it sorts crest pixels last.
CREST_SORT_OFFSET = 100


@dataclass(frozen=True)
class RidgeVeinDetector:
    """Lengths are in ROI units. Thresholds are multiples of the local mean ridge strength.

    The filters follow the image's texture. A tuple of three holds a value at scale 0, which suits thin
    creases, at scale 1, which suits veins, and at scale 2, which suits veins under heavy noise.
    """

    sigmas: tuple[float, ...] = (2.8, 3.2, 5.0)
    illumination_sigmas: tuple[float, ...] = (4.0, 7.5, 12.0)
    orientation_sigmas: tuple[float, ...] = (2.4, 4.5, 5.5)  # over which a ridge's direction is averaged
    # The scale rises to 1 over either of the first two ranges, and on to 2 over the third.
    broad_low_band_ratios: tuple[float, float] = (1.36, 1.54)
    grainy_clarities: tuple[float, float] = (1.08, 1.22)
    noisy_clarities: tuple[float, float] = (0.72, 0.88)
    max_frame_scale: float = 0.25  # without noise: a dock flattens the palm, so its fine lines are repeatable
    min_alternative_scale: float = 1.4
    blob_weight: float = 1.2  # of a dark blob relative to a dark line; bifurcations are blobs
    contrast_sigma: float = 12.0
    crest_threshold: float = 0.8
    bridge_threshold: float = 0.38
    # Deep creases are alike in most hands, so toward scale 0 the faint lines between them are kept too.
    threshold_scales: tuple[float, float] = (0, 0.5)
    threshold_factors: tuple[float, float] = (0.72, 1)
    # Shading at the skin's boundary resembles a ridge, so strength fades over this many sigmas toward it.
    taper_width: float = 2.7
    boundary_margin: int = 3

    def detect_veins(self, roi: Roi, texture: TextureStatistics) -> VeinMap:
        """Return the centre lines of the ridges in `roi`."""
        scale = self._estimate_scale(texture, roi.kind)
        vein_map = self._detect_at_scale(roi, scale)
        if scale < self.min_alternative_scale:
            return vein_map
        return replace(vein_map, alternative=self._detect_at_scale(roi, 1))

    def _detect_at_scale(self, roi: Roi, scale: float) -> VeinMap:
        def interpolate(values: tuple[float, ...]) -> float:
            return float(np.interp(scale, range(len(values)), values))

        sigma, orientation_sigma = interpolate(self.sigmas), interpolate(self.orientation_sigmas)
        illumination_sigma = interpolate(self.illumination_sigmas)
        # Every filter is broad, so they run at half resolution.
        skin = roi.skin[::2, ::2]
        flattening = FlatteningParameters(illumination_sigma / 2, compression_sigma=self.contrast_sigma / 2)
        flattened = flatten_illumination(np.asarray(cv2.pyrDown(roi.pixels)), skin, flattening)
        hessian = compute_hessian(flattened, (sigma**2 - RESAMPLING_VARIANCE) ** 0.5 / 2)
        cos = blur_image(hessian.cos, orientation_sigma / 2)
        sin = blur_image(hessian.sin, orientation_sigma / 2)
        anisotropy = np.sqrt(cos * cos + sin * sin) + np.float32(EPSILON)
        ridges = self.blob_weight * hessian.mean + (hessian.cos * cos + hessian.sin * sin) / anisotropy
        depth = 2 * compute_boundary_distance(skin) - self.boundary_margin
        ridges /= compute_local_mean(np.abs(ridges), depth > 1, self.contrast_sigma / 2) + EPSILON
        ridges *= np.clip(depth / (self.taper_width * sigma), 0, 1)

        ridges, cos, sin = (
            np.asarray(cv2.pyrUp(image), np.float32) for image in (ridges, cos / anisotropy, sin)
        )
        ridges[[0, -1]] = ridges[:, [0, -1]] = 0  # the kernels need an empty border
        threshold_factor = float(np.interp(scale, self.threshold_scales, self.threshold_factors))
        crests = _find_crests(ridges, cos, sin, threshold_factor * self.crest_threshold)
        veins = _join_crests(ridges, crests, threshold_factor * self.bridge_threshold)
        stage_images = {"flattened": roi.flattened, "ridges": ridges, "crests": crests, "veins": veins}
        return VeinMap(veins, stage_images, salience=float(ridges[veins].mean()) if veins.any() else 0.0)

    def _estimate_scale(self, texture: TextureStatistics, kind: ImageKind) -> float:
        """Return 0 to 2. It is continuous, so that two captures of a palm get similar filters."""
        breadth = np.interp(texture.low_band_ratio, self.broad_low_band_ratios, (0, 1))
        grain = np.interp(texture.clarity, self.grainy_clarities, (1, 0))
        noise = np.interp(texture.clarity, self.noisy_clarities, (1, 0))
        scale = min(max(breadth, grain), self.max_frame_scale if kind == "frame" else 1)
        return float(scale + noise * (2 - scale))


@kernel
def _find_crests(ridges: Floats, cos: Floats, sin: Floats, threshold: float) -> Mask:
    """Return the pixels above `threshold` that are a maximum along the ridge's normal."""
    crests = np.zeros(ridges.shape, np.bool_)
    for y in range(1, ridges.shape[0] - 1):
        for x in range(1, ridges.shape[1] - 1):
            strength = ridges[y, x]
            if strength > threshold:
                if cos[y, x] > COS_45_DEGREES:
                    dx, dy = 1, 0
                elif cos[y, x] < -COS_45_DEGREES:
                    dx, dy = 0, 1
                else:
                    dx, dy = 1, 1 if sin[y, x] > 0 else -1
                crests[y, x] = strength >= ridges[y + dy, x + dx] and strength > ridges[y - dy, x - dx]
    return crests


def _build_simple_point_table() -> Mask:
    """Return, for each 8-bit neighbourhood code, whether removing the centre preserves topology."""
    background = 1 - (np.arange(256)[:, None] >> np.arange(8) & 1)
    terms = background - background * np.roll(background, -1, 1) * np.roll(background, -2, 1)
    yokoi_numbers = terms[:, ::2].sum(1)
    return np.asarray(yokoi_numbers == 1)


IS_SIMPLE_POINT = _build_simple_point_table()


@kernel
def _join_crests(ridges: Floats, crests: Mask, threshold: float) -> Mask:
    """Thin the area above `threshold` to lines, weakest pixel first, preserving the endpoints of crests.

    A crest ends before a bifurcation, where the ridge has no single direction. The area includes the
    bifurcation and thinning preserves its topology, so the remaining lines are connected.
    """
    width = ridges.shape[1]
    strengths, is_crest = ridges.ravel(), crests.ravel()
    veins = strengths > threshold
    offsets = np.array([1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1])
    candidates = np.flatnonzero(veins)
    candidates = candidates[np.argsort(strengths[candidates] + CREST_SORT_OFFSET * is_crest[candidates])]
    visited = np.zeros(len(veins), np.bool_)
    stack = np.empty(8 * len(candidates) + 1, np.int64)
    for candidate in candidates:
        visited[candidate] = True
        stack[0], stack_size = candidate, 1
        while stack_size:
            stack_size -= 1
            pixel = stack[stack_size]
            if not veins[pixel]:
                continue
            code = neighbour_count = 0
            for bit in range(8):
                code |= veins[pixel + offsets[bit]] << bit
                neighbour_count += veins[pixel + offsets[bit]]
            if IS_SIMPLE_POINT[code] and not (is_crest[pixel] and neighbour_count == 1):
                veins[pixel] = False
                for offset in offsets:
                    if veins[pixel + offset] and visited[pixel + offset]:
                        stack[stack_size] = pixel + offset
                        stack_size += 1
    return veins.reshape(ridges.shape)
