"""The error rates of `verify` on presentations of several images, from the score matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from .._utils.arrays import Floats, Ints
from ..matching.adaptive_scorer import create_probe_scorer
from ..matching.burst import fuse_frame_scores, group_frames
from ..matching.decision import DEFAULT_FMR, compute_threshold
from ..matching.features import PackedFeatures
from ..matching.fusion import BurstEvidence, compute_support_threshold, fuse_bursts
from ..matching.scorer import Scorer
from ..model.template import Template
from ..operations.presentations import sort_frames
from .cohorts import ImpostorScales, load_cohorts
from .context import EvaluationContext
from .cross_session import CrossSessionProtocol, ScoreMatrix
from .rates import TARGET_RATES, Bootstrap, ErrorTradeoff, Trials
from .samples import Samples
from .schema import Fusion, FusionResult, Skipped
from .search import PalmCandidate

MAX_CAPTURE_COUNT = 3
THRESHOLD = compute_threshold(DEFAULT_FMR)

type Rows = list[int]  # indices of probes


@dataclass(frozen=True, eq=False)
class FusionExperiment:
    """Verifies presentations of `probes` against claims, which are ranges of `gallery`."""

    context: EvaluationContext
    probes: Samples
    gallery: Samples
    scores: Floats  # (probes, gallery)
    scales: ImpostorScales | None

    @classmethod
    def from_matrix(
        cls, context: EvaluationContext, matrix: ScoreMatrix, protocol: CrossSessionProtocol
    ) -> FusionExperiment:
        """Return the experiment on the protocol's gallery, with the other images as its probes."""
        rows, columns = ~protocol.is_enrolled[protocol.is_probe], protocol.is_enrolled[protocol.is_reference]
        scales = matrix.scales and matrix.scales.select(rows, columns)
        scores = matrix.scores[np.ix_(rows, columns)]
        return cls(context, matrix.probes[rows], matrix.references[columns], scores, scales)

    def list_bursts(self) -> list[Rows]:
        """Return the first captures of each palm and session that has as many as is usual, up to three."""
        groups = self._group_rows(self.probes.palm_index)
        count = min(MAX_CAPTURE_COUNT, int(np.median([len(rows) for rows in groups])))
        return [rows[:count] for rows in groups if len(rows) >= count > 1]

    def list_hand_pairs(self) -> list[Rows]:
        """Return each left capture with the right one of the same sample, where both hands are enrolled."""
        is_enrolled = np.isin(self.probes.palm_index, self.gallery.palm_index[self.gallery.has_template])
        pairs: list[Rows] = []
        for rows in self._group_rows(self.probes.subject_index):
            left, right = (
                [row for row in rows if is_enrolled[row] and self.probes.hand[row] == hand]
                for hand in ("left", "right")
            )
            pairs += map(list, zip(left, right, strict=False))
        return pairs

    def collect_trials(self, presentations: Sequence[Rows], claims_subject: bool) -> tuple[Trials, Trials]:
        """Return the genuine and the impostor trials. A score reaches `THRESHOLD` if `verify` matches.

        A claim is one gallery image or, with `claims_subject`, all those of a subject.
        """
        gallery, first_rows = self.gallery, [rows[0] for rows in presentations]
        starts = np.arange(len(gallery))
        if claims_subject:
            starts = np.flatnonzero(np.diff(gallery.subject_index, prepend=-1))
        counts = np.add.reduceat(gallery.has_template, starts, dtype=int)
        scores = np.full((len(presentations), len(starts)), -np.inf, np.float32)
        for index, bursts in enumerate(self._split_bursts(presentations)):
            if bursts:
                scores[index] = self._score_claims(bursts, starts, counts)

        subjects = self.probes.subject_index[first_rows], gallery.subject_index[starts]
        is_genuine = is_same_subject = np.equal.outer(*subjects)
        if not claims_subject:
            is_genuine = np.equal.outer(self.probes.palm_index[first_rows], gallery.palm_index)
        is_impostor = ~is_same_subject & np.isfinite(scores)
        return Trials.from_matrix(scores, is_genuine, *subjects), Trials.from_matrix(
            scores, is_impostor, *subjects
        )

    def _group_rows(self, keys: Ints) -> list[Rows]:
        """Return the probes of each session and key, which are contiguous."""
        session_keys = list(zip(self.probes.session_index, keys, strict=True))
        return [list(rows) for _, rows in groupby(range(len(keys)), session_keys.__getitem__)]

    def _split_bursts(self, presentations: Sequence[Rows]) -> list[list[Rows]]:
        """Group each presentation's usable frames as a store does, without their labels."""
        templates = self.probes.index_templates()
        usable_rows = [[row for row in rows if row in templates] for rows in presentations]
        if all(len(rows) < 2 for rows in usable_rows):
            return [[rows] if rows else [] for rows in usable_rows]
        scorer = self.context.profile.scorer
        cohorts = load_cohorts(scorer, self.probes, self.gallery)
        jobs = [{row: (templates[row], cohorts[row]) for row in rows} for rows in usable_rows]
        return list(self.context.map_jobs("Fusing", partial(_group_rows_by_match, scorer), jobs))

    def _score_claims(self, bursts: list[Rows], starts: Ints, template_counts: Ints) -> Floats:
        is_usable = np.isfinite(self.scores[bursts[0][0]])
        burst_scores = np.full((len(bursts), len(is_usable)), -np.inf)
        for index, rows in enumerate(bursts):
            burst_scores[index, is_usable] = fuse_frame_scores(self.scores[rows][:, is_usable])
        lowest_scores = np.maximum.reduceat(burst_scores, starts, axis=1).min(0)
        scores = lowest_scores - 10 * np.log10(np.maximum(template_counts, 1))
        ends = np.append(starts[1:], len(is_usable))
        # No other claim can match, so only these need a decision.
        for claim in np.flatnonzero(lowest_scores >= compute_support_threshold(DEFAULT_FMR)):
            columns = np.arange(starts[claim], ends[claim])
            margin = self._compute_margin(bursts, burst_scores, columns[is_usable[columns]])
            scores[claim] = THRESHOLD + margin
        return np.asarray(scores)

    def _compute_margin(self, bursts: list[Rows], burst_scores: Floats, columns: Ints) -> float:
        """Return the score minus the threshold of the decision on the templates `columns`."""
        evidence = []
        for rows, scores in zip(bursts, burst_scores, strict=True):
            column = int(columns[scores[columns].argmax()])
            label = self.gallery.labels[column]
            best = PalmCandidate(label.subject, label.hand, float(scores[column]), column)
            evidence.append(BurstEvidence([best], partial(self._adapt_threshold, rows[0])))
        if len(evidence) == 1:
            return best.score - evidence[0].adapt_threshold(
                compute_threshold(DEFAULT_FMR, len(columns)), best
            )
        fused = fuse_bursts(evidence, DEFAULT_FMR, len(columns), lambda _: len(columns))
        return fused.subjects[0].score - fused.threshold

    def _adapt_threshold(self, row: int, threshold: float, palm: PalmCandidate) -> float:
        return self.scales.adapt_threshold(row, palm.key, threshold) if self.scales else threshold


def measure_fusion(experiment: FusionExperiment, bootstrap: Bootstrap) -> Fusion | Skipped:
    """Return the rates of bursts and of both hands, each after those of the same images one at a time."""
    bursts, hand_pairs = experiment.list_bursts(), experiment.list_hand_pairs()
    configurations = []
    if bursts:
        configurations.append(("1 capture", list_single_images(bursts), False))
        configurations.append((f"{len(bursts[0])} captures", bursts, False))
    if hand_pairs:
        configurations.append(("1 hand", list_single_images(hand_pairs), True))
        configurations.append(("both hands", hand_pairs, True))
    rows = []
    for name, presentations, claims_subject in configurations:
        genuine, impostor = experiment.collect_trials(presentations, claims_subject)
        if len(genuine) and len(impostor):
            tradeoff = ErrorTradeoff(genuine, impostor, bootstrap, THRESHOLD)
            fmr, fnmr = tradeoff.estimate_threshold_errors()
            points = tradeoff.estimate_operating_points(TARGET_RATES)
            rows.append(
                FusionResult(name=name, images=len(presentations[0]), fnmr=fnmr, fmr=fmr, fnmr_at_fmr=points)
            )
    if not rows:
        return Skipped(skipped="it needs several probes of a palm, or probes of both hands, in one session")
    return Fusion(rows=rows)


def list_single_images(presentations: Sequence[Rows]) -> list[Rows]:
    """Return each image of `presentations` as a presentation of its own."""
    return [[row] for rows in presentations for row in rows]


def _group_rows_by_match(scorer: Scorer, frames: dict[int, tuple[Template, PackedFeatures]]) -> list[Rows]:
    row_by_template = {template: row for row, (template, _) in frames.items()}
    rows = [row_by_template[template] for template in sort_frames(list(row_by_template))]
    bursts = group_frames([create_probe_scorer(scorer, *frames[row]) for row in rows])
    return [[rows[index] for index in burst] for burst in bursts]
