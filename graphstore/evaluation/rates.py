"""Error rates, with 95% confidence intervals from a bootstrap over subjects.

A pair is accepted if its score is at least the threshold. A pair that can never be accepted, because an
image was rejected or the shortlist missed it, has the score -inf.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from .schema import Curve, OperatingPoint, Rate

RESAMPLE_COUNT = 200
INTERVAL_QUANTILES = (0.025, 0.975)
# The FMRs and FPIRs at which the report gives the miss rate.
TARGET_RATES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
# The rule of three: n trials without an error show only that the rate is below 3/n.
MIN_EVENT_COUNT = 3
EXACT_TRIAL_COUNT = 20_000
# The number of thresholds per kind of trial, at geometrically and at evenly spaced ranks.
GEOMETRIC_RANK_COUNT = 150
LINEAR_RANK_COUNT = 100


@dataclass(frozen=True, eq=False)
class Trials:
    """Scores, with the subject indices of each trial's probe and reference."""

    scores: Floats
    probe_subjects: Ints
    reference_subjects: Ints

    @classmethod
    def from_matrix(
        cls, scores: Floats, pair_mask: Mask, row_subjects: Ints, column_subjects: Ints
    ) -> Trials:
        """Return the trials that `pair_mask` selects from the (probes, references) `scores`."""
        probe_subjects = np.broadcast_to(row_subjects[:, None], pair_mask.shape)
        reference_subjects = np.broadcast_to(column_subjects, pair_mask.shape)
        return cls(scores[pair_mask], probe_subjects[pair_mask], reference_subjects[pair_mask])

    def __len__(self) -> int:
        return len(self.scores)


class Bootstrap:
    """Resamples of the subjects, with replacement. Trials that share a subject are not independent.

    Args:
        subject_count: The number of subjects in the collection.
        seed: The seed of the resamples.
        exact_trial_count: This many of the worst trials are weighted individually. The others are
            represented by an evenly spaced sample of about the same size.
    """

    def __init__(self, subject_count: int, seed: int, exact_trial_count: int = EXACT_TRIAL_COUNT) -> None:
        probabilities = np.full(subject_count, 1 / subject_count)
        draw_counts = np.random.default_rng(seed).multinomial(subject_count, probabilities, RESAMPLE_COUNT)
        self._weights = draw_counts.astype(np.float32)  # (RESAMPLE_COUNT, subject_count)
        self._exact_trial_count = exact_trial_count

    def estimate_rate(self, events: Mask, subjects: Ints) -> Rate:
        """Return the fraction of true `events`, where trial `i` belongs to the subject `subjects[i]`."""
        subject_count = self._weights.shape[1]
        event_counts = self._weights @ np.bincount(subjects, events, subject_count)
        trial_counts = self._weights @ np.bincount(subjects, minlength=subject_count)
        with np.errstate(invalid="ignore"):
            resampled_rates = event_counts / trial_counts
        return _create_rate(float(events.mean()), resampled_rates, len(events))

    def resample_error_rates(self, trials: Trials, order: Ints, error_counts: Ints) -> Floats:
        """Return the weight fraction of the trials `order[:count]`, for each count in `error_counts`.

        `order` sorts `trials` worst first. The result has the shape (RESAMPLE_COUNT, len(error_counts)),
        with NaN for a resample that holds no trial.
        """
        exact_count = min(self._exact_trial_count, len(order))
        stride = max(1, len(order) // self._exact_trial_count)
        # Each block of trials takes the weight of its first trial.
        block_starts = np.concatenate([np.arange(exact_count), np.arange(exact_count, len(order), stride)])
        block_bounds = np.append(block_starts, len(order))
        block_sizes = np.diff(block_bounds)
        error_block_counts = np.searchsorted(block_bounds, error_counts)
        probe_subjects = trials.probe_subjects[order[block_starts]]
        reference_subjects = trials.reference_subjects[order[block_starts]]
        is_same_subject = probe_subjects == reference_subjects

        rates = np.full((RESAMPLE_COUNT, len(error_counts)), np.nan)
        for resample, weights in enumerate(self._weights):
            reference_weights = np.where(is_same_subject, 1, weights[reference_subjects])
            block_weights = block_sizes * weights[probe_subjects] * reference_weights
            cumulative_weights = np.append(0, np.cumsum(block_weights))
            if total_weight := cumulative_weights[-1]:
                rates[resample] = cumulative_weights[error_block_counts] / total_weight
        return rates


class ErrorTradeoff:
    """The FMR and FNMR over all thresholds, `threshold` among them. Neither set of trials may be empty.

    Attributes:
        genuine_scores: The genuine scores in ascending order.
        impostor_scores: The impostor scores in ascending order.
    """

    def __init__(
        self, genuine: Trials, impostor: Trials, bootstrap: Bootstrap, threshold: float = np.inf
    ) -> None:
        genuine_order = np.argsort(genuine.scores)
        impostor_order = np.argsort(impostor.scores)
        self.genuine_scores = genuine.scores[genuine_order]
        self.impostor_scores = impostor.scores[impostor_order]

        thresholds = _select_thresholds(self.genuine_scores, self.impostor_scores, threshold)
        self._threshold_index = int(np.argmax(thresholds >= threshold))
        miss_counts = np.searchsorted(self.genuine_scores, thresholds)
        false_match_counts = len(impostor) - np.searchsorted(self.impostor_scores, thresholds)
        self._fnmr = miss_counts / len(genuine)
        self._fmr = false_match_counts / len(impostor)
        self._resampled_fnmr = bootstrap.resample_error_rates(genuine, genuine_order, miss_counts)
        self._resampled_fmr = bootstrap.resample_error_rates(
            impostor, impostor_order[::-1], false_match_counts
        )

    def estimate_eer(self) -> Rate:
        """Return the equal error rate."""
        crossings = np.argmin(np.abs(self._resampled_fmr - self._resampled_fnmr), axis=1)
        resampled_eers = (self._resampled_fmr + self._resampled_fnmr)[
            np.arange(RESAMPLE_COUNT), crossings
        ] / 2
        eer = _compute_sorted_eer(self.genuine_scores, self.impostor_scores)
        return _create_rate(eer, resampled_eers, len(self.genuine_scores))

    def estimate_operating_points(self, target_fmrs: Sequence[float]) -> list[OperatingPoint]:
        """Return the FNMR at each target FMR that corresponds to at least `MIN_EVENT_COUNT` impostors."""
        genuine_count = len(self.genuine_scores)
        points = []
        for fmr in target_fmrs:
            false_match_count = int(fmr * len(self.impostor_scores) + 1e-9)
            if false_match_count < MIN_EVENT_COUNT:
                continue
            max_rejected_score = self.impostor_scores[-1 - false_match_count]
            miss_count = int(np.searchsorted(self.genuine_scores, max_rejected_score, "right"))
            threshold_indices = np.argmax(self._resampled_fmr <= fmr, axis=1)
            resampled_fnmrs = self._resampled_fnmr[np.arange(RESAMPLE_COUNT), threshold_indices]
            fnmr = _create_rate(miss_count / genuine_count, resampled_fnmrs, genuine_count)
            points.append(OperatingPoint(at=fmr, missed=fnmr))
        return points

    def estimate_threshold_errors(self) -> tuple[Rate, Rate]:
        """Return the FMR and the FNMR at the constructor's `threshold`."""
        index = self._threshold_index
        fmr = _create_rate(float(self._fmr[index]), self._resampled_fmr[:, index], len(self.impostor_scores))
        fnmr = _create_rate(
            float(self._fnmr[index]), self._resampled_fnmr[:, index], len(self.genuine_scores)
        )
        return fmr, fnmr

    def get_curve(self) -> Curve:
        """Return the rates to three significant digits, in ascending order of threshold."""
        return Curve(
            false_matches=[float(f"{rate:.3g}") for rate in self._fmr],
            misses=[float(f"{rate:.3g}") for rate in self._fnmr],
        )


def compute_eer(genuine_scores: Floats, impostor_scores: Floats) -> float:
    """Return the mean of FMR and FNMR at the threshold where they are closest, as bob.measure does."""
    return _compute_sorted_eer(np.sort(genuine_scores), np.sort(impostor_scores))


def _compute_sorted_eer(genuine_scores: Floats, impostor_scores: Floats) -> float:
    genuine_count, impostor_count = len(genuine_scores), len(impostor_scores)

    def compute_numerators(threshold: Any) -> tuple[int, int]:
        """Return the FNMR and FMR as integers over a common denominator, so that ties are exact."""
        miss_count = int(genuine_scores.searchsorted(threshold))
        false_match_count = impostor_count - int(impostor_scores.searchsorted(threshold))
        return miss_count * impostor_count, false_match_count * genuine_count

    def compute_difference(threshold: Any) -> int:
        fnmr, fmr = compute_numerators(threshold)
        return fnmr - fmr

    thresholds = [genuine_scores.dtype.type(np.inf)]
    for scores in (genuine_scores, impostor_scores):
        crossing = bisect_left(scores, 0, key=compute_difference)
        thresholds.extend(scores[max(crossing - 1, 0) : crossing + 1])
    thresholds.sort(reverse=True)  # the highest threshold wins a tie
    eer_threshold = min(thresholds, key=lambda threshold: abs(compute_difference(threshold)))
    return sum(compute_numerators(eer_threshold)) / (2 * genuine_count * impostor_count)


def _select_thresholds(genuine_scores: Floats, impostor_scores: Floats, threshold: float) -> Floats:
    """Return ascending thresholds, densest at the lowest genuine and the highest impostor scores."""
    genuine_thresholds = genuine_scores[_select_ranks(len(genuine_scores))]
    impostor_thresholds = np.nextafter(impostor_scores[::-1][_select_ranks(len(impostor_scores))], np.inf)
    thresholds = np.concatenate(
        [genuine_thresholds, impostor_thresholds, [threshold]], dtype=genuine_scores.dtype
    )
    return np.unique(thresholds)


def _select_ranks(count: int) -> Ints:
    """Return indices into a list of length `count`: geometrically spaced, and at least one per percentile."""
    ranks = np.append(np.geomspace(1, count, GEOMETRIC_RANK_COUNT), np.linspace(1, count, LINEAR_RANK_COUNT))
    return np.unique(np.rint(ranks).astype(np.int64)) - 1


def _create_rate(value: float, resampled_values: Floats, trial_count: int) -> Rate:
    defined_values = resampled_values[~np.isnan(resampled_values)]
    low, high = np.quantile(np.append(defined_values, value), INTERVAL_QUANTILES)
    # Resampling cannot produce an event that was never observed, so the rule of three bounds 0 and 1.
    unobserved_rate = min(1.0, MIN_EVENT_COUNT / trial_count)
    if value * trial_count < 1:
        high = max(high, unobserved_rate)
    if value == 1:
        low = 1 - unobserved_rate
    return Rate(value=value, low=float(min(low, value)), high=float(max(high, value)), trials=trial_count)
