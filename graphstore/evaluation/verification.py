"""One-to-one error rates and the worst pairs of a score matrix."""

import numpy as np

from .._utils.arrays import Floats, Mask
from ..matching.decision import DEFAULT_FMR, compute_threshold
from .context import SCORE_DECIMALS
from .cross_session import ScoreMatrix
from .rates import TARGET_RATES, Bootstrap, ErrorTradeoff, Trials
from .schema import Histogram, ScoredPair, Verification, VerificationDefault, WorstPairs

HISTOGRAM_BIN_COUNT = 120
WORST_PAIR_COUNT = 8


def measure_verification(matrix: ScoreMatrix, bootstrap: Bootstrap) -> Verification:
    """Return the error rates over all thresholds and those of the decisions of `verify`."""
    subjects = (matrix.probes.subject_index, matrix.references.subject_index)
    threshold = compute_threshold(DEFAULT_FMR)

    def create_tradeoff(scores: Floats) -> ErrorTradeoff:
        genuine = Trials.from_matrix(scores, matrix.is_genuine, *subjects)
        impostor = Trials.from_matrix(scores, matrix.is_impostor, *subjects)
        return ErrorTradeoff(genuine, impostor, bootstrap, threshold)

    tradeoff = decision_tradeoff = create_tradeoff(matrix.scores)
    if matrix.scales:
        normalised_scores = matrix.scales.normalise_scores(matrix.scores, threshold)
        if not np.array_equal(normalised_scores >= threshold, matrix.scores >= threshold):
            decision_tradeoff = create_tradeoff(normalised_scores)
    fmr, fnmr = decision_tradeoff.estimate_threshold_errors()
    return Verification(
        genuine_pairs=len(tradeoff.genuine_scores),
        impostor_pairs=len(tradeoff.impostor_scores),
        eer=tradeoff.estimate_eer(),
        fnmr_at_fmr=tradeoff.estimate_operating_points(TARGET_RATES),
        default=VerificationDefault(rate=DEFAULT_FMR, threshold=threshold, fmr=fmr, fnmr=fnmr),
        curve=tradeoff.get_curve(),
        histogram=_compute_histogram(tradeoff, max(float(matrix.scores.max()), threshold) + 1),
    )


def find_worst_pairs(matrix: ScoreMatrix) -> WorstPairs:
    """Return the lowest genuine and the highest impostor scores, with each probe at most once per list."""
    return WorstPairs(
        genuine=_find_highest_pairs(matrix, matrix.is_genuine, -matrix.scores),
        impostor=_find_highest_pairs(matrix, matrix.is_impostor, matrix.scores),
    )


def _compute_histogram(tradeoff: ErrorTradeoff, max_score: float) -> Histogram:
    edges = np.linspace(0, max_score, HISTOGRAM_BIN_COUNT + 1)

    def count_scores(sorted_scores: Floats) -> list[int]:
        cumulative_counts = np.searchsorted(sorted_scores, edges.astype(np.float32))
        return [int(count) for count in np.diff(cumulative_counts)]

    return Histogram(
        edges=edges.round(3).tolist(),
        genuine=count_scores(tradeoff.genuine_scores),
        impostor=count_scores(tradeoff.impostor_scores),
    )


def _find_highest_pairs(matrix: ScoreMatrix, pair_mask: Mask, sort_keys: Floats) -> list[ScoredPair]:
    """Return the scored pairs of `pair_mask` with the highest `sort_keys`, one per probe."""
    sort_keys = np.where(pair_mask & np.isfinite(matrix.scores), sort_keys, -np.inf)
    row_maxima = sort_keys.max(1)
    pairs = []
    for row in np.argsort(-row_maxima, kind="stable")[:WORST_PAIR_COUNT]:
        if np.isfinite(row_maxima[row]):
            column = sort_keys[row].argmax()
            pair = ScoredPair(
                probe=matrix.probes.captures[row].name,
                reference=matrix.references.captures[column].name,
                score=round(float(matrix.scores[row, column]), SCORE_DECIMALS),
            )
            pairs.append(pair)
    return pairs
