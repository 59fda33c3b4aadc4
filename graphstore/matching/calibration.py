"""Conversion of a matcher's raw similarity to a score, -10 log10 of the false-match rate (FMR)."""

import json
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._utils.arrays import Floats
from ..errors import InputError

MIN_PAIR_COUNT = 1000
# A rate counts as measured if at least this many impostor pairs exceed its threshold.
MIN_TAIL_PAIR_COUNT = 30
# The scores at which a curve has its knots.
KNOT_SCORES = np.array([0, 0.1, 1, 3, 6, 10, 15, 20, 23, 26, 30, 35, 40])
# The central quantiles predict the tail poorly, so a refit that measures less may only make it stricter.
MIN_TAIL_SCORE = 30


@dataclass(frozen=True)
class Calibration:
    """A piecewise linear curve through impostor quantiles, extrapolated as an exponential tail."""

    similarities: tuple[float, ...]  # the knots, ascending
    levels: tuple[float, ...]  # the score at each knot
    slope: float  # score per unit of similarity, above the last knot
    measured: float  # the highest score that the impostor sample supports

    def refit(self, impostor_similarities: Floats) -> Calibration:
        """Return the curve of a new impostor sample. Above the sample's range it keeps this curve's shape.

        Raises:
            InputError: There are fewer than `MIN_PAIR_COUNT` similarities.
        """
        pair_count = len(impostor_similarities)
        if pair_count < MIN_PAIR_COUNT:
            raise InputError(
                f"Calibration needs {MIN_PAIR_COUNT:,} pairs of different palms and has {pair_count:,}. "
                "Enrol more palms first.",
                code="too_few_pairs",
                pair_count=pair_count,
            )
        max_score = 10 * math.log10(pair_count / MIN_TAIL_PAIR_COUNT)
        measured_scores = np.append(KNOT_SCORES[max_score - 1 > KNOT_SCORES], max_score)
        measured_knots = np.quantile(impostor_similarities, 1 - 10 ** (-measured_scores / 10))

        last_score = max(KNOT_SCORES[-1], max_score) + 5
        tail_scores = np.append(KNOT_SCORES[max_score + 1 < KNOT_SCORES], last_score)
        offset = measured_knots[-1] - self.compute_similarity(max_score)
        if max_score < MIN_TAIL_SCORE:
            offset = max(offset, 0)
        tail_knots = [self.compute_similarity(score) + offset for score in tail_scores]

        knots, unique_indices = np.unique(np.append(measured_knots, tail_knots), return_index=True)
        scores = np.append(measured_scores, tail_scores)[unique_indices]
        return Calibration(tuple(knots.tolist()), tuple(scores.tolist()), self.slope, max_score)

    def compute_similarity(self, score: float) -> float:
        """Return the raw similarity that has this `score`."""
        return float(self.compute_similarities(np.array(score)))

    def compute_similarities(self, scores: Floats) -> Floats:
        """Return the raw similarity that has each of `scores`."""
        excess = np.maximum(scores - self.levels[-1], 0) / self.slope
        return np.asarray(np.interp(scores, self.levels, self.similarities) + excess)

    def compute_scores(self, similarities: Floats) -> Floats:
        """Return the score of each raw similarity: 20 is an FMR of 1%, 30 of 0.1%, and so on."""
        excess = np.maximum(np.asarray(similarities, np.float64) - self.similarities[-1], 0)
        return np.asarray(np.interp(similarities, self.similarities, self.levels) + self.slope * excess)

    def is_extrapolated(self, score: float) -> bool:
        """Return whether the FMR of `score` is lower than the impostor sample could measure."""
        return score > self.measured

    def to_json(self) -> str:
        """Return the JSON that stores and archives hold. Its keys are a stored format."""
        return json.dumps(
            {
                "similarities": self.similarities,
                "levels": self.levels,
                "slope": self.slope,
                "measured": self.measured,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Calibration:
        """Invert `to_json`.

        Raises:
            InputError: `text` does not describe a finite, increasing curve.
        """
        try:
            fields = json.loads(text, parse_int=float)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError("Invalid calibration: it is not JSON.", code="invalid_calibration") from error
        if problem := _find_inconsistency(fields):
            raise InputError(f"Invalid calibration: {problem}.", code="invalid_calibration")
        return cls(
            tuple(fields["similarities"]), tuple(fields["levels"]), fields["slope"], fields["measured"]
        )


def _find_inconsistency(fields: Any) -> str | None:
    if not isinstance(fields, dict):
        return "it must be a JSON object"
    for key in "similarities", "levels":
        values = fields.get(key)
        if not isinstance(values, list) or len(values) < 2 or not all(map(_is_finite_number, values)):
            return f"{key} must be a list of at least two finite numbers"
        if any(lower >= upper for lower, upper in pairwise(values)):
            return f"{key} must be in ascending order"
    if len(fields["similarities"]) != len(fields["levels"]):
        return "similarities and levels must have the same length"
    for key in "slope", "measured":
        if not _is_finite_number(fields.get(key)) or fields[key] <= 0:
            return f"{key} must be a finite, positive number"
    return None


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)
