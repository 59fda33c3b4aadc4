"""The picture inside a plain margin, or inside the fill that rotating it has added."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..._utils.arrays import Floats, Ints, Mask
from ..filters import compute_percentile
from .parameters import MarginParameters
from .view import View

# The standard deviation of Gaussian noise over the median magnitude of its differences.
NOISE_PER_DIFFERENCE = 1.05
# The standard deviation of white noise after `denoise_image`, relative to that before.
DENOISING_GAIN = 0.36
# Points are complex numbers. These are the outward normals of an upright rectangle's sides.
NORMALS = np.array([1, 1j, -1, -1j])


@dataclass(frozen=True, eq=False)
class Content:
    """The rectangle that holds the picture. The corners of a rotated one may be outside the image."""

    to_image: Floats  # (2, 3) rigid transform from the rectangle's pixels to the image's
    size: tuple[int, int]  # width and height in pixels
    may_be_background: bool  # the margin is dark and upright, as the surround of a sensor's window is


@dataclass(frozen=True)
class _Fill:
    level: float
    noise: float  # the standard deviation of one pixel


@dataclass(frozen=True)
class _Edge:
    """A straight, sharp edge between the fill and the picture. Lengths are in pixels of the image."""

    midpoint: complex
    angle: float  # in radians, from the direction in which it was sought
    length: float
    coverage: float  # the fraction of its length along which it shows


def find_content(view: View, parameters: MarginParameters) -> Content | None:
    """Return the rectangle of `view.pixels` that a plain margin surrounds on any side, if there is one."""
    contents = (_fit_content(view, fill, parameters) for fill in _list_fills(view.pixels, parameters))
    return next(filter(None, contents), None)


def _fit_content(view: View, fill: _Fill, parameters: MarginParameters) -> Content | None:
    if (hull := _find_hull(view, fill, parameters)) is None:
        return None
    rotation = _estimate_rotation(hull, view, parameters)
    # Rotation leaves fill in every corner, and beside at least two opposite sides.
    corner_error = np.abs(_get_corners(view.pixels) - fill.level).max()
    if corner_error > parameters.max_corner_range + parameters.noise_ratio * fill.noise:
        rotation = 1 + 0j
    extents, edges = _measure_sides(hull, rotation, view, fill, parameters)
    if all(edge.coverage < parameters.min_edge_fraction for edge in edges.values()):
        return None
    if rotation != 1:
        weights = [edge.length**3 * edge.coverage for edge in edges.values()]
        angle = np.angle(rotation) + np.average([edge.angle for edge in edges.values()], weights=weights)
        rotation = np.exp(1j * angle) if abs(np.degrees(angle)) > parameters.min_angle else 1 + 0j
        extents, edges = _measure_sides(hull, rotation, view, fill, parameters)
    is_upright = rotation == 1
    if len(edges) < (1 if is_upright else 2):
        return None
    is_dark = fill.level < parameters.dark_ratio * compute_percentile(view.preview[::4, ::4], 95)
    may_be_background = bool(is_dark and is_upright)
    min_coverage = parameters.min_dark_edge_fraction if may_be_background else parameters.min_edge_fraction
    coverages = [edge.coverage for edge in edges.values()]
    if np.mean(coverages) < min_coverage:
        return None

    for index, edge in edges.items():
        if edge.coverage > min_coverage / 2:
            extents[index] = (edge.midpoint / (rotation * NORMALS[index])).real
    right, bottom, left, top = extents * (1, 1, -1, -1)
    if is_upright:  # a pixel that is partly fill is left out
        height, width = view.pixels.shape
        first = np.ceil(np.array([left, top]) + parameters.min_pixel_depth).clip(0)
        last = np.floor(np.array([right, bottom]) - parameters.min_pixel_depth).clip(
            0, (width - 1, height - 1)
        )
        origin, size = complex(*first), last - first + 1
    else:
        origin, size = rotation * complex(left + 0.5, top + 0.5), np.rint([right - left, bottom - top])
    # A sensor's own dark border lines are part of its frames.
    if may_be_background and size.prod() > (1 - parameters.min_dark_margin_fraction) * view.pixels.size:
        return None
    to_image = np.array(
        [[rotation.real, -rotation.imag, origin.real], [rotation.imag, rotation.real, origin.imag]]
    )
    return Content(to_image, (int(size[0]), int(size[1])), may_be_background)


def _list_fills(pixels: Floats, parameters: MarginParameters) -> list[_Fill]:
    """Return the distinct levels of the image's plain sides and of its corners if they are equal."""
    length, lag = parameters.block_length, parameters.noise_lag
    fills = []
    for side in pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]:
        noise = NOISE_PER_DIFFERENCE * compute_percentile(np.abs(side[lag:] - side[:-lag]), 50)
        blocks = np.sort(side[: len(side) // length * length].reshape(-1, length).sum(1)) / length
        tolerance = parameters.tolerance + parameters.noise_ratio * noise / length**0.5
        level = float(blocks[len(blocks) // 2])
        if noise < parameters.max_noise and max(level - blocks[0], blocks[-1] - level) < tolerance:
            fills.append(_Fill(level, noise))
    corners = _get_corners(pixels)
    if np.ptp(corners) < parameters.max_corner_range:
        fills.append(_Fill(float(corners.mean()), float(corners.std())))
    distinct: list[_Fill] = []
    for fill in fills:
        if all(abs(fill.level - other.level) > parameters.max_corner_range for other in distinct):
            distinct.append(fill)
    # A dark side may be the picture's own background, so it comes last.
    return sorted(distinct, key=lambda fill: -fill.level)


def _get_corners(pixels: Floats) -> Floats:
    """Return the second pixel from each corner, since a sensor's outermost lines are often plain."""
    return pixels[[1, 1, -2, -2], [1, -2, 1, -2]]


def _find_hull(view: View, fill: _Fill, parameters: MarginParameters) -> Floats | None:
    """Return the (n,) convex hull of all that differs from the fill, unless that is the whole image."""
    tolerance = (
        parameters.tolerance + parameters.noise_ratio * DENOISING_GAIN * fill.noise * view.preview_scale
    )
    differs = (np.abs(view.preview - fill.level) > tolerance).view(np.uint8)
    differs = np.asarray(cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)
    contours = cv2.findContours(differs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    parts = [part for part in contours if cv2.contourArea(part) > parameters.min_part_fraction * differs.size]
    if not parts:
        return None
    hull = cv2.convexHull(np.concatenate(parts))
    height, width = differs.shape
    if cv2.contourArea(hull) > (1 - parameters.min_margin_fraction) * (height - 1) * (width - 1):
        return None
    return np.asarray(hull[:, 0] @ (1, 1j))


def _estimate_rotation(hull: Floats, view: View, parameters: MarginParameters) -> complex:
    """Return the rotation, within 45 degrees, of the hull's sides that are not on the image border."""
    points = np.column_stack([hull.real, hull.imag]).astype(np.float32)
    starts = np.asarray(cv2.approxPolyDP(points, parameters.hull_tolerance, True))[:, 0] @ (1, 1j)
    sides = np.roll(starts, -1) - starts
    midpoints = starts + sides / 2
    height, width = view.preview.shape
    is_inner = (np.minimum(midpoints.real, width - 1 - midpoints.real) > 1) & (
        np.minimum(midpoints.imag, height - 1 - midpoints.imag) > 1
    )
    # The fourth power makes perpendicular sides agree, and favours long ones.
    return complex(np.exp(1j * np.angle(np.sum(sides[is_inner] ** 4)) / 4))


def _measure_sides(
    hull: Floats, rotation: complex, view: View, fill: _Fill, parameters: MarginParameters
) -> tuple[Floats, dict[int, _Edge]]:
    """Return the hull's (4,) extents along the rotated NORMALS, and the edge at each that is in the image."""
    height, width = view.pixels.shape
    unit = 1 / view.preview_scale
    points = (hull + 0.5 + 0.5j) * unit - (0.5 + 0.5j)
    extents, edges = np.empty(4), {}
    for index, normal in enumerate(rotation * NORMALS):
        local = points / normal
        extents[index] = local.real.max() + unit / 2
        offsets = np.arange(local.imag.min() + 2 * unit, local.imag.max() - 2 * unit)
        side = normal * (extents[index] + 1j * offsets)
        # Compression's ringing extends the hull to the border of a narrow margin, which then shows inside it.
        side = side[_is_inside(side - normal * unit, width, height)]
        if len(side) > parameters.min_side_length * unit:
            edge = _fit_edge(side[0], side[-1], normal, view, fill, parameters)
            is_on_border = not _is_inside(side, width, height).any()
            if not is_on_border or edge.coverage > parameters.min_dark_edge_fraction:
                edges[index] = edge
    return extents, edges


def _is_inside(points: Floats, width: int, height: int) -> Mask:
    """Return whether each point is strictly between the centres of an image's outermost pixels."""
    return (points.real > 0) & (points.real < width - 1) & (points.imag > 0) & (points.imag < height - 1)


def _fit_edge(
    start: complex, end: complex, normal: complex, view: View, fill: _Fill, parameters: MarginParameters
) -> _Edge:
    """Return the edge just inside the line from `start` to `end`, whose outward normal is `normal`."""
    unit = 1 / view.preview_scale
    count, line_count = parameters.profile_count, parameters.lines_per_profile
    first_depth, last_depth = np.rint(np.multiply(parameters.profile_range, unit))
    depths = np.arange(first_depth, last_depth) + 0.5
    points = np.linspace(start, end, count * line_count)[:, None] - normal * depths
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    samples = np.asarray(cv2.remap(view.pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    profiles = np.abs(samples.reshape(count, line_count, -1).mean(1) - fill.level)
    tolerance = parameters.tolerance + parameters.noise_ratio * fill.noise / line_count**0.5 / 2

    # On a logarithmic scale, a faint edge at the fill outweighs a stronger one inside the picture.
    half_width = round(parameters.edge_half_width * unit)
    logarithms = np.log(profiles + parameters.ringing_level + tolerance)
    peaks = (logarithms[:, half_width:] - logarithms[:, :-half_width]).argmax(1) + half_width // 2

    def sample_profiles(offsets: Ints) -> Floats:
        return np.take_along_axis(profiles, (peaks[:, None] + offsets).clip(0, len(depths) - 1), 1)

    offsets = np.arange(-half_width, half_width + 1)
    window = sample_profiles(offsets)
    steps = window[:, -1] - window[:, 0]
    wide_steps = np.diff(sample_profiles(np.array([-3, 3]) * half_width))[:, 0]
    is_sharp = (steps > tolerance) & (steps > parameters.min_sharpness * wide_steps)
    is_sharp &= window[:, 0] < steps + tolerance  # it starts from the fill
    slopes = np.diff(window).clip(0) ** 2 + np.finfo(np.float32).tiny
    edge_depths = depths[peaks] + slopes @ (offsets[1:] - 0.5) / slopes.sum(1)
    length = abs(end - start)
    if is_sharp.sum() < 2:
        return _Edge((start + end) / 2, 0.0, length, 0.0)

    # A Theil-Sen line ignores the profiles that found something else.
    positions = ((np.arange(count) + 0.5) / count - 0.5)[is_sharp] * length
    edge_depths = edge_depths[is_sharp]
    first, second = np.triu_indices(len(positions), 1)
    slopes = (edge_depths[second] - edge_depths[first]) / (positions[second] - positions[first])
    slope = compute_percentile(slopes, 50)
    depth = compute_percentile(edge_depths - slope * positions, 50)
    inlier_count = np.sum(np.abs(edge_depths - slope * positions - depth) < parameters.max_edge_error * unit)
    return _Edge((start + end) / 2 - normal * depth, float(np.arctan(slope)), length, inlier_count / count)
