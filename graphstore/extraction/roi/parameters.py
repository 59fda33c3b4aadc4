"""The parameters of ROI localisation. The defaults are those of version 1 of both extractors.

Grey levels run from 0 to 1. A gradient is a value of `compute_relative_gradient`. The skin level is the
value of `estimate_skin_level`. Pixels are those of the preview: the image shrunk to `preview_area`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SegmentationParameters:
    """The separation of skin from background, for every kind of image."""

    denoise_sigma: float = 0.85
    denoise_kernel_size: int = 3
    # The skin level is the maximum of a grid of samples, after erosion by a square of this many cells.
    level_grid_size: int = 48
    level_erosion_size: int = 7
    max_background_ratio: float = 0.45  # of a dark background's level to the skin level
    gradient_size: int = 5
    sharp_gradient: float = 0.25  # of a contour against a dark background
    min_contour_gradient: float = 0.1
    median_stride: int = 7  # medians over a mask take every nth pixel
    coarse_stride: int = 4  # background statistics take every nth row and column


@dataclass(frozen=True)
class SilhouetteParameters:
    """The search for connected regions that may be a hand. Alternatives are in order of likelihood."""

    # A preview whose short side is at most `small_image_side` uses the fine gradient throughout.
    small_image_side: int = 180
    fine_gradient_size: int = 3
    min_edge_fraction: float = 0.03  # an image with fewer contour pixels is all skin
    background_percentile: float = 15
    thresholds: tuple[float, ...] = (0.36, 0.52, 0.2, 0.7)  # from the background (0) to the skin level (1)
    glare_ratio: float = 1.6  # anything brighter, relative to the skin level, is a light source
    # Segmentation into smooth surfaces.
    surface_gradients: tuple[float, ...] = (0.1, 0.06, 0.16)
    surface_opening_size: int = 3
    surface_count: int = 3
    # A seam, where two fingers touch, is a line this much darker than the closed image.
    seam_ratio: float = 0.88
    seam_closing_size: int = 7
    # Segmentation after subtracting a plane that is fitted to the image border by trimmed least squares.
    plane_thresholds: tuple[float, ...] = (0.3, 0.1)  # relative to the skin level
    plane_border_width: int = 2
    plane_iteration_count: int = 4
    plane_inlier_percentile: float = 60
    # The measurement of one region.
    min_area_fraction: float = 0.01
    min_radius: float = 16
    min_radius_fraction: float = 0.06  # of the short side
    core_distance_ratio: float = 0.88  # pixels this far inside, in radii, determine the centre
    contrast_percentile: float = 30
    roughness_percentile: float = 97
    # Roughness is sampled on a Fermat spiral inside the inscribed circle.
    spiral_point_count: int = 400
    spiral_radius: float = 0.85
    spiral_angle_step: float = 2.4  # the golden angle, in radians


@dataclass(frozen=True)
class ValleyParameters:
    """Finger valleys. Lengths are in radii of the silhouette's inscribed circle."""

    window_radius: float = 0.2  # along the contour
    max_distance: float = 1.9  # from the circle's centre
    min_rise: float = 0.04  # of the contour within the window, on both sides
    floor_height: float = 0.05  # contour points up to this far above the minimum are averaged
    max_count: int = 8
    # The contour length over which depth is measured, and how many valleys must be deep. Creases and a
    # dock's parts resemble short fingers, so an indistinct silhouette needs longer ones.
    distinct_finger_length: float = 0.6
    distinct_deep_count: int = 1
    indistinct_finger_length: float = 1.1
    indistinct_deep_count: int = 2
    min_visible_length: float = 0.15  # of a valley's side that the image border cuts off
    min_depth_ratio: float = 0.6  # of a deep valley's depth to the finger length
    # The geometry of three valleys over real hands: the span between the outer two; the middle one's offset
    # along and below their baseline, in spans; the circle's offset along it, in spans, and below it.
    shape_mean: tuple[float, ...] = (1.07, 0.0, -0.14, 0.0, 1.12)
    shape_std: tuple[float, ...] = (0.1, 0.06, 0.06, 0.15, 0.11)
    # The residual is the sum of squared z-scores, plus this for each valley that is not deep.
    shallow_penalty: float = 4.0
    good_residual: float = 7.0  # ends the search
    max_residual: float = 15.0

    @property
    def mean_span(self) -> float:
        """The mean distance between the outer valleys."""
        return self.shape_mean[0]

    @property
    def mean_circle_depth(self) -> float:
        """The mean distance from the valleys' baseline to the circle's centre."""
        return self.shape_mean[-1]


@dataclass(frozen=True)
class RefinementParameters:
    """The correction of an ROI for finger spread. Lengths are in spans between the outer valleys."""

    # The silhouette is sampled on rows across the knuckles.
    row_depths: tuple[float, float] = (0.15, 0.35)
    row_count: int = 5
    row_half_length: float = 1.2
    samples_per_span: int = 40
    knuckle_width: float = 1.79
    width_ratio_range: tuple[float, float] = (0.92, 1.08)  # narrow, since an adducted thumb adds width
    max_shift: float = 0.12
    shift_weight: float = 0.5
    # The weights of the knuckle width and of the circle in the scale.
    width_exponent: float = 0.7
    radius_exponent: float = 0.3
    # The weights of the baseline's normal and of the direction to the circle in the orientation.
    normal_weight: float = 0.6
    centre_weight: float = 0.4


@dataclass(frozen=True)
class ClosedHandParameters:
    """The orientation of a hand without valleys. Lengths are in radii of the inscribed circle."""

    finger_distance_range: tuple[float, float] = (1.4, 2.6)  # from the centre
    border_width: int = 2  # in pixels
    max_border_fraction: float = 0.3  # of the contour that lies on the image border
    min_forearm_width: float = 0.4
    direction_count: int = 24
    min_direction_cosine: float = 0.8
    min_finger_area: float = 0.6


@dataclass(frozen=True)
class HandParameters:
    """The ROI of a whole hand."""

    silhouette: SilhouetteParameters = SilhouetteParameters()
    valleys: ValleyParameters = ValleyParameters()
    refinement: RefinementParameters = RefinementParameters()
    closed_hand: ClosedHandParameters = ClosedHandParameters()
    close_up_fraction: float = 0.64  # a palm wider than this fraction of the image leaves no whole fingers
    min_contrast_ratio: float = 2  # of a distinct silhouette's contrast to its roughness
    min_truncated_contrast: float = 1.0  # the same ratio, for a silhouette with truncated fingers
    max_root_attempts: int = 3  # further silhouettes in which to seek a better fit to finger roots
    min_confidence: float = 0.5  # of an ROI from the circle alone, or from valleys at `max_residual`
    # The ROI's side and its centre's depth below the valleys, in spans between the outer valleys.
    roi_side: float = 1.8
    roi_depth: float = 0.83


@dataclass(frozen=True)
class EdgeParameters:
    """Gradients are per pixel, in the channels of `compute_channels`."""

    level_offset: float = 0.08  # of the image's bright level; added before a logarithm or a division
    chroma_weight: float = 1.2
    chroma_sigma: float = 0.8
    edge_gradient: float = 0.045  # at which an edge has half its full strength
    surround_size: int = 25  # of the square whose mean orientation is subtracted
    # Roughness ignores dark lines narrower than `crease_size`, and is 0.5 at `rough_gradient`.
    crease_size: int = 3
    rough_gradient: float = 0.09


@dataclass(frozen=True)
class Resolution:
    """How finely a model samples the outline and its deformations."""

    probe_spacing: float
    angle_count: int
    base_shifts: tuple[float, ...]  # across a finger
    width_ratios: tuple[float, ...]
    side_count: int  # of positions for each end of a piece of the palm's side
    has_palm: bool  # with probes of the valleys' floors and of the palm's interior


@dataclass(frozen=True)
class PoseSearchParameters:
    """A span is the distance between the outer finger valleys. Scores are in spans of outline."""

    edges: EdgeParameters = EdgeParameters()
    span_range: tuple[float, float] = (0.1, 0.46)  # in square roots of the image's area
    min_span: float = 20  # in pixels
    # Clutter has more chances to resemble a small hand, so the score grows with the span's logarithm.
    size_weight: float = 0.7
    typical_span: float = 0.2
    scales_per_octave: int = 5
    # The coarse search is exhaustive, on fields that are resized to a span of `coarse_span` pixels.
    coarse: Resolution = Resolution(0.3, 5, (0,), (1,), 2, has_palm=False)
    coarse_span: int = 16
    stride: int = 2
    angle_count: int = 32
    max_palm_roughness: float = 0.33
    palm_roughness_weight: float = 5.0
    min_inner_score: float = 0.25  # of the two inner fingers, for the rest to be evaluated
    # The best coarse poses are refined at twice the resolution.
    fine: Resolution = Resolution(0.13, 9, (-0.04, 0, 0.04), (0.88, 1.1), 4, has_palm=True)
    hypothesis_count: int = 30
    min_finger_score: float = 1.5  # of the four together: a box has a palm's sides, but no fingers
    min_separation: float = 0.3  # between two poses, in spans
    # A probe of the skin is as bad as a rough one if it differs from the palm by much more than these.
    brightness_tolerance: float = 0.75
    chroma_tolerance: float = 0.25
    refinement_steps: tuple[float, ...] = (0.1, 0.05)  # in spans


@dataclass(frozen=True)
class OutlineParameters:
    """The segmentation of a hand from the model's pose. Lengths are in spans."""

    contrast_gain: float = 60  # 8-bit levels per unit of `compute_channels`
    finger_marker_width: float = 0.14
    gap_start: float = 0.08  # above a valley's floor
    background_offset: float = 0.17  # outside the model's outline
    max_valley_error: float = 0.2  # between the pose of the model and that of the outline's valleys
    valley_weight: float = 0.7  # of the latter, where they agree


@dataclass(frozen=True)
class SceneParameters:
    """The distinction of a close-up of skin from a scene, and the search of a scene."""

    # The edge ratio is a high percentile of the gradient over its median, once thin lines are removed.
    grid_size: int = 80
    median_size: int = 5
    crop_boundary_width: int = 3
    frame_boundary_width: int = 8  # a window shades the skin beside it
    edge_percentile: float = 97
    gradient_offset: float = 0.01  # relative to the skin level
    max_close_up_ratio: float = 3.4  # a higher ratio starts the search
    min_scene_ratio: float = 3.9  # a higher ratio excludes a close-up, unless one surface dominates
    surface_edge_ratio: float = 2.2
    min_surface_fraction: float = 0.8
    # A small object has few edges, so a higher percentile also starts the search.
    sparse_percentile: float = 99.2
    max_sparse_ratio: float = 6.0
    dense_gradient: float = 0.25  # relative to the skin level; above it, `min_dense_ratio` starts the search
    min_dense_ratio: float = 2.85
    # Chromaticity is each channel's share of their sum. Skin has about one.
    chroma_stride: int = 7
    chroma_offset: float = 40  # added to the 8-bit sum
    chroma_percentile: float = 90
    max_chroma_spread: float = 0.085
    max_hand_fraction: float = 0.5  # a frame with less skin is searched, as it may be a whole hand
    # The hand model's scores.
    min_score: float = 4.6
    certain_score: float = 5.8
    score_margin: float = 0.8  # below the best, for a pose to be plausible too
    max_confidence: float = 0.9  # less than a silhouette's, which can overrule the palm check
    max_dock_distance: float = 0.25  # from a frame to the upright ROI of its own hand, in ROI sides
    line_median_size: int = 9  # in pixels of the preview: more than twice the width of an overlay's line
    same_region_distance: float = 0.13  # in ROI sides


@dataclass(frozen=True)
class WindowParameters:
    """A window: a smooth, convex region near the image's centre, with a sharp rim."""

    min_preview_side: int = 200  # a smaller image has no room for a usable window
    min_edge_fraction: float = 0.005  # of pixels above a gradient, for it to be tried
    median_size: int = 5
    gradient_size: int = 5
    surface_gradients: tuple[float, ...] = (0.04, 0.065, 0.1, 0.16, 0.25)
    # A box has plain walls. A smooth patch in a busier scene is an object.
    clutter_gradient: float = 0.16
    max_clutter_fraction: float = 0.2
    opening_size: int = 5
    surface_count: int = 8  # of the largest, at each gradient
    min_area_fraction: float = 0.012
    max_offset: float = 0.25  # from the image's centre, in widths and heights
    max_aspect_ratio: float = 1.8
    min_box_fraction: float = 0.68  # of its bounding rectangle; an ellipse has 0.79
    min_solidity: float = 0.88
    rim_percentile: float = 30
    min_contrast_ratio: float = 2.5  # of the rim's gradient to the median inside
    max_count: int = 2


@dataclass(frozen=True)
class CloseUpParameters:
    """The ROI of a crop or a frame. A palm's size is the square root of its area."""

    # Skin segmentation.
    shade_ratio: float = 0.25  # skin in shade is brighter than this, relative to the skin level
    boundary_width: float = 1.5
    min_sharp_boundary_fraction: float = 0.4
    max_sharp_interior_fraction: float = 0.25  # more indicates histogram equalisation
    min_background_gradient_ratio: float = 3.5  # along a crop's background, to the median over its skin
    # A crop has skin in this fraction of its area or of its border. Real frames have at most 0.78 and 0.38.
    crop_area_fraction: float = 0.85
    crop_border_fraction: float = 0.5
    rotated_crop_area_fraction: float = 0.92  # instead of both, if rotation has cut off the corners
    # The ROI moves from a crop's to a frame's over these ranges below the two fractions.
    area_transition: float = 0.07
    border_transition: float = 0.1
    border_offset: int = 2  # the border is sampled this many pixels inside the image
    max_crop_aspect_ratio: float = 1.5  # the ROI's side is at most this many short sides
    # A frame's palm. Lengths are in palm sizes.
    opening_radius: float = 0.1
    min_palm_fraction: float = 0.1  # of the image
    min_inscribed_radius: float = 0.3
    frame_roi_side: float = 0.87  # under 1, since the palm's margin shows few veins
    # The palm continues beyond the image border, so its centre is displaced from its centroid by this
    # multiple of the squared length along which the border cuts it.
    truncation_shift: float = 0.09


@dataclass(frozen=True)
class MarginParameters:
    """The removal of a plain margin, or of the fill around a rotated image."""

    # The margin's level is that of a plain side of the image, or of four equal corners.
    tolerance: float = 1.6 / 255  # of a plain area without noise
    block_length: int = 8  # a side is averaged in blocks of this many pixels
    noise_lag: int = 3  # compression correlates closer pixels
    max_noise: float = 16 / 255
    noise_ratio: float = 3.5  # the tolerance grows by this many standard errors
    max_corner_range: float = 4 / 255
    min_part_fraction: float = 0.005  # smaller areas that differ from the margin are specks
    min_margin_fraction: float = 0.004
    min_dark_margin_fraction: float = 0.02
    max_dock_fraction: float = 0.25  # of the image, for a dark margin around a frame
    hull_tolerance: float = 1.5
    min_angle: float = 0.6  # in degrees; content at a smaller angle is upright
    # Each side of the content is measured on profiles across it.
    profile_count: int = 20
    lines_per_profile: int = 4
    profile_range: tuple[float, float] = (-4, 13)  # inward from the content's hull
    min_side_length: float = 14
    edge_half_width: float = 1.5  # a sharp edge completes within this distance
    ringing_level: float = 4 / 255  # of compression, beside an edge
    max_edge_error: float = 0.7  # from a straight line
    min_pixel_depth: float = 0.3  # from an upright edge to the centre of the first pixel, in image pixels
    min_sharpness: float = 0.7  # of the step within `edge_half_width` to that within three times as much
    # The fraction of profiles with a sharp edge on one line. Skin may equal a grey margin in places,
    # whereas a gap in the edge of a dark margin shows that it is background.
    min_edge_fraction: float = 0.4
    min_dark_edge_fraction: float = 0.85
    dark_ratio: float = 0.45  # of a dark margin's level to the content's


@dataclass(frozen=True)
class DistantHandParameters:
    """The cropping of a small hand from a large, dark image."""

    foreground_threshold: float = 0.2  # from the median (0) to the maximum (1)
    max_area_fraction: float = 0.25
    margin: float = 0.12  # of the bounding box's long side
    min_side: int = 128  # in pixels of the full image


@dataclass(frozen=True)
class SkinMaskParameters:
    """The ROI's skin mask. Lengths are in ROI units."""

    finger_radius: float = 22  # narrower parts are fingers
    shadow_width: float = 3  # along the skin's boundary
    glare_ratio: float = 2.24  # to the median of the skin
    clipped_level: float = 0.99
    clipped_patch_radius: float = 6  # veins remain visible between smaller clipped areas
    # A sleeve is separated from the palm by a step edge that survives the closing of creases.
    sleeve_sigma: float = 1.1
    sleeve_kernel_size: int = 5
    sleeve_closing_size: int = 9
    sleeve_gradient_size: int = 3
    sleeve_edge_gradient: float = 0.16
    # The window whose most common surface is the palm.
    palm_rows: tuple[int, int] = (32, 106)
    palm_columns: tuple[int, int] = (40, 120)


@dataclass(frozen=True)
class FlatteningParameters:
    """The removal of illumination from an ROI. Lengths are in ROI units."""

    illumination_sigma: float = 4.0
    pass_count: int = 2  # the second pass removes the slope that the first leaves along the skin's boundary
    # Values are compressed beyond this multiple of the local mean magnitude.
    compression_ratio: float = 2
    compression_sigma: float = 12


@dataclass(frozen=True)
class RoiParameters:
    """All parameters of `locate_palm`."""

    min_image_side: int = 48
    max_aspect_ratio: int = 8
    min_peak_level: float = 0.04
    preview_area: int = 384 * 288
    max_oversampling: float = 1.3  # image pixels per ROI unit; a larger image is shrunk against aliasing
    segmentation: SegmentationParameters = SegmentationParameters()
    max_region_count: int = 3
    margin: MarginParameters = MarginParameters()
    distant_hand: DistantHandParameters = DistantHandParameters()
    hand: HandParameters = HandParameters()
    pose_search: PoseSearchParameters = PoseSearchParameters()
    outline: OutlineParameters = OutlineParameters()
    scene: SceneParameters = SceneParameters()
    window: WindowParameters = WindowParameters()
    close_up: CloseUpParameters = CloseUpParameters()
    skin_mask: SkinMaskParameters = SkinMaskParameters()
    flattening: FlatteningParameters = FlatteningParameters()
