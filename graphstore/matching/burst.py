"""Bursts: the frames of a presentation that show one palm, and their fused scores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np

from .._utils.arrays import Floats
from .adaptive_scorer import CLEAR_MATE_SCORE, AdaptiveScorer
from .features import PackedFeatures

# Two frames show one palm from this score, which is an FMR of 0.001% on the worst known sensor.
LINK_SCORE = 70.0
# If the first frame has a clear mate, the others are scored only against references that reach this.
MIN_RESCORED_SCORE = 30.0


def map_frames[Frame, Result](function: Callable[[Frame], Result], frames: Sequence[Frame]) -> list[Result]:
    """Apply `function` to each frame in a thread of its own, so that an odd count leaves no core idle."""
    if len(frames) < 2:
        return list(map(function, frames))
    with ThreadPoolExecutor(len(frames)) as executor:
        return list(executor.map(function, frames))


def fuse_frame_scores(scores: Floats) -> Floats:
    """Return the (n,) scores of a burst, given its frames' (frames, n) `scores`.

    The fused FMR is the power mean, with exponent -1/2, of the frames' FMRs. Copies of a frame thus keep
    its score, and the less the frames' impostor scores correlate, the fewer impostors reach a threshold.
    A frame that matches nothing costs little: 3.5 points, if it is one of three.
    """
    best_scores = scores.max(0)
    return np.asarray(best_scores + 20 * np.log10(np.mean(10 ** ((scores - best_scores) / 20), axis=0)))


def group_frames(frames: Sequence[AdaptiveScorer]) -> list[list[int]]:
    """Return the indices of each burst, ascending: the frames that a chain of matches connects."""

    @cache
    def encode_frame(index: int) -> PackedFeatures:
        return frames[index].scorer.pack_references([frames[index].probe])

    @cache
    def are_linked(index: int, member: int) -> bool:
        return bool(frames[index].score_references(encode_frame(member))[0] >= LINK_SCORE)

    # Most frames are linked to the first, and then need no other comparison.
    map_frames(lambda index: are_linked(index, 0), range(1, len(frames)))
    bursts: list[list[int]] = []
    for index in range(len(frames)):
        linked_bursts = [burst for burst in bursts if any(are_linked(index, member) for member in burst)]
        bursts = [burst for burst in bursts if burst not in linked_bursts]
        bursts.append([*sorted(member for burst in linked_bursts for member in burst), index])
    return sorted(bursts)


@dataclass(frozen=True)
class BurstScorer:
    """Scores a burst as `AdaptiveScorer` scores one frame. The first frame selects the others' work.

    A score that is not computed counts as 0, so sharing the work never raises a fused score.
    """

    frames: Sequence[AdaptiveScorer]

    def score_references(self, references: PackedFeatures) -> Floats:
        """Return the fused score of the first search against each reference."""
        if len(self.frames) == 1:
            return self.frames[0].score_references(references)
        return fuse_frame_scores(self._score_frames(references))

    def score_widely(self, references: PackedFeatures) -> Floats:
        """Return the fused score with the wide search. The other frames get it on the best reference only."""
        first_frame, *other_frames = self.frames
        wide_scores = first_frame.score_widely(references)
        if not other_frames or not len(wide_scores):
            return wide_scores
        scores = self._score_frames(references)
        scores[0] = np.maximum(scores[0], wide_scores)
        best = int(scores.max(0).argmax())
        best_reference = references.select(slice(best, best + 1))
        other_scores = map_frames(lambda frame: frame.score_widely(best_reference)[0], other_frames)
        scores[1:, best] = np.maximum(scores[1:, best], other_scores)
        return fuse_frame_scores(scores)

    def score_claim(self, references: PackedFeatures, min_score: float) -> Floats:
        """Return the fused scores, with the wide search unless one reaches `min_score`."""
        scores = self.score_references(references)
        return scores if (scores >= min_score).any() else np.maximum(scores, self.score_widely(references))

    def _score_frames(self, references: PackedFeatures) -> Floats:
        scores = np.zeros((len(self.frames), len(references.spans)))
        scores[0] = self.frames[0].score_references(references)
        has_clear_mate = (scores[0] >= CLEAR_MATE_SCORE).any()
        columns = np.flatnonzero(scores[0] >= (MIN_RESCORED_SCORE if has_clear_mate else -np.inf))
        selected = references.select(columns)
        scores[1:, columns] = map_frames(lambda frame: frame.score_references(selected), self.frames[1:])
        return scores
