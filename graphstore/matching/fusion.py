"""The decision on a presentation of several bursts, such as both hands. Evidence is fused per subject."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..model.label import may_share_palm
from ..model.types import Decision, Hand
from .burst import fuse_frame_scores
from .decision import DEFAULT_FMR, ScoredPalm, compute_threshold, decide_identification

# Each burst must match the subject by itself, at this multiple of the default FMR or of a lower stated rate.
# That is the fraction of other people's palms that may pass beside a palm of the subject.
SUPPORT_RATE_FACTOR = 5
# The weight of a subject's second palm. It is under 1, since a person's two hands are not independent.
SECOND_PALM_WEIGHT = 0.5


@dataclass(frozen=True)
class BurstEvidence[Palm: ScoredPalm]:
    """The palms that one burst resembles."""

    candidates: Sequence[Palm]  # best first
    adapt_threshold: Callable[[float, Palm], float]  # to the burst and one of `candidates`


@dataclass(frozen=True)
class FusedSubject[Palm: ScoredPalm]:
    """A subject's evidence in all bursts."""

    palm: Palm  # the best match of any burst
    score: float  # fused, or the lowest of any burst if that is under `min_burst_score`
    min_burst_score: float
    evidence: BurstEvidence[Palm]  # that `palm` is from

    @property
    def subject(self) -> str:
        """The subject's id."""
        return self.palm.subject

    @property
    def hand(self) -> Hand:
        """The hand of `palm`."""
        return self.palm.hand


@dataclass(frozen=True)
class FusedDecision[Palm: ScoredPalm]:
    """The result of `fuse_bursts`."""

    decision: Decision
    threshold: float
    subjects: list[FusedSubject[Palm]]  # best first
    is_inconsistent: bool  # a burst matches a subject by itself, but the presentation does not


def compute_support_threshold(rate: float, template_count: int = 1) -> float:
    """Return the base score that each burst needs against a subject's `template_count` templates."""
    return compute_threshold(SUPPORT_RATE_FACTOR * min(rate, DEFAULT_FMR), template_count)


def fuse_bursts[Palm: ScoredPalm](
    bursts: Sequence[BurstEvidence[Palm]],
    rate: float,
    template_count: int,
    count_subject_templates: Callable[[str], int],
) -> FusedDecision[Palm]:
    """Decide whether all `bursts` show palms of one subject.

    Args:
        bursts: The evidence of each burst.
        rate: The fraction of impostors that may match.
        template_count: The number of templates that were searched.
        count_subject_templates: Returns how many of those are a subject's.
    """
    best_palms = [{palm.subject: palm for palm in reversed(burst.candidates)} for burst in bursts]

    def fuse_subject(subject: str) -> FusedSubject[Palm]:
        matches = [
            (palms[subject], burst)
            for palms, burst in zip(best_palms, bursts, strict=True)
            if subject in palms
        ]
        matches.sort(key=lambda match: -match[0].score)
        score = matches[-1][0].score if len(matches) == len(bursts) else 0.0
        min_burst_score = compute_support_threshold(rate)
        if score >= min_burst_score:
            base_score = compute_support_threshold(rate, count_subject_templates(subject))
            min_burst_score = max(burst.adapt_threshold(base_score, palm) for palm, burst in matches)
        if score >= min_burst_score:
            score = _fuse_palm_scores([palm for palm, _ in matches])
        best_palm, best_burst = matches[0]
        return FusedSubject(best_palm, score, min_burst_score, best_burst)

    subject_ids = dict.fromkeys(palm.subject for burst in bursts for palm in burst.candidates)
    subjects = sorted(map(fuse_subject, subject_ids), key=lambda fused: (-fused.score, -fused.palm.score))
    threshold = compute_threshold(rate, template_count)
    if subjects:
        best = subjects[0]
        threshold = max(best.evidence.adapt_threshold(threshold, best.palm), best.min_burst_score)
    decision = decide_identification(subjects, threshold)
    is_inconsistent = decision == "no_match" and any(
        fused.palm.score >= threshold and fused.score < fused.min_burst_score for fused in subjects
    )
    return FusedDecision(decision, threshold, subjects, is_inconsistent)


def _fuse_palm_scores(palms: Sequence[ScoredPalm]) -> float:
    """Fuse each burst's best palm of one subject, best first.

    Bursts that match the same enrolled palm may be correlated, so they are fused as frames are.
    """
    first_scores = [palm.score for palm in palms if may_share_palm(palm, palms[0])]
    second_scores = [palm.score for palm in palms if not may_share_palm(palm, palms[0])]
    score = float(fuse_frame_scores(np.array(first_scores)))
    if second_scores:
        score += SECOND_PALM_WEIGHT * float(fuse_frame_scores(np.array(second_scores)))
    return score
