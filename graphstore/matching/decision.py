"""Thresholds and decision rules. A score is -10 log10 of a false-match rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..errors import InputError
from ..model.label import PalmLabel, may_share_palm
from ..model.types import Decision

DEFAULT_FMR = 1e-5
DEFAULT_FPIR = 1e-3
MAX_CANDIDATE_COUNT = 1000
MAX_FUSED_IMAGE_COUNT = 10
# If two palms reach the threshold, the best must lead by this fraction of its own score to be a match.
MIN_SCORE_MARGIN = 0.4


class ScoredPalm(PalmLabel, Protocol):
    """A palm, with the score of its best template."""

    @property
    def score(self) -> float:
        """-10 log10 of the false-match rate."""


@dataclass(frozen=True)
class LabelCheckParameters:
    """When enrolment holds a capture back."""

    duplicate_rate: float  # the fraction of correctly labelled captures that are taken for another palm
    link_score: float  # two captures under one subject show one palm if their score reaches this
    mismatch_miss_rate: float  # the fraction of other palms that are accepted as the labelled one below that


def validate_rate(parameter: str, rate: float) -> None:
    """Raise InputError unless `rate`, the value of `parameter`, is in (0, 1)."""
    if not 0 < rate < 1:
        raise InputError(
            f"`{parameter}` must be a fraction between 0 and 1, such as 0.001 for 0.1%, not {rate}.",
            parameters=[parameter],
        )


def compute_threshold(rate: float, comparison_count: int = 1) -> float:
    """Return the score that an impostor reaches with probability `rate` in `comparison_count` tries."""
    validate_rate("rate", rate)
    return 10 * (math.log10(max(comparison_count, 1)) - math.log10(rate))


def find_runner_up[Palm: ScoredPalm](candidates: Sequence[Palm]) -> Palm | None:
    """Return the best of the ranked `candidates` that cannot be the same palm as the first."""
    return next((other for other in candidates[1:] if not may_share_palm(other, candidates[0])), None)


def decide_verification(candidates: Sequence[ScoredPalm], threshold: float) -> Decision:
    """Decide on the claimed subject's palms, which are in descending order of score."""
    return "match" if candidates and candidates[0].score >= threshold else "no_match"


def decide_identification(candidates: Sequence[ScoredPalm], threshold: float) -> Decision:
    """Decide on the gallery's best palms, which are in descending order of score."""
    if decide_verification(candidates, threshold) == "no_match":
        return "no_match"
    runner_up = find_runner_up(candidates)
    if runner_up is None or runner_up.score < threshold:
        return "match"
    return "ambiguous" if runner_up.score > (1 - MIN_SCORE_MARGIN) * candidates[0].score else "match"
