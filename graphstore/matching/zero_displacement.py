"""What two graphs alone show of a sensor pattern: its paths coincide in sensor coordinates.

A palm rarely returns to the same position to within a pixel, whereas a mark on the sensor always does.
"""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Bytes, Floats, Ints
from .._utils.jit import kernel
from ..model.graph import ROI_SIZE
from . import path_alignment as alignment
from .direction_maps import COARSE_CELL_SIZE, DirectionMaps, sample_maps
from .path_points import decode_placement, decode_points, project_points, select_points, set_placement
from .path_similarity import align_points, create_workspace, estimate_chance_std

# From this correlation at zero displacement, two graphs may share a pattern. About 1% of impostors reach it.
MIN_FIXED_CORRELATION = 4.0
# A pattern alone gives a similarity of 1.9 x that correlation + 4.6, with a standard deviation of 1.3.
SIMILARITY_PER_CORRELATION, MAX_SIMILARITY_OFFSET = 1.9, 11.0
# Across a path, in ROI units: the distances within which points coincide and within which they are paired.
COINCIDENCE_DISTANCE, MAX_OFFSET = 1.05, 3.0
MAX_TANGENTIAL_DISTANCE = 2.2  # along a path: a little over half the point spacing
MIN_DIRECTION_COSINE = np.cos(np.radians(30))
# Each iteration of `infer_placement` fits the points whose offsets are within one of these distances.
FITTED_DISTANCES = (MAX_OFFSET, 2.0, 1.2, 0.8)


class Motion(NamedTuple):
    """The result of `measure_motion`."""

    coincident_fraction: float  # of the probe's points
    deformation: float  # the root mean square of a quadratic fit, in ROI units


@kernel
def compute_fixed_correlations(
    probe_features: Bytes, probe_maps: tuple[DirectionMaps, DirectionMaps], data: Bytes, spans: Ints
) -> Floats:
    """Return each reference's correlation with the probe in sensor coordinates, without any registration.

    The unit is the standard deviation of the pair's chance correlation. An unknown placement gives 0.
    """
    coarse_maps, fine_maps = probe_maps
    votes, window_offsets, _ = create_workspace()
    identity = (0j, 1 + 0j, 1j)
    correlations = np.zeros(len(spans))
    for i in range(len(spans)):
        features = data[spans[i, 0] : spans[i, 1]].copy()
        points, block_offsets = decode_points(features)
        alignment.apply_affine(
            points, 0, points.shape[1], identity, COARSE_CELL_SIZE, coarse_maps.shape[1], window_offsets
        )
        alignment.accumulate_votes(coarse_maps, window_offsets, block_offsets, votes)
        total = sample_maps(fine_maps, project_points(features, probe_features)).sum()
        correlations[i] = total / estimate_chance_std(votes)
    return correlations


def is_explained_by_correlation(similarity: float, correlation: float) -> bool:
    """Return whether a pair's fixed `correlation` is high enough to be the cause of its `similarity`."""
    max_similarity = SIMILARITY_PER_CORRELATION * correlation + MAX_SIMILARITY_OFFSET
    return correlation >= MIN_FIXED_CORRELATION and similarity <= max_similarity


def measure_motion(probe: Bytes, reference: Bytes) -> Motion:
    """Return how the paths of two nearly coincident graphs differ in sensor coordinates."""
    points = project_points(probe, probe)
    offsets = _measure_offsets(points, project_points(reference, probe))
    coincident_fraction = float(np.mean(np.abs(offsets) < COINCIDENCE_DISTANCE))
    return Motion(coincident_fraction, _fit_motion(points, offsets))


def infer_placement(probe: Bytes, probe_maps: tuple[DirectionMaps, DirectionMaps], features: Bytes) -> Bytes:
    """Return `features` with the placement at which most of its paths coincide with the probe's.

    That is the true placement only if a pattern causes the two graphs' similarity.
    """
    probe_origin, probe_step = decode_placement(probe)
    if probe_step == 0:
        return features
    _, rigid_warp = align_points(probe_maps, features, create_workspace(), np.inf)
    # In the probe's ROI, and relative to its centre, the point z is at `linear` * z + `shift`.
    centres = alignment.BLOCK_CENTRES
    linear, shift = 1 + np.vdot(centres, rigid_warp) / np.vdot(centres, centres), rigid_warp.mean()
    middle = (1 + 1j) * (ROI_SIZE - 1) / 2

    def place_features() -> Bytes:
        centre = probe_origin + probe_step * (middle + shift)
        return set_placement(features, complex(centre), complex(probe_step * linear * ROI_SIZE))

    probe_points = project_points(probe, probe)
    for max_offset in FITTED_DISTANCES:
        points = project_points(place_features(), probe)
        offsets = _measure_offsets(points, probe_points)
        is_fitted = np.abs(offsets) < max_offset
        x, y, direction = points[:, is_fitted].astype(np.float64)
        normals = 1j * np.exp(1j * np.pi / 256 * direction)
        moments = normals * np.conj(x + 1j * y - middle)
        design = np.column_stack([moments.real, moments.imag, normals.real, normals.imag])
        stretch, step = np.linalg.lstsq(design, offsets[is_fitted])[0].view(complex)
        linear, shift = linear * (1 + stretch), shift * (1 + stretch) + step
    return place_features()


def remove_coincident_points(features: Bytes, other: Bytes) -> Bytes:
    """Return `features` without the points that are on a path of `other` in sensor coordinates."""
    offsets = _measure_offsets(project_points(features, features), project_points(other, features))
    return select_points(features, np.abs(offsets) >= COINCIDENCE_DISTANCE)


def _fit_motion(points: Floats, offsets: Floats) -> float:
    """Return the root mean square of the part of `offsets` that a quadratic motion explains."""
    is_paired = np.abs(offsets) < MAX_OFFSET
    x, y, direction = points[:, is_paired].astype(np.float64)
    angle = direction * np.pi / 256
    terms = [(x / ROI_SIZE) ** i * (y / ROI_SIZE) ** j for i in range(3) for j in range(3 - i)]
    design = np.column_stack([normal * term for normal in (-np.sin(angle), np.cos(angle)) for term in terms])
    fitted = design @ np.linalg.lstsq(design, offsets[is_paired])[0]
    return float(np.sqrt(fitted @ fitted / max(len(fitted), 1)))


@kernel
def _measure_offsets(points: Floats, others: Floats) -> Floats:
    """Return each point's signed distance to the nearest parallel path of `others`, or `MAX_OFFSET`."""
    order = np.argsort(others[0])
    x, y, angles = others[0][order], others[1][order], others[2][order] * (np.pi / 256)
    cosines, sines = np.cos(angles), np.sin(angles)
    radius = np.hypot(MAX_OFFSET, MAX_TANGENTIAL_DISTANCE)
    offsets = np.full(points.shape[1], MAX_OFFSET)
    for i in range(points.shape[1]):
        cosine, sine = np.cos(points[2, i] * (np.pi / 256)), np.sin(points[2, i] * (np.pi / 256))
        for j in range(np.searchsorted(x, points[0, i] - radius), np.searchsorted(x, points[0, i] + radius)):
            dx, dy = x[j] - points[0, i], y[j] - points[1, i]
            offset = dy * cosine - dx * sine
            if (
                abs(offset) < abs(offsets[i])
                and abs(dx * cosine + dy * sine) < MAX_TANGENTIAL_DISTANCE
                and abs(cosine * cosines[j] + sine * sines[j]) >= MIN_DIRECTION_COSINE
            ):
                offsets[i] = offset
    return offsets
