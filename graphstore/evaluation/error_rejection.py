"""The error-against-rejection curve: how well quality predicts false non-matches."""

import numpy as np

from .._utils.arrays import Floats, Mask
from ..matching.decision import DEFAULT_FMR, compute_threshold
from ..model.assessment import get_assessment
from .cross_session import ScoreMatrix
from .samples import Samples
from .schema import ErrorRejection, Skipped

REJECTED_FRACTIONS = np.arange(41) / 200
SUMMARY_FRACTION = 0.05


def measure_error_rejection(samples: Samples, matrix: ScoreMatrix) -> ErrorRejection | Skipped:
    """Return the FNMR of `verify` as the usable images of lowest quality, and their pairs, are dropped."""
    threshold = compute_threshold(DEFAULT_FMR)
    scores = matrix.scales.normalise_scores(matrix.scores, threshold) if matrix.scales else matrix.scores
    rows, columns = np.nonzero(matrix.is_genuine & np.isfinite(scores))
    if not len(rows):
        return Skipped(skipped="no genuine pair has two usable images")
    pair_qualities = np.minimum(
        _get_qualities(matrix.probes)[rows], _get_qualities(matrix.references)[columns]
    )
    image_qualities = _get_qualities(samples)[samples.has_template]
    return compute_error_rejection(
        image_qualities, pair_qualities, scores[rows, columns] < threshold, threshold
    )


def compute_error_rejection(
    image_qualities: Floats, pair_qualities: Floats, is_miss: Mask, threshold: float
) -> ErrorRejection:
    """Return the curve. Images of equal quality are dropped together, so at most the stated fraction is.

    Args:
        image_qualities: The quality of each usable image.
        pair_qualities: The lower quality of each genuine pair's two images.
        is_miss: Whether each pair is a false non-match.
        threshold: The base threshold of those decisions.
    """
    sorted_qualities = np.sort(image_qualities)

    def select_kept_pairs(fraction: float) -> Mask:
        return np.asarray(pair_qualities >= sorted_qualities[int(fraction * len(sorted_qualities))])

    miss_count = int(is_miss.sum())
    fnmrs, ideal_fnmrs = [], []
    for is_kept in map(select_kept_pairs, REJECTED_FRACTIONS):
        kept_count = max(int(is_kept.sum()), 1)
        fnmrs.append(int(is_miss[is_kept].sum()) / kept_count)
        ideal_fnmrs.append(max(miss_count - int((~is_kept).sum()), 0) / kept_count)
    removed_count = int(is_miss[~select_kept_pairs(SUMMARY_FRACTION)].sum())
    return ErrorRejection(
        threshold=threshold,
        genuine_pairs=len(is_miss),
        misses=miss_count,
        rejected_fractions=REJECTED_FRACTIONS.tolist(),
        fnmr=fnmrs,
        ideal_fnmr=ideal_fnmrs,
        removed_at_5_percent=removed_count / miss_count if miss_count else None,
    )


def _get_qualities(samples: Samples) -> Floats:
    return np.array([get_assessment(result).quality for result in samples.templates])
