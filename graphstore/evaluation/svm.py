"""The vein graph paper's tables 3 and 4: RBF SVMs on S_e and one other measure, in folds of subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..matching.measures import MEASURE_NAMES
from .context import EvaluationContext
from .schema import FoldMean, Skipped, SvmResult, SvmStudy

MAX_FOLD_COUNT = 10
C_VALUES = (1.0, 10.0, 100.0)
GAMMA_VALUES = (0.1, 1.0, 0.01)
# Training time is quadratic in the number of pairs, and two features need no more.
MAX_TRAINING_PAIR_COUNT = 3000
S_E_COLUMN = MEASURE_NAMES.index("s_e")


@dataclass(frozen=True, eq=False)
class MeasuredPairs:
    """Pairs of images with their ten measures."""

    measures: Floats  # (n, 10)
    is_genuine: Mask  # (n,)
    subjects: Ints  # (n, 2): the subject indices of the probe and the reference

    def __len__(self) -> int:
        return len(self.is_genuine)

    def __getitem__(self, selection: Mask | Ints | slice) -> MeasuredPairs:
        return MeasuredPairs(self.measures[selection], self.is_genuine[selection], self.subjects[selection])

    @property
    def has_both_classes(self) -> bool:
        """Whether there are both genuine and impostor pairs."""
        return bool(self.is_genuine.any() and not self.is_genuine.all())


class _Split(NamedTuple):
    training_set: MeasuredPairs
    test_set: MeasuredPairs


class _Hyperparameters(NamedTuple):
    c: float
    gamma: float


def assign_folds(shuffled_subjects: Ints, subject_count: int) -> Ints:
    """Return the fold by subject index. A subject that is not in `shuffled_subjects` has -1."""
    # A fold needs two subjects to hold an impostor pair.
    fold_count = min(MAX_FOLD_COUNT, len(shuffled_subjects) // 2)
    subject_folds = np.full(subject_count, -1)
    subject_folds[shuffled_subjects] = np.arange(len(shuffled_subjects)) % fold_count
    return subject_folds


def run_svm_study(
    context: EvaluationContext, pairs: MeasuredPairs, subject_folds: Ints, tuning_set: MeasuredPairs
) -> SvmStudy | Skipped:
    """Cross-validate one SVM per measure on `pairs`, with hyperparameters selected on `tuning_set`.

    A fold's model is trained on pairs with no subject in the fold, and tested on pairs with both in it.
    """
    rng = np.random.default_rng(context.seed)
    splits = []
    for fold in range(subject_folds.max() + 1):
        is_in_fold = subject_folds[pairs.subjects] == fold
        training_indices = rng.permutation(np.flatnonzero(~is_in_fold.any(1)))
        training_set = pairs[training_indices[:MAX_TRAINING_PAIR_COUNT]]
        test_set = pairs[is_in_fold.all(1)]
        if training_set.has_both_classes and test_set.has_both_classes:
            splits.append(_Split(training_set, test_set))
    if len(splits) < 2:
        return Skipped(skipped="it needs two folds of two subjects each")
    columns = [column for column in range(len(MEASURE_NAMES)) if column != S_E_COLUMN]
    results = context.map_jobs("Classifying", partial(_cross_validate, splits, tuning_set), columns)
    return SvmStudy(folds=len(splits), pairings=list(results))


def _cross_validate(splits: Sequence[_Split], tuning_set: MeasuredPairs, column: int) -> SvmResult:
    hyperparameters = _select_hyperparameters(tuning_set, column)
    fold_rates = [_compute_fold_rates(split, column, hyperparameters) for split in splits]
    means = np.mean(fold_rates, 0)
    standard_errors = np.std(fold_rates, 0, ddof=1) / np.sqrt(len(splits))
    fmr, fnmr, total, fnmr_of_s_e = (
        FoldMean(mean=mean, standard_error=standard_error)
        for mean, standard_error in zip(means.tolist(), standard_errors.tolist(), strict=True)
    )
    return SvmResult(
        measure=MEASURE_NAMES[column],
        c=hyperparameters.c,
        gamma=hyperparameters.gamma,
        fmr=fmr,
        fnmr=fnmr,
        total=total,
        fnmr_of_s_e=fnmr_of_s_e,
        pairs=sum(len(split.test_set) for split in splits),
    )


def _select_hyperparameters(tuning_set: MeasuredPairs, column: int) -> _Hyperparameters:
    """Return the grid point with the fewest errors in two-fold cross-validation on `tuning_set`."""
    even_pairs, odd_pairs = tuning_set[0::2], tuning_set[1::2]
    splits = [_Split(even_pairs, odd_pairs), _Split(odd_pairs, even_pairs)]
    splits = [split for split in splits if split.training_set.has_both_classes]

    def count_errors(hyperparameters: _Hyperparameters) -> int:
        return sum(int(_find_errors(split, column, hyperparameters).sum()) for split in splits)

    grid = [_Hyperparameters(c, gamma) for c, gamma in product(C_VALUES, GAMMA_VALUES)]
    return min(grid, key=count_errors)


def _compute_fold_rates(split: _Split, column: int, hyperparameters: _Hyperparameters) -> list[float]:
    """Return the SVM's FMR, FNMR and total error rate, and the FNMR of S_e alone at the same FMR."""
    is_genuine = split.test_set.is_genuine
    is_error = _find_errors(split, column, hyperparameters)
    is_false_match = is_error[~is_genuine]
    s_e = split.test_set.measures[:, S_E_COLUMN]
    descending_impostor_s_e = np.append(np.sort(s_e[~is_genuine])[::-1], -np.inf)
    is_s_e_miss = s_e[is_genuine] <= descending_impostor_s_e[is_false_match.sum()]
    return [float(errors.mean()) for errors in (is_false_match, is_error[is_genuine], is_error, is_s_e_miss)]


def _find_errors(split: _Split, column: int, hyperparameters: _Hyperparameters) -> Mask:
    """Train an SVM on S_e and the measure `column`, and return a mask of the misclassified test pairs."""
    from sklearn.pipeline import make_pipeline  # slow to import, and unused without studies
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    feature_columns = [S_E_COLUMN, column]
    model = make_pipeline(StandardScaler(), SVC(C=hyperparameters.c, gamma=hyperparameters.gamma))
    model.fit(split.training_set.measures[:, feature_columns], split.training_set.is_genuine)
    predictions = model.predict(split.test_set.measures[:, feature_columns])
    return np.asarray(predictions != split.test_set.is_genuine)
