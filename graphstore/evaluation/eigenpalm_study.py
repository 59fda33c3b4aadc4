"""The EigenPalm paper's matchings (its table 1): sessions, side impostors, twins and unseen subjects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product
from typing import Any

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..index.basis import Basis, fit_basis
from ..model.types import Hand, MirrorAxis
from .context import EvaluationContext
from .rates import Bootstrap, ErrorTradeoff, Trials
from .samples import Samples, find_genuine_pairs, find_impostor_pairs
from .schema import EigenPalmStudy, MatchingCase, MatchingResult, Skipped, SystemErrors
from .shortlist import GalleryVectors, select_shortlist

GROUP_PROPORTIONS = (70, 90, 30)  # indexed by SubjectGroup
# The paper enrols five of a palm's ten images per session. With fewer images, the first half is enrolled.
MAX_ENROLLED_SAMPLE_COUNT = 5
TARGET_FMRS = (1e-2, 1e-3)
SYSTEM_NAMES = ("vector", "bgm", "system")


class SubjectGroup(IntEnum):
    """A subject's role in the study."""

    REGISTERED = 0
    TRAINING = 1
    UNSEEN = 2


@dataclass(frozen=True)
class Matching:
    """One row of the paper's table 1. Sessions are indexed from 0."""

    case: MatchingCase
    gallery_session: int
    query_session: int
    hand: Hand | None  # the gallery's hand, or None for both

    @property
    def is_mirrored(self) -> bool:
        """Whether the queries are mirrored images."""
        return self.case == "twin impostor"

    @property
    def is_within_session(self) -> bool:
        """Whether the queries and the gallery are from the same session."""
        return self.gallery_session == self.query_session


def _generate_matchings() -> Iterator[Matching]:
    session_pairs = ((0, 0), (1, 1), (0, 1), (1, 0))
    both_hand_cases: tuple[MatchingCase, ...] = ("genuine", "general impostor")
    one_hand_cases: tuple[MatchingCase, ...] = ("twin impostor", "side impostor", "unseen impostor")
    hands: tuple[Hand, ...] = ("left", "right")
    for case, sessions in product(both_hand_cases, session_pairs):
        yield Matching(case, *sessions, None)
    for case, sessions, hand in product(one_hand_cases, session_pairs, hands):
        yield Matching(case, *sessions, hand)


MATCHINGS = {f"M{number}": matching for number, matching in enumerate(_generate_matchings(), 1)}


@dataclass(frozen=True, eq=False)
class _QuerySet:
    """The registered subjects' gallery, and either the original or the mirrored queries."""

    gallery: Samples
    queries: Samples
    is_enrolled: Mask  # (queries,): the query is also in the gallery
    is_unseen: Mask  # (queries,)

    def find_pairs(self, matching: Matching) -> Mask:
        """Return the (queries, gallery) mask of the pairs of `matching`."""
        row_mask = self.queries.session_index == matching.query_session
        row_mask &= self.is_unseen == (matching.case == "unseen impostor")
        column_mask = self.gallery.session_index == matching.gallery_session
        if matching.hand:
            opposite_hand = "left" if matching.hand == "right" else "right"
            row_mask &= self.queries.hand == (opposite_hand if matching.is_mirrored else matching.hand)
            column_mask &= self.gallery.hand == matching.hand
        if matching.is_within_session:
            row_mask &= ~self.is_enrolled

        queries, gallery = self.queries[row_mask], self.gallery[column_mask]
        if matching.case == "genuine":
            selected_pairs = find_genuine_pairs(queries, gallery)
        else:
            selected_pairs = find_impostor_pairs(queries, gallery)
        if matching.is_mirrored:
            selected_pairs &= np.equal.outer(queries.subject_index, gallery.subject_index)
        pair_mask = np.zeros((len(self.queries), len(self.gallery)), bool)
        pair_mask[np.ix_(row_mask, column_mask)] = selected_pairs
        return pair_mask


@dataclass(frozen=True, eq=False)
class _QueryScores:
    """The (queries, gallery) scores of each system in `SYSTEM_NAMES`."""

    query_set: _QuerySet
    scores_by_system: dict[str, Floats]

    def select_trials(self, matching: Matching) -> dict[str, Trials]:
        """Return the trials of `matching` by system name."""
        pair_mask = self.query_set.find_pairs(matching)
        subjects = (self.query_set.queries.subject_index, self.query_set.gallery.subject_index)
        return {
            system: Trials.from_matrix(scores, pair_mask, *subjects)
            for system, scores in self.scores_by_system.items()
        }


def split_subjects(subject_count: int, seed: int) -> Ints:
    """Return each subject's `SubjectGroup`, drawn at random in `GROUP_PROPORTIONS`."""
    bounds = np.rint(np.cumsum(GROUP_PROPORTIONS) / sum(GROUP_PROPORTIONS) * subject_count)
    return np.searchsorted(bounds, np.random.default_rng(seed).permutation(subject_count), "right")


def run_eigenpalm_study(
    context: EvaluationContext,
    samples: Samples,
    bootstrap: Bootstrap,
    mirror_axis: MirrorAxis | None,
    matching_names: Sequence[str] = tuple(MATCHINGS),
) -> tuple[EigenPalmStudy, Basis | None]:
    """Run the matchings on the first two sessions of `samples`, which is a whole extracted collection.

    `matching_names` must include the genuine matching for the sessions of each impostor matching.

    Returns:
        The results, and the basis fitted on the training subjects, or None if they are too few.
    """
    subject_groups = split_subjects(samples.subject_count, context.seed)
    samples = samples[samples.session_index < 2]
    groups = subject_groups[samples.subject_index]
    training_samples = samples[(groups == SubjectGroup.TRAINING) & (samples.session_index == 0)]
    descriptors = [template.descriptor for template in training_samples.index_templates().values()]

    if len(descriptors) < 2 or SubjectGroup.REGISTERED not in groups:
        basis = None
        reason = "too few subjects to set some apart for training"
        results = [_create_result(name, skipped=reason) for name in matching_names]
    else:
        basis = fit_basis(context.profile.descriptor, np.array(descriptors))
        query_set = _create_query_set(samples, groups)
        matchings = [MATCHINGS[name] for name in matching_names]
        original_scores = _score_queries(
            context, query_set, basis, [matching for matching in matchings if not matching.is_mirrored]
        )
        mirrored_scores = _score_mirrored_queries(
            context,
            query_set,
            basis,
            [matching for matching in matchings if matching.is_mirrored],
            mirror_axis,
        )
        results = []
        with context.progress("Matchings") as report_progress:
            for name in matching_names:
                results.append(_measure_matching(name, samples, original_scores, mirrored_scores, bootstrap))
                report_progress(len(results), len(matching_names))

    study = EigenPalmStudy(
        registered=_list_subject_ids(samples[groups == SubjectGroup.REGISTERED]),
        training=_list_subject_ids(samples[groups == SubjectGroup.TRAINING]),
        unseen=_list_subject_ids(samples[groups == SubjectGroup.UNSEEN]),
        matchings=results,
    )
    return study, basis


def _list_subject_ids(samples: Samples) -> list[str]:
    _, first_indices = np.unique(samples.subject_index, return_index=True)
    return [samples.labels[index].subject for index in first_indices]


def _create_query_set(samples: Samples, groups: Ints) -> _QuerySet:
    enrolled_counts = np.minimum((samples.sample_count + 1) // 2, MAX_ENROLLED_SAMPLE_COUNT)
    is_enrolled = (groups == SubjectGroup.REGISTERED) & (samples.sample_index < enrolled_counts)
    is_query = groups != SubjectGroup.TRAINING
    is_unseen = groups == SubjectGroup.UNSEEN
    return _QuerySet(samples[is_enrolled], samples[is_query], is_enrolled[is_query], is_unseen[is_query])


def _score_queries(
    context: EvaluationContext, query_set: _QuerySet, basis: Basis, matchings: Sequence[Matching]
) -> _QueryScores:
    queries, gallery = query_set.queries, query_set.gallery
    pair_mask = np.zeros((len(queries), len(gallery)), bool)
    for matching in matchings:
        pair_mask |= query_set.find_pairs(matching)
    scores = context.compute_scores(queries, gallery, pair_mask)
    vectors = GalleryVectors.from_samples(gallery, context.profile.descriptor, basis)
    similarities = vectors.compute_similarities(queries)

    # Each session's gallery has its own shortlist, as a separate store would.
    is_shortlisted = np.zeros_like(pair_mask)
    for session in np.unique(gallery.session_index):
        column_mask = gallery.session_index == session
        is_shortlisted[:, column_mask] = select_shortlist(similarities[:, column_mask])
    system_scores = np.where(is_shortlisted, scores, -np.inf)
    return _QueryScores(query_set, {"vector": similarities, "bgm": scores, "system": system_scores})


def _score_mirrored_queries(
    context: EvaluationContext,
    query_set: _QuerySet,
    basis: Basis,
    matchings: Sequence[Matching],
    mirror_axis: MirrorAxis | None,
) -> _QueryScores | Skipped:
    """Mirror the registered subjects' queries and score them."""
    queries = query_set.queries[~query_set.is_unseen]
    if not {"left", "right"} <= set(queries.hand):
        return Skipped(skipped="it needs both hands of the registered subjects")
    # Extraction rotates a whole hand upright after either flip. A crop has no landmarks for that.
    has_crops = any(template.kind != "hand" for template in queries.index_templates().values())
    if has_crops and not mirror_axis:
        return Skipped(skipped="these are not whole hands, so `mirror_axis` must say how to mirror them")
    queries = context.extract_templates(queries, mirror_axis or "left-right")
    all_false = np.zeros(len(queries), bool)
    mirrored_set = _QuerySet(query_set.gallery, queries, is_enrolled=all_false, is_unseen=all_false)
    return _score_queries(context, mirrored_set, basis, matchings)


def _measure_matching(
    name: str,
    samples: Samples,
    original_scores: _QueryScores,
    mirrored_scores: _QueryScores | Skipped,
    bootstrap: Bootstrap,
) -> MatchingResult:
    """Count the pairs and, for impostors, measure errors against genuine pairs of those sessions and hand."""
    matching = MATCHINGS[name]
    if samples.session_index.max() < max(matching.gallery_session, matching.query_session):
        return _create_result(name, skipped="there is one session only")
    if matching.hand and matching.hand not in samples.hand:
        return _create_result(name, skipped=f"no image is labelled as a {matching.hand} hand")
    scores = mirrored_scores if matching.is_mirrored else original_scores
    if isinstance(scores, Skipped):
        return _create_result(name, skipped=scores.skipped)

    trials = scores.select_trials(matching)
    pair_count = len(trials["bgm"])
    if not pair_count:
        requirement = "enough subjects in each group"
        if matching.is_within_session:
            requirement = f"a second image of a palm in that session, and {requirement}"
        return _create_result(name, skipped=f"it has no pairs: it needs {requirement}")
    genuine_trials = original_scores.select_trials(replace(matching, case="genuine"))
    genuine_count = len(genuine_trials["bgm"])
    if matching.case == "genuine" or not genuine_count:
        return _create_result(name, pairs=pair_count)

    has_curve = matching.gallery_session == 0 and matching.hand is not None  # the paper's figures 3 and 4
    errors_by_system = {}
    for system in SYSTEM_NAMES:
        tradeoff = ErrorTradeoff(genuine_trials[system], trials[system], bootstrap)
        errors_by_system[system] = SystemErrors(
            eer=tradeoff.estimate_eer(),
            fnmr_at_fmr=tradeoff.estimate_operating_points(TARGET_FMRS),
            curve=tradeoff.get_curve() if has_curve else None,
        )
    return _create_result(name, pairs=pair_count, genuine_pairs=genuine_count, **errors_by_system)


def _create_result(name: str, **fields: Any) -> MatchingResult:
    matching = MATCHINGS[name]
    return MatchingResult(
        name=name,
        case=matching.case,
        gallery_session=matching.gallery_session + 1,
        query_session=matching.query_session + 1,
        hand=matching.hand or "both",
        **fields,
    )
