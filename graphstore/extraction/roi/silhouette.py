"""Connected regions that may be a hand, each with its largest inscribed circle."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from ..filters import blur_image, close_image, compute_percentile, compute_relative_gradient
from ..masks import compute_boundary_distance
from .parameters import SegmentationParameters, SilhouetteParameters


@dataclass(frozen=True, eq=False)
class Silhouette:
    """One connected region, in the pixels of the preview."""

    mask: Mask
    contour: Floats  # (n, 2) x and y, one pixel apart
    on_border: Mask  # (n,) whether each contour point is on the image border
    centre: Floats  # (2,) of the inscribed circle
    radius: float
    contrast: float  # a low percentile of the relative gradient along the contour
    roughness: float  # a high percentile of the relative gradient inside the circle


def denoise_image(image: Floats, parameters: SegmentationParameters) -> Floats:
    """Return `image` with pixel noise smoothed."""
    return blur_image(image, parameters.denoise_sigma, parameters.denoise_kernel_size)


def estimate_skin_level(image: Floats, parameters: SegmentationParameters) -> float:
    """Return the grey level of the brightest area that is as wide as a palm."""
    grid_size, erosion_size = parameters.level_grid_size, parameters.level_erosion_size
    samples = cv2.resize(image, (grid_size, grid_size), interpolation=cv2.INTER_NEAREST)
    return float(cv2.erode(samples, np.ones((erosion_size, erosion_size), np.uint8), borderValue=(0,)).max())


def generate_silhouettes(
    preview: Floats, parameters: SilhouetteParameters, segmentation: SegmentationParameters
) -> Iterator[Silhouette]:
    """Yield candidate hands lazily, the most likely first. Most images need only the first."""
    is_small = min(preview.shape) <= parameters.small_image_side
    gradient_size = parameters.fine_gradient_size if is_small else segmentation.gradient_size
    gradient = compute_relative_gradient(preview, gradient_size)
    if np.mean(gradient > segmentation.min_contour_gradient) < parameters.min_edge_fraction:
        return
    for mask, region_count in _generate_foreground_masks(preview, parameters, segmentation):
        for contour in find_outer_contours(mask)[:region_count]:
            if silhouette := measure_silhouette(contour, gradient, parameters, segmentation):
                yield silhouette


def _generate_foreground_masks(
    preview: Floats, parameters: SilhouetteParameters, segmentation: SegmentationParameters
) -> Iterator[tuple[Mask, int]]:
    """Yield alternative segmentations, each with the number of its largest regions to examine."""
    skin_level = estimate_skin_level(preview, segmentation)
    samples = preview[:: segmentation.coarse_stride, :: segmentation.coarse_stride]
    background_level = compute_percentile(samples, parameters.background_percentile)
    level_range = skin_level - background_level
    thresholds = [background_level + fraction * level_range for fraction in parameters.thresholds]
    below_glare = preview < parameters.glare_ratio * skin_level
    yield (preview > thresholds[0]) & below_glare, 1

    # A hand is one smooth surface, whatever the brightness of its background and its sleeve.
    gradient = compute_relative_gradient(denoise_image(preview, segmentation), parameters.fine_gradient_size)
    footprint = np.ones((parameters.surface_opening_size,) * 2, np.uint8)
    for max_gradient in parameters.surface_gradients:
        surfaces = cv2.morphologyEx((gradient < max_gradient).view(np.uint8), cv2.MORPH_OPEN, footprint)
        yield surfaces.view(bool), parameters.surface_count

    # Separate fingers that touch.
    closed = close_image(preview, parameters.seam_closing_size)
    without_seams = below_glare & (preview > parameters.seam_ratio * closed)
    for threshold in thresholds:
        yield (preview > threshold) & without_seams, 1

    # Against a lit background, the hand is the darker region.
    yield preview < thresholds[-1], 1

    foreground = preview - _fit_background_plane(preview, parameters)
    foreground_level = estimate_skin_level(foreground, segmentation)
    for fraction in parameters.plane_thresholds:
        yield foreground > fraction * foreground_level, 1


def _fit_background_plane(preview: Floats, parameters: SilhouetteParameters) -> Floats:
    """Return the (H, W) plane of grey levels that fits most of the image border."""
    height, width = preview.shape
    border = np.ones(preview.shape, bool)
    border_width = parameters.plane_border_width
    border[border_width:-border_width, border_width:-border_width] = False
    rows, columns = np.nonzero(border)
    border_design, border_levels = np.column_stack([rows, columns, np.ones(len(rows))]), preview[border]
    inliers = np.ones(len(border_levels), bool)
    for _ in range(parameters.plane_iteration_count):
        coefficients = np.linalg.lstsq(border_design[inliers], border_levels[inliers])[0]
        residuals = np.abs(border_design @ coefficients - border_levels)
        inliers = residuals <= compute_percentile(residuals, parameters.plane_inlier_percentile)
    row_slope, column_slope, offset = coefficients
    return np.asarray(
        row_slope * np.arange(height)[:, None] + (column_slope * np.arange(width) + offset), np.float32
    )


def find_outer_contours(mask: Mask) -> list[cv2.typing.MatLike]:
    """Return the (n, 1, 2) outer contour of each region, in descending order of area."""
    contours, hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    outer_contours = [contour for index, contour in enumerate(contours) if hierarchy[0, index, 3] < 0]
    return sorted(outer_contours, key=cv2.contourArea, reverse=True)


def measure_silhouette(
    contour: cv2.typing.MatLike,
    gradient: Floats,
    parameters: SilhouetteParameters,
    segmentation: SegmentationParameters,
) -> Silhouette | None:
    """Return the region inside `contour`, or None if it is too small or has no visible boundary."""
    height, width = gradient.shape
    if cv2.contourArea(contour) < parameters.min_area_fraction * gradient.size:
        return None
    x, y = contour[:, 0].T
    is_interior = (x > 0) & (y > 0) & (x < width - 1) & (y < height - 1)
    if not is_interior.any():
        return None
    contour_gradients = gradient[y, x][is_interior]
    if compute_percentile(contour_gradients, 50) < segmentation.min_contour_gradient:
        return None  # an isoline of shading

    filled = np.zeros(gradient.shape, np.uint8)
    cv2.drawContours(filled, [contour], -1, (1,), cv2.FILLED)
    left, top, box_width, box_height = cv2.boundingRect(contour)
    distances = compute_boundary_distance(filled[top : top + box_height, left : left + box_width] > 0)
    radius = float(distances.max())
    if radius <= max(parameters.min_radius, parameters.min_radius_fraction * min(height, width)):
        return None
    # The maximum is unstable along a palm with parallel sides; the centroid of the area around it is not.
    moments = cv2.moments(np.maximum(distances - parameters.core_distance_ratio * radius, 0))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (left, top)
    samples = np.rint(centre + radius * _create_spiral(parameters)).astype(int)
    sample_x, sample_y = samples.clip(0, (width - 1, height - 1)).T
    return Silhouette(
        mask=filled.view(bool),
        contour=contour[:, 0].astype(np.float64),
        on_border=~is_interior,
        centre=centre,
        radius=radius,
        contrast=compute_percentile(contour_gradients, parameters.contrast_percentile),
        roughness=compute_percentile(gradient[sample_y, sample_x], parameters.roughness_percentile),
    )


@cache
def _create_spiral(parameters: SilhouetteParameters) -> Floats:
    """Return (n, 2) points that are evenly distributed over a disc."""
    indices = np.arange(parameters.spiral_point_count)
    radii = parameters.spiral_radius * np.sqrt(indices / parameters.spiral_point_count)
    points = radii * np.exp(1j * parameters.spiral_angle_step * indices)
    return np.column_stack([points.real, points.imag])
