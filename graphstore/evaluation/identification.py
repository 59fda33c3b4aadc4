"""Closed-set and open-set identification rates of a score matrix."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Mask
from ..extraction.descriptors import Descriptor
from ..index.basis import load_default_basis
from ..matching.decision import DEFAULT_FPIR, compute_threshold
from ..matching.identification import SHORTLIST_SIZE
from .cohorts import ImpostorScales
from .cross_session import CrossSessionProtocol, ScoreMatrix
from .rates import TARGET_RATES, Bootstrap, ErrorTradeoff, Trials
from .samples import Samples, find_genuine_pairs
from .schema import ClosedSet, IdentificationDefault, OpenSet, RankRate, Ranks, ShortlistRecall, Skipped
from .search import SearchResults, search_gallery
from .shortlist import GalleryVectors

CMC_RANKS = (1, 2, 3, 5, 10, 20)
RECALL_SHORTLIST_SIZES = (1, 10, 50, SHORTLIST_SIZE)


@dataclass(frozen=True, eq=False)
class _SearchSet:
    """Probes, a gallery and their (probes, gallery) matrices."""

    probes: Samples
    gallery: Samples
    vectors: GalleryVectors
    scores: Floats
    similarities: Floats
    scales: ImpostorScales | None

    def run_searches(self) -> SearchResults:
        return search_gallery(
            self.probes, self.gallery, self.vectors, self.scores, self.similarities, self.scales
        )

    def rank_mated_palms(self, scores: Floats) -> Floats:
        """Return the rank of each probe's palm when the palms are ranked by their best value in `scores`."""
        # The gallery's images of one palm are contiguous.
        palm_starts = np.flatnonzero(np.diff(self.gallery.palm_index, prepend=-1))
        palm_scores = np.maximum.reduceat(scores, palm_starts, axis=1)
        is_mate = np.equal.outer(self.probes.palm_index, self.gallery.palm_index[palm_starts])
        return _rank_mates(palm_scores, is_mate)


def measure_identification(
    matrix: ScoreMatrix, protocol: CrossSessionProtocol, descriptor: Descriptor, bootstrap: Bootstrap
) -> tuple[ClosedSet | Skipped, OpenSet | Skipped]:
    """Return the closed-set rates on the protocol's gallery, and the open-set rates on half of its subjects.

    The shortlist uses the default basis of `descriptor`, as a new store does.
    """
    row_mask = ~protocol.is_enrolled[protocol.is_probe]
    column_mask = protocol.is_enrolled[protocol.is_reference]
    probes = matrix.probes[row_mask]
    gallery = matrix.references[column_mask]
    scores = matrix.scores[np.ix_(row_mask, column_mask)]
    scales = matrix.scales and matrix.scales.select(row_mask, column_mask)
    vectors = GalleryVectors.from_samples(gallery, descriptor, load_default_basis(descriptor))
    similarities = vectors.compute_similarities(probes)

    is_mated = np.isin(probes.palm_index, gallery.palm_index)
    closed_search_set = _SearchSet(
        probes[is_mated],
        gallery,
        vectors,
        scores[is_mated],
        similarities[is_mated],
        scales and scales.select(is_mated, slice(None)),
    )
    closed_set = _measure_closed_set(closed_search_set, bootstrap)

    subjects = np.unique(gallery.subject_index)
    is_enrolled = np.isin(gallery.subject_index, subjects[: (len(subjects) + 1) // 2])
    open_search_set = _SearchSet(
        probes,
        gallery[is_enrolled],
        vectors.select(is_enrolled),
        scores[:, is_enrolled],
        similarities[:, is_enrolled],
        scales and scales.select(slice(None), is_enrolled),
    )
    return closed_set, _measure_open_set(open_search_set, bootstrap)


def _measure_closed_set(search_set: _SearchSet, bootstrap: Bootstrap) -> ClosedSet | Skipped:
    probes, gallery = search_set.probes, search_set.gallery
    if not len(probes):
        return Skipped(skipped="no palm of the first session has a later image")
    reported_ranks = [rank for rank in CMC_RANKS if rank < gallery.palm_count or rank == 1]

    def estimate_cmc(scores: Floats) -> list[RankRate]:
        mate_ranks = search_set.rank_mated_palms(scores)
        return [
            RankRate(rank=rank, found=bootstrap.estimate_rate(mate_ranks <= rank, probes.subject_index))
            for rank in reported_ranks
        ]

    template_ranks = _rank_mates(search_set.similarities, find_genuine_pairs(probes, gallery))
    recalls = [
        ShortlistRecall(
            size=size, found=bootstrap.estimate_rate(template_ranks <= size, probes.subject_index)
        )
        for size in RECALL_SHORTLIST_SIZES
    ]
    return ClosedSet(
        probes=len(probes),
        palms=gallery.palm_count,
        templates=len(gallery),
        ranks=Ranks(
            vector=estimate_cmc(search_set.similarities),
            bgm=estimate_cmc(search_set.scores),
            system=estimate_cmc(search_set.run_searches().scores),
        ),
        shortlist_size=SHORTLIST_SIZE,
        shortlist_recall=recalls,
    )


def _measure_open_set(search_set: _SearchSet, bootstrap: Bootstrap) -> OpenSet | Skipped:
    probes, gallery = search_set.probes, search_set.gallery
    is_mated = np.isin(probes.palm_index, gallery.palm_index)
    is_non_mated = ~np.isin(probes.subject_index, gallery.subject_index) & probes.has_template
    if not (is_mated.any() and is_non_mated.any()):
        return Skipped(skipped="it needs probes both of the first half of the subjects and of the rest")
    mated_subjects = probes.subject_index[is_mated]
    non_mated_subjects = probes.subject_index[is_non_mated]

    results = search_set.run_searches()
    best_scores = results.scores.max(1)
    is_mate_first = search_set.rank_mated_palms(results.scores) == 1
    mate_scores = np.where(is_mate_first, best_scores, -np.inf)
    tradeoff = ErrorTradeoff(
        Trials(mate_scores[is_mated], mated_subjects, mated_subjects),
        Trials(best_scores[is_non_mated], non_mated_subjects, non_mated_subjects),
        bootstrap,
    )

    # The default rates count the search's decisions. `ambiguous` is an error for both kinds of probe.
    is_false_positive = results.has_decision("match", "ambiguous")[is_non_mated]
    is_false_negative = ~(results.has_decision("match") & is_mate_first)[is_mated]
    return OpenSet(
        mated_probes=len(mated_subjects),
        stranger_probes=len(non_mated_subjects),
        fnir_at_fpir=tradeoff.estimate_operating_points(TARGET_RATES),
        default=IdentificationDefault(
            rate=DEFAULT_FPIR,
            threshold=compute_threshold(DEFAULT_FPIR, int(gallery.has_template.sum())),
            fpir=bootstrap.estimate_rate(is_false_positive, non_mated_subjects),
            fnir=bootstrap.estimate_rate(is_false_negative, mated_subjects),
        ),
        curve=tradeoff.get_curve(),
    )


def _rank_mates(scores: Floats, is_mate: Mask) -> Floats:
    """Return the 1-based rank of each row's best mate: last among ties, and inf if it has no score."""
    mate_scores = np.where(is_mate, scores, -np.inf).max(1)
    return np.where(np.isfinite(mate_scores), (scores >= mate_scores[:, None]).sum(1), np.inf)
