"""The scores behind the label checks, against stored templates and those that await enrolment."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from ..index.gallery_scorer import GalleryScorer
from ..matching.adaptive_scorer import CLEAR_MATE_SCORE
from ..matching.cohort import scale_threshold
from ..matching.decision import LabelCheckParameters, compute_threshold
from ..matching.paths import PathProbe, prepare_probe
from ..model.label import may_be_same_hand
from ..model.template import Template, TemplateMetadata
from ..model.types import Hand
from .duplicate_search import DuplicateQuery, DuplicateSearch, Suspects, create_duplicate_search
from .template_spool import TemplateSpool

Scores = dict[int, float]  # by seq


@dataclass(frozen=True)
class LabelChecker:
    """Scores templates against stored and pending ones. See `create_label_checker`."""

    search: DuplicateSearch
    parameters: LabelCheckParameters

    @property
    def gallery(self) -> GalleryScorer:
        """The stored and the pending templates."""
        return self.search.gallery

    def export(self) -> LabelChecker:
        """Return a picklable copy, for Dask workers."""
        return replace(self, search=self.search.export())

    def render_probe(self, seq: int) -> PathProbe:
        """Return a searchable or pending template as a probe, from its cached features."""
        [features] = self.gallery.load_features(np.array([seq])).unpack()
        return PathProbe.from_features(features)

    def find_duplicates(self, template: Template, own_seqs: Collection[int]) -> Scores:
        """Return the scores that show the same palm as `template`, among templates outside `own_seqs`."""
        query = DuplicateQuery(
            prepare_probe(template.graph), template.descriptor, template.kind, own_seqs, template=template
        )
        return self.confirm_duplicates(template, self.search.find_suspects(query), own_seqs)

    def confirm_duplicates(self, template: Template, suspects: Suspects, own_seqs: Collection[int]) -> Scores:
        """Return the scores of those `suspects` that pass the adapted threshold against `template`."""
        seqs, snapshot = suspects.seqs, self.gallery.snapshot
        if not seqs:
            return {}
        template_count = snapshot.template_count + len(self.search.pending_vectors)
        threshold = compute_threshold(self.parameters.duplicate_rate, template_count)
        newest_own_seqs = sorted(own_seqs, reverse=True)
        scorer = self.gallery.create_probe_scorer(template, newest_own_seqs or seqs[:1])
        references = self.gallery.load_features(np.array(seqs))
        scores = scorer.score_references(references)
        if suspects.wide_seqs:
            is_wide = np.isin(seqs, suspects.wide_seqs)
            scores[is_wide] = np.maximum(scores[is_wide], scorer.score_widely(references.select(is_wide)))
        duplicates = {}
        for seq, score in zip(seqs, scores.tolist(), strict=True):
            if score >= threshold:
                scale = self.gallery.estimate_pair_scale(scorer, [seq, *newest_own_seqs], score, threshold)
                if score >= scale_threshold(threshold, scale, snapshot.scorer.calibration):
                    duplicates[seq] = score
        return duplicates

    def score_entries(
        self,
        probe: PathProbe,
        load_template: Callable[[], Template | None],
        entries: Iterable[TemplateMetadata],
    ) -> Scores:
        """Return the score of `probe` against each of the `entries` that is searchable or pending.

        `load_template` gives the probe's template, if a score is unclear. With None, the result is empty.
        """
        seqs = self.search.select_available_seqs([entry.seq for entry in entries])
        if not seqs:
            return {}
        references = self.gallery.load_features(np.array(seqs))
        calibration = self.gallery.snapshot.scorer.calibration
        scores = calibration.compute_scores(probe.compute_similarities(references))
        # Most claims are clear without a cohort, which would take longer than the scores.
        if scores.max() < CLEAR_MATE_SCORE:
            if (template := load_template()) is None:
                return {}
            scores = self.gallery.create_probe_scorer(template, seqs).score_claimed_mates(
                references, self.parameters.link_score
            )
        return dict(zip(seqs, scores.tolist(), strict=True))

    def select_searchable(self, entries: Sequence[TemplateMetadata]) -> list[TemplateMetadata]:
        """Return the stored `entries` that can be scored: those in the snapshot that are not damaged."""
        seqs = np.array([entry.seq for entry in entries], np.int64)
        searchable_seqs = set(self.gallery.snapshot.state.find_rows(seqs)["seq"].tolist())
        return [entry for entry in entries if entry.seq in searchable_seqs]


def create_label_checker(
    gallery: GalleryScorer,
    parameters: LabelCheckParameters,
    pending: TemplateSpool | None = None,
    searched_seqs: Iterable[int] = (),
) -> LabelChecker:
    """Return a checker that seeks duplicates in `gallery`, and among the `searched_seqs` of `pending`."""
    return LabelChecker(create_duplicate_search(gallery, pending, searched_seqs), parameters)


def group_own_seqs(subject_entries: Sequence[TemplateMetadata]) -> dict[Hand, set[int]]:
    """Return, for each hand, the seqs of one subject's templates whose label may name that palm."""
    return {
        hand: {entry.seq for entry in subject_entries if may_be_same_hand(entry.hand, hand)}
        for hand in get_args(Hand)
    }
