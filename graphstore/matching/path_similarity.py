"""The registration and similarity of two graphs' paths.

Bifurcations appear and disappear between captures, so paths are far more repeatable than vertices. The
one-way similarity is the correlation at the best rigid pose plus that after non-rigid refinement, in
standard deviations of the two graphs' chance correlation. The forward and reverse similarities are averaged
to reduce impostor variance. Early exits use fixed thresholds, so a score depends only on its own pair.
"""

import numpy as np

from .._utils.arrays import Bytes, Floats, Ints
from .._utils.jit import kernel
from ..model.graph import ROI_SIZE
from . import path_alignment as alignment
from .direction_maps import COARSE_CELL_SIZE, VEIN_PEAK_VALUE, DirectionMaps, render_maps
from .path_alignment import BLOCK_CENTRES, Warp
from .path_points import MAX_POINT_COUNT, decode_points
from .simd import WINDOW_SIZE

# The vote accumulator, each point's window offset, and one window of scratch space.
Workspace = tuple[Ints, Ints, Ints]

# Votes are accumulated once per base rotation. The poses around each only displace the blocks' votes.
BASE_ROTATIONS = np.exp(1j * np.radians([0, -15, 15]))
POSE_ROTATIONS = np.exp(1j * np.radians([0, -4.5, 4.5, -2.2, 2.2]))
POSE_SCALES = (1, 0.955, 1.045, 0.91, 1.095)
POSE_SHEARS = (0.04, -0.04, 0.04j, -0.04j)
_similarity_warps = np.outer(np.outer(POSE_ROTATIONS, POSE_SCALES).ravel() - 1, BLOCK_CENTRES)
_shear_warps = np.outer(POSE_SHEARS, BLOCK_CENTRES.conj())
POSE_WARPS = BASE_ROTATIONS[:, None, None] * np.vstack([_similarity_warps, _shear_warps])
POSE_OFFSETS = alignment.compute_pose_offsets(POSE_WARPS, COARSE_CELL_SIZE)
POSE_COUNTS = np.array([POSE_WARPS.shape[1], 15, 15])  # large rotations are rare, so fewer poses are tried
# Each refinement iteration uses smaller neighbourhoods.
NEIGHBOURHOODS = np.array(
    [alignment.build_neighbourhoods(*radii) for radii in ((1.5, 2.3), (1, 2), (0, 1.5))]
)
EMPTY_ACCUMULATOR = alignment.create_accumulator()
CACHE_LINE_BYTES = 64
# The largest peak whose sum is zero, so that only a positive sum replaces it.
INITIAL_PEAK = 255

RIGID_WEIGHT = 1.5
# Added to the chance variance, so that a few coincident lines cannot produce a match.
VARIANCE_FLOOR = (3.1 * VEIN_PEAK_VALUE) ** 2
# Palms with a high chance variance, such as prints with long creases, also share anatomy. Their standard
# deviation is inflated further, so that one calibration serves every sensor.
TYPICAL_VARIANCE = (6.85 * VEIN_PEAK_VALUE) ** 2
EXCESS_VARIANCE_EXPONENT = 0.55
# A quarter of impostors reach the refinement threshold, and 1 to 2% the reverse threshold. A skipped stage
# contributes what it would for an impostor just below its threshold.
REFINEMENT_THRESHOLD = 4.55
SKIPPED_REFINEMENT_WEIGHT = 1.5
REVERSE_THRESHOLD = 16.0
MAX_SKIPPED_REVERSE_SIMILARITY = 14.1


@kernel
def create_workspace() -> Workspace:
    """Return the buffers that `align_points` overwrites."""
    buffer = np.empty(len(EMPTY_ACCUMULATOR) + CACHE_LINE_BYTES // 2, np.int16)
    aligned_start = -np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES // 2
    votes = buffer[aligned_start:][: len(EMPTY_ACCUMULATOR)]
    votes[:] = EMPTY_ACCUMULATOR
    return votes, np.empty(MAX_POINT_COUNT, np.int32), np.empty(WINDOW_SIZE**2, np.int16)


@kernel
def compute_similarities(
    probe_features: Bytes, probe_maps: tuple[DirectionMaps, DirectionMaps], data: Bytes, spans: Ints
) -> Floats:
    """Return the similarity to each reference, whose features are `data[spans[i, 0] : spans[i, 1]]`."""
    similarities, workspace = np.empty(len(spans)), create_workspace()
    for i in range(len(spans)):
        # The copy gives memory-mapped, read-only data the probe's type, so `align_points` compiles once.
        reference_features = data[spans[i, 0] : spans[i, 1]].copy()
        forward, _ = align_points(probe_maps, reference_features, workspace, REFINEMENT_THRESHOLD)
        reverse = min(forward, MAX_SKIPPED_REVERSE_SIMILARITY)
        if forward >= REVERSE_THRESHOLD:
            reference_maps = render_maps(reference_features)
            reverse = max(align_points(reference_maps, probe_features, workspace, 0.0)[0], 0.0)
        similarities[i] = (forward + reverse) / 2
    return similarities


@kernel
def estimate_chance_std(votes: Ints) -> float:
    """Return the standard deviation of two graphs' chance correlation, from their unrotated coarse votes."""
    variance = alignment.compute_vote_variance(votes) + VARIANCE_FLOOR
    return np.sqrt(variance) * max(variance / TYPICAL_VARIANCE, 1.0) ** EXCESS_VARIANCE_EXPONENT  # type: ignore[no-any-return]


@kernel
def align_points(
    maps: tuple[DirectionMaps, DirectionMaps],
    features: Bytes,
    workspace: Workspace,
    refinement_threshold: float,
) -> tuple[float, Warp]:
    """Return the one-way similarity, and the warp that aligns the points of `features` with `maps`."""
    coarse_maps, fine_maps = maps
    points, block_offsets = decode_points(features)
    votes, window_offsets, scratch = workspace
    point_count = points.shape[1]

    best_peak, best_pose, best_rotation, chance_std = INITIAL_PEAK, 0, 0, 0.0
    for k in range(len(BASE_ROTATIONS)):
        rotation = BASE_ROTATIONS[k]
        affine = ((1 + 1j) * ROI_SIZE / 2 * (1 - rotation), rotation, 1j * rotation)
        alignment.apply_affine(
            points, 0, point_count, affine, COARSE_CELL_SIZE, coarse_maps.shape[1], window_offsets
        )
        alignment.accumulate_votes(coarse_maps, window_offsets, block_offsets, votes)
        if k == 0:
            chance_std = estimate_chance_std(votes)
        peak, pose = alignment.find_best_pose(votes, POSE_OFFSETS[k, : POSE_COUNTS[k]], scratch)
        if peak > best_peak:
            best_peak, best_pose, best_rotation = peak, pose, k
    rigid_similarity = (best_peak >> 8) / chance_std
    warp = (
        BLOCK_CENTRES * (BASE_ROTATIONS[best_rotation] - 1)
        + POSE_WARPS[best_rotation, best_pose]
        + COARSE_CELL_SIZE * alignment.decode_shift(best_peak)
    )
    if rigid_similarity < refinement_threshold:
        return (RIGID_WEIGHT + SKIPPED_REFINEMENT_WEIGHT) * rigid_similarity, warp

    for neighbourhoods in NEIGHBOURHOODS:
        alignment.apply_warp(points, block_offsets, warp, fine_maps.shape[1], window_offsets)
        alignment.accumulate_votes(fine_maps, window_offsets, block_offsets, votes)
        alignment.refine_warp(votes, neighbourhoods, warp, scratch)
    alignment.apply_warp(points, block_offsets, warp, fine_maps.shape[1], window_offsets)
    # With fastmath, the order of these operations determines the last bit of the score.
    rigid_term = RIGID_WEIGHT * rigid_similarity
    refined_term = alignment.compute_correlation(fine_maps, window_offsets[:point_count]) / chance_std
    return rigid_term + refined_term, warp
