"""The vein graph paper's experiments (its section 5): registration, the ten measures and pairs of them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import batched

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..matching.edge_pairs import EdgePairMatcher
from ..matching.mcs import compute_mcs
from ..matching.measures import MEASURE_NAMES, compute_measures
from ..matching.scorer import Scorer
from ..model.graph import VeinGraph
from .context import EvaluationContext
from .pair_sampling import PairSampler
from .rates import Bootstrap, ErrorTradeoff, Trials, compute_eer
from .samples import Samples
from .schema import (
    AlphaResult,
    HandResult,
    MeasureEers,
    PairCounts,
    Rate,
    RegistrationResult,
    Skipped,
    Tuning,
    VeinGraphStudy,
)
from .svm import MeasuredPairs, assign_folds, run_svm_study

GraphPair = tuple[VeinGraph, VeinGraph]

# In frame units. The paper's optima, 6 and 11 pixels of a PUT image, are about 1 and 2.
EPSILONS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
ALPHAS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
REGISTRATION_MATCHERS = (
    *(EdgePairMatcher(algorithm=1, epsilon=epsilon, alpha=0.0) for epsilon in EPSILONS),
    *(EdgePairMatcher(algorithm=2, epsilon=epsilon, alpha=0.0) for epsilon in EPSILONS),
)
TUNING_SUBJECT_FRACTION = 0.2
MIN_SUBSET_SUBJECT_COUNT = 2  # for each of the tuning and test subsets
MAX_TUNING_PAIR_COUNT = 300  # for each of the genuine and impostor pairs
MAX_GENUINE_PAIR_COUNT = 3000  # per hand, both within and across sessions
MAX_IMPOSTOR_PAIR_COUNT = 6000  # per hand
JOB_PAIR_COUNT = 50

# S_i is lower for genuine pairs. Every other measure is higher.
MEASURE_SIGNS = np.array([-1 if name == "s_i" else 1 for name in MEASURE_NAMES])


class _PairKind(IntEnum):
    WITHIN_SESSION = 0
    ACROSS_SESSIONS = 1
    IMPOSTOR = 2
    FOLD_IMPOSTOR = 3


def run_vein_graph_study(
    context: EvaluationContext, samples: Samples, bootstrap: Bootstrap
) -> VeinGraphStudy | Skipped:
    """Run the parameter sweeps on a fifth of the subjects, and the tests on the others.

    `samples` is a whole extracted collection. Its rejected images are excluded.
    """
    samples = samples[samples.has_template]
    rng = np.random.default_rng(context.seed)
    sampler = PairSampler(samples, rng)
    study = _Study(context, samples, sampler, bootstrap)
    subjects = rng.permutation(np.unique(samples.subject_index))
    if len(subjects) < 2 * MIN_SUBSET_SUBJECT_COUNT:
        return Skipped(skipped="it needs four subjects: two to tune on and two to test on")
    tuning_subject_count = max(MIN_SUBSET_SUBJECT_COUNT, round(TUNING_SUBJECT_FRACTION * len(subjects)))
    test_subjects = subjects[tuning_subject_count:]
    is_tuning = ~np.isin(samples.subject_index, test_subjects)

    genuine_pairs = sampler.draw_genuine_pairs(is_tuning, MAX_TUNING_PAIR_COUNT, across_sessions=True)
    across_sessions = len(genuine_pairs) > 0
    if not across_sessions:
        genuine_pairs = sampler.draw_genuine_pairs(is_tuning, MAX_TUNING_PAIR_COUNT, across_sessions=False)
    hands, hand_indices = np.unique(samples.hand, return_inverse=True)
    impostor_pairs = sampler.draw_impostor_pairs(is_tuning, MAX_TUNING_PAIR_COUNT, groups=hand_indices)
    if not (len(genuine_pairs) and len(impostor_pairs)):
        return Skipped(skipped="the subjects drawn for tuning give no genuine or no impostor pair")

    pairs = np.concatenate([genuine_pairs, impostor_pairs])
    tuning_set = study.measure_pairs("Measuring", pairs)
    tuning = Tuning(
        subjects=tuning_subject_count,
        genuine_pairs=len(genuine_pairs),
        impostor_pairs=len(impostor_pairs),
        across_sessions=across_sessions,
        registration=study.sweep_epsilon(pairs, tuning_set.is_genuine),
        alpha=study.sweep_alpha(pairs, tuning_set.is_genuine),
    )
    subject_folds = assign_folds(test_subjects, int(samples.subject_index.max()) + 1)
    results_by_hand = {
        hand: study.evaluate_hand(hand, ~is_tuning, subject_folds, tuning_set) for hand in hands.tolist()
    }
    return VeinGraphStudy(tuning=tuning, test_subjects=len(test_subjects), hands=results_by_hand)


@dataclass(frozen=True, eq=False)
class _Study:
    """The experiments. `pairs` arguments are (n, 2) indices into `samples`."""

    context: EvaluationContext
    samples: Samples
    sampler: PairSampler
    bootstrap: Bootstrap

    def map_pairs(self, stage: str, function: Callable[[Sequence[GraphPair]], Floats], pairs: Ints) -> Floats:
        """Apply `function` to batches of graph pairs on the workers, and return one row per pair."""
        templates = self.samples.index_templates()
        graph_pairs = ((templates[probe].graph, templates[reference].graph) for probe, reference in pairs)
        jobs = list(batched(graph_pairs, JOB_PAIR_COUNT, strict=False))
        return np.concatenate(list(self.context.map_jobs(stage, function, jobs)))

    def measure_pairs(self, stage: str, pairs: Ints) -> MeasuredPairs:
        """Compute the ten measures of each pair."""
        measures = self.map_pairs(stage, partial(_compute_pair_measures, self.context.profile.scorer), pairs)
        probe_palms, reference_palms = self.samples.palm_index[pairs].T
        return MeasuredPairs(measures, probe_palms == reference_palms, self.samples.subject_index[pairs])

    def sweep_epsilon(self, pairs: Ints, is_genuine: Mask) -> list[RegistrationResult]:
        """Return the paper's table 1: the EER of S_n after registration alone."""
        outputs = self.map_pairs("Sweeping epsilon", _register_pairs, pairs)
        results = []
        for index, matcher in enumerate(REGISTRATION_MATCHERS):
            scores, seconds = outputs[:, index].T
            result = RegistrationResult(
                algorithm=matcher.algorithm,
                epsilon=matcher.epsilon,
                eer=compute_eer(scores[is_genuine], scores[~is_genuine]),
                milliseconds=round(1000 * float(np.median(seconds)), 3),
            )
            results.append(result)
        return results

    def sweep_alpha(self, pairs: Ints, is_genuine: Mask) -> list[AlphaResult]:
        """Return the EER of S_e at each alpha, after the profile's registration."""
        compute_s_e = partial(_compute_s_e_by_alpha, self.context.profile.scorer)
        outputs = self.map_pairs("Sweeping alpha", compute_s_e, pairs)
        return [
            AlphaResult(alpha=alpha, eer=compute_eer(scores[is_genuine], scores[~is_genuine]))
            for alpha, scores in zip(ALPHAS, outputs.T, strict=True)
        ]

    def evaluate_hand(
        self, hand: str, is_test: Mask, subject_folds: Ints, tuning_set: MeasuredPairs
    ) -> HandResult | Skipped:
        """Return the paper's tables 2 to 4 for the test images of one hand."""
        image_mask = is_test & (self.samples.hand == hand)
        sampler = self.sampler
        within_pairs = sampler.draw_genuine_pairs(image_mask, MAX_GENUINE_PAIR_COUNT, across_sessions=False)
        across_pairs = sampler.draw_genuine_pairs(image_mask, MAX_GENUINE_PAIR_COUNT, across_sessions=True)
        impostor_pairs = sampler.draw_impostor_pairs(image_mask, MAX_IMPOSTOR_PAIR_COUNT)
        if not len(impostor_pairs) or not (len(within_pairs) or len(across_pairs)):
            return Skipped(skipped="it needs two test subjects with this hand, and two images of one palm")
        # A fold is tested only on pairs within it, and a uniform sample holds few of those.
        image_folds = subject_folds[self.samples.subject_index]
        fold_pairs = sampler.draw_impostor_pairs(image_mask, MAX_IMPOSTOR_PAIR_COUNT // 2, groups=image_folds)

        pairs_by_kind = [within_pairs, across_pairs, impostor_pairs, fold_pairs]
        kinds = np.repeat(list(_PairKind), [len(pairs) for pairs in pairs_by_kind])
        test_set = self.measure_pairs(f"Measuring ({hand})", np.concatenate(pairs_by_kind))
        impostor_set = test_set[kinds == _PairKind.IMPOSTOR]
        svm_set = test_set[kinds != _PairKind.WITHIN_SESSION] if len(across_pairs) else test_set
        return HandResult(
            pairs=PairCounts(
                within_session=len(within_pairs),
                across_sessions=len(across_pairs),
                impostor=len(impostor_pairs),
            ),
            eer=MeasureEers(
                within_session=self.estimate_eers(test_set[kinds == _PairKind.WITHIN_SESSION], impostor_set),
                across_sessions=self.estimate_eers(
                    test_set[kinds == _PairKind.ACROSS_SESSIONS], impostor_set
                ),
            ),
            spearman=_compute_spearman_matrix(test_set.measures[kinds != _PairKind.FOLD_IMPOSTOR]),
            svm=run_svm_study(self.context, svm_set, subject_folds, tuning_set),
        )

    def estimate_eers(self, genuine_set: MeasuredPairs, impostor_set: MeasuredPairs) -> dict[str, Rate]:
        """Return the EER by measure name, or an empty mapping if `genuine_set` is empty."""
        if not len(genuine_set):
            return {}
        eers = {}
        for column, name in enumerate(MEASURE_NAMES):
            genuine, impostor = _create_trials(genuine_set, column), _create_trials(impostor_set, column)
            eers[name] = ErrorTradeoff(genuine, impostor, self.bootstrap).estimate_eer()
        return eers


def _create_trials(pairs: MeasuredPairs, column: int) -> Trials:
    return Trials(MEASURE_SIGNS[column] * pairs.measures[:, column], *pairs.subjects.T)


def _compute_spearman_matrix(measures: Floats) -> list[list[float | None]]:
    """Return the rank correlations between the columns of `measures`: None for a constant column."""
    from scipy.stats import rankdata  # slow to import, and unused without studies

    with np.errstate(invalid="ignore"):
        matrix = np.corrcoef(rankdata(measures, axis=0), rowvar=False)
    return [[None if np.isnan(value) else round(value, 3) for value in row] for row in matrix.tolist()]


def _compute_pair_measures(scorer: Scorer, pairs: Sequence[GraphPair]) -> Floats:
    """Return (pairs, measures), in the order of `MEASURE_NAMES`."""
    return np.array([list(compute_measures(scorer.compute_mcs(*pair)).values()) for pair in pairs])


def _register_pairs(pairs: Sequence[GraphPair]) -> Floats:
    """Return (pairs, matchers, 2): the fraction of vertices registered within epsilon, and CPU seconds."""
    outputs = np.empty((len(pairs), len(REGISTRATION_MATCHERS), 2))
    for row, (probe, reference) in enumerate(pairs):
        mean_vertex_count = max(1.0, (len(probe.xy) * len(reference.xy)) ** 0.5)
        for column, matcher in enumerate(REGISTRATION_MATCHERS):
            start_time = time.thread_time()
            _, inlier_count = matcher.register_and_count(probe, reference)
            outputs[row, column] = inlier_count / mean_vertex_count, time.thread_time() - start_time
    return outputs


def _compute_s_e_by_alpha(scorer: Scorer, pairs: Sequence[GraphPair]) -> Floats:
    """Return (pairs, alphas). Each pair is registered once."""
    rows = []
    for probe, reference in pairs:
        registered_xy = scorer.matcher.register(probe, reference)
        subgraphs = (compute_mcs(probe, reference, registered_xy, alpha) for alpha in ALPHAS)
        rows.append([compute_measures(mcs)["s_e"] for mcs in subgraphs])
    return np.array(rows)
