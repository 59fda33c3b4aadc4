"""ROI placement in a whole hand, from its finger valleys or else from its inscribed circle."""

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Floats
from ..filters import compute_percentile
from .parameters import ClosedHandParameters, HandParameters, SegmentationParameters
from .region import Placement
from .silhouette import Silhouette, generate_silhouettes
from .valleys import ValleyFit, fit_valleys


@dataclass(frozen=True, eq=False)
class HandMatch:
    """The ROI of a hand, and the evidence for it."""

    placement: Placement
    has_good_fit: bool  # three valleys have a typical hand's geometry
    is_distinct: bool  # the outline has far more contrast than the skin
    is_whole: bool  # the image has room for the fingers, and shows them
    has_only_roots: bool = False  # of fingers, beside a palm that fills the image
    is_on_dark_background: bool = False

    @property
    def is_clear(self) -> bool:
        """Whether the silhouette leaves no other reading of the image."""
        return self.has_good_fit and self.is_distinct and self.is_whole and self.is_on_dark_background


def find_hand(
    preview: Floats, parameters: HandParameters, segmentation: SegmentationParameters
) -> HandMatch | None:
    """Return the ROI of the silhouette that is most like a hand, or None if none is."""
    best_match, fallback_match = None, None
    best_residual = parameters.valleys.max_residual
    first_is_close_up = False
    for index, silhouette in enumerate(generate_silhouettes(preview, parameters.silhouette, segmentation)):
        is_close_up = 2 * silhouette.radius > parameters.close_up_fraction * min(preview.shape)
        if index == 0:
            first_is_close_up = is_close_up
        # A close-up is never distinct: finger roots alone move too much between captures.
        min_contrast = max(segmentation.sharp_gradient, parameters.min_contrast_ratio * silhouette.roughness)
        is_distinct = silhouette.contrast > min_contrast and not is_close_up and not first_is_close_up

        fit = fit_valleys(silhouette, is_distinct, parameters.valleys)
        # Short valleys also occur in shade and in a background's folds, whose contours are faint.
        if (
            fit is not None
            and fit.is_truncated
            and silhouette.contrast < parameters.min_truncated_contrast * silhouette.roughness
        ):
            fit = None
        if fit is not None and fit.residual < best_residual:
            best_residual = fit.residual
            best_match = HandMatch(
                place_from_valleys(silhouette, fit, parameters),
                has_good_fit=fit.residual < parameters.valleys.good_residual,
                is_distinct=silhouette.contrast > min_contrast,
                is_whole=not (fit.is_truncated or is_close_up or first_is_close_up),
                is_on_dark_background=_has_dark_background(preview, silhouette, segmentation),
                has_only_roots=fit.is_extrapolated and first_is_close_up,
            )
        if best_residual < parameters.valleys.good_residual:
            break
        if best_match is not None and best_match.has_only_roots and index >= parameters.max_root_attempts:
            break
        if is_close_up and _is_isolated_palm(preview, silhouette, segmentation):
            break
        if (
            is_distinct
            and fallback_match is None
            and (placement := _place_from_circle(silhouette, parameters))
        ):
            fallback_match = HandMatch(placement, has_good_fit=False, is_distinct=True, is_whole=True)
    return best_match or fallback_match


def _is_isolated_palm(preview: Floats, silhouette: Silhouette, parameters: SegmentationParameters) -> bool:
    """Return whether the region is smooth and on a dark background, so that it cannot contain a hand."""
    is_smooth = silhouette.roughness < parameters.min_contour_gradient
    return is_smooth and _has_dark_background(preview, silhouette, parameters)


def _has_dark_background(preview: Floats, silhouette: Silhouette, parameters: SegmentationParameters) -> bool:
    grid = (slice(None, None, parameters.coarse_stride),) * 2
    samples, is_inside = preview[grid], silhouette.mask[grid]
    if is_inside.all():
        return False
    inside_level = compute_percentile(samples[is_inside], 50)
    return compute_percentile(samples[~is_inside], 50) < parameters.max_background_ratio * inside_level


def place_from_valleys(silhouette: Silhouette, fit: ValleyFit, parameters: HandParameters) -> Placement:
    """Valleys move as the fingers spread, so the circle and the knuckles correct the ROI that they give."""
    refinement, valleys = parameters.refinement, parameters.valleys
    width_ratio, shift = _measure_knuckles(silhouette, fit, parameters)
    midpoint = fit.midpoint + refinement.shift_weight * fit.span * shift
    radius_ratio = silhouette.radius * valleys.mean_span / fit.span
    span = fit.span * (width_ratio**refinement.width_exponent * radius_ratio**refinement.radius_exponent)
    to_centre = silhouette.centre - midpoint
    direction = refinement.normal_weight * fit.normal
    direction += refinement.centre_weight * to_centre / np.hypot(*to_centre)
    residual_range = valleys.good_residual, valleys.max_residual
    return Placement(
        centre=midpoint + parameters.roi_depth * span * direction,
        y_axis=parameters.roi_side * span * direction,
        skin=silhouette.mask,
        kind="hand",
        confidence=float(np.interp(fit.residual, residual_range, (1, parameters.min_confidence))),
    )


def _measure_knuckles(
    silhouette: Silhouette, fit: ValleyFit, parameters: HandParameters
) -> tuple[float, Floats]:
    """Return the knuckles' width over the expected one, and their (2,) offset from the midpoint in spans."""
    refinement = parameters.refinement
    half_length = refinement.row_half_length
    sample_count = round(2 * half_length * refinement.samples_per_span) + 1
    offsets = np.linspace(-half_length, half_length, sample_count)[:, None] * fit.normal[::-1] * (1, -1)
    row_depths = np.linspace(*refinement.row_depths, refinement.row_count)
    points = fit.midpoint + fit.span * (row_depths[:, None, None] * fit.normal + offsets)
    height, width = silhouette.mask.shape
    x, y = np.clip(np.rint(points).astype(int), 0, (width - 1, height - 1)).T
    coverage = silhouette.mask[y, x].mean(1)
    width_ratio = coverage.sum() / refinement.samples_per_span / refinement.knuckle_width
    shift = coverage @ offsets / max(coverage.sum(), 1)
    return (
        np.clip(width_ratio, *refinement.width_ratio_range),
        np.clip(shift, -refinement.max_shift, refinement.max_shift),
    )


def _place_from_circle(silhouette: Silhouette, parameters: HandParameters) -> Placement | None:
    """Return the ROI of a hand with closed fingers, which is less accurate than one from valleys."""
    finger_direction = _find_finger_direction(silhouette, parameters.closed_hand)
    if finger_direction is None:
        return None
    to_wrist = -finger_direction * silhouette.radius
    span, circle_depth = parameters.valleys.mean_span, parameters.valleys.mean_circle_depth
    return Placement(
        centre=silhouette.centre + (parameters.roi_depth * span - circle_depth) * to_wrist,
        y_axis=parameters.roi_side * span * to_wrist,
        skin=silhouette.mask,
        kind="hand",
        confidence=parameters.min_confidence,
    )


def _find_finger_direction(silhouette: Silhouette, parameters: ClosedHandParameters) -> Floats | None:
    """Return the (2,) unit vector from the circle toward the fingers, or None if there are none."""
    contour, centre, radius = silhouette.contour, silhouette.centre, silhouette.radius
    border_distances = np.minimum(contour, silhouette.mask.shape[::-1] - contour - 1).min(1)
    border_points = contour[border_distances < parameters.border_width]
    if len(border_points) > parameters.max_border_fraction * len(contour):
        return None  # a partial palm, truncated by the image border

    # Points are complex numbers, in radii from the centre.
    y, x = np.nonzero(silhouette.mask)
    points = ((x - centre[0]) + 1j * (y - centre[1])) / radius
    min_distance, max_distance = parameters.finger_distance_range
    points = points[(abs(points) > min_distance) & (abs(points) < max_distance)]
    # The forearm is as long as the fingers, but it crosses the image border.
    if len(border_points) > parameters.min_forearm_width * radius:
        forearm_direction = (border_points.mean(0) - centre) @ (1, 1j)
        points = points[(points * np.conj(forearm_direction)).real < 0]

    # Four adjacent fingers have a larger area than a thumb.
    rotations = np.exp(-2j * np.pi * np.arange(parameters.direction_count) / parameters.direction_count)
    in_sector = (rotations[:, None] * points).real > parameters.min_direction_cosine * abs(points)
    finger_points = points[in_sector[in_sector.sum(1).argmax()]]
    if len(finger_points) < parameters.min_finger_area * radius**2:
        return None
    direction = finger_points.mean() / abs(finger_points.mean())
    return np.array([direction.real, direction.imag])
