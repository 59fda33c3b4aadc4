"""Identification (1:N) and verification (1:1).

The caches only select which subgraphs to fetch. Labels, scores and measures come from what Neo4j returns.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..errors import InputError
from ..index.filter_cache import FilterCache
from ..index.gallery_scorer import GalleryScorer
from ..index.synchronizer import IndexSynchronizer
from ..matching.adaptive_scorer import CLEAR_MATE_SCORE
from ..matching.decision import MAX_CANDIDATE_COUNT, compute_threshold, decide_verification, validate_rate
from ..matching.fusion import BurstEvidence, FusedDecision, fuse_bursts
from ..matching.identification import identify_probe
from ..model.attributes import Where, normalize_where
from ..model.template import StoredTemplate, Template
from ..model.template_filter import TemplateFilter
from ..model.types import Decision, Hand, ImageKind
from ..profiles import Profile
from ..settings import StoreSettings
from ..storage.audit_log import AuditLog
from ..storage.connection import Database
from ..storage.repository import templates
from .answers import Answer, Candidate
from .claims import resolve_claim
from .deferred_graphs import DeferredGraphRegistry
from .kind_mismatch import describe_kind_mismatch
from .presentations import Burst, Presentation, Probes, extract_presentation, group_bursts, list_images
from .search_space import StoreSearchSpace, adapt_threshold, create_candidate

# Each `Answer.code`, with its reason.
REASONS = {
    "close_runner_up": "two palms reach the threshold, and neither leads by the required margin",
    "below_threshold": "no palm reaches the threshold",
    "empty_store": "the store is empty",
    "empty_filter": "no subject matches `where`",
    "different_people": "the images show several palms, and not all of them match the same subject",
}
CODES_BY_DECISION = {"ambiguous": "close_runner_up", "no_match": "below_threshold"}
FAILED_VERIFICATION_REASON = "no template of this subject reaches the threshold"
# Each burst lists at least this many palms, among which the other bursts' subject is sought.
MIN_FUSED_CANDIDATE_COUNT = 5


@dataclass
class Searcher:
    """Decides on probes against one store, and logs each decision."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    audit_log: AuditLog
    settings: StoreSettings

    def __post_init__(self) -> None:
        self.deferred_graphs = DeferredGraphRegistry(self.database)
        self._filters = FilterCache(self.database)

    def identify(
        self,
        image: Probes,
        top: int,
        fpir: float,
        exhaustive: bool,
        kind: ImageKind | None,
        where: Where | None,
        prefetch: bool,
    ) -> Answer:
        """See `Store.identify`."""
        validate_rate("fpir", fpir)
        if not 1 <= top <= MAX_CANDIDATE_COUNT:
            raise InputError(f"`top` must be from 1 to {MAX_CANDIDATE_COUNT}, not {top}.", parameters=["top"])
        conditions = normalize_where(where)
        presentation = extract_presentation(list_images(image), self.profile, kind)
        if presentation.frames:
            answer = self._identify_frames(presentation.frames, top, fpir, exhaustive, conditions, prefetch)
        else:
            answer = _create_rejection(presentation)
        answer = replace(answer, assessments=presentation.assessments)
        self._log_decision("identify", answer, [answer.match.subject] if answer.match else [])
        return answer

    def verify(
        self,
        image: Probes,
        claimed: TemplateFilter,
        fmr: float,
        kind: ImageKind | None,
        conceal_enrolment: bool,
        where: Where | None = None,
    ) -> Answer:
        """See `Store.verify`."""
        validate_rate("fmr", fmr)
        images = list_images(image)
        claim = resolve_claim(self.database, claimed, conceal_enrolment, normalize_where(where))
        presentation = extract_presentation(images, self.profile, kind)
        if presentation.frames:
            references = templates.fetch_templates(self.database, claim.seqs)
            # A concurrent relabelling may have moved a template to another subject.
            references = [
                stored for stored in references if claim.template_filter.matches_label(stored.label)
            ]
            answer = self._verify_frames(presentation.frames, references, fmr, claim.is_decoy)
        else:
            answer = _create_rejection(presentation)
        answer = replace(answer, assessments=presentation.assessments)
        # An unknown id may be that of an erased person, so it is not logged.
        self._log_decision("verify", answer, [] if claim.is_decoy else [str(claim.template_filter.subject)])
        return answer

    def _identify_frames(
        self,
        frames: list[Template],
        top: int,
        fpir: float,
        exhaustive: bool,
        where: dict[str, str],
        prefetch: bool,
    ) -> Answer:
        gallery = self.synchronizer.get_gallery_scorer()
        space = StoreSearchSpace(
            self.database,
            self.profile,
            self.synchronizer,
            gallery,
            frames[0],
            self.settings,
            where,
            self._filters.get_filter(where, gallery.snapshot) if where else None,
            None if prefetch else self.deferred_graphs,
        )
        spaces = space.split_bursts(frames)
        shortlist_size = self.settings.shortlist_size
        if len(spaces) == 1:
            result = identify_probe(spaces[0], top, fpir, exhaustive, shortlist_size)
            answer = _create_answer(gallery, result.decision, result.threshold, result.candidates)
        else:
            palm_count = max(top, MIN_FUSED_CANDIDATE_COUNT)

            def search_burst(space: StoreSearchSpace) -> BurstEvidence[Candidate]:
                result = identify_probe(space, palm_count, fpir, exhaustive, shortlist_size)
                return BurstEvidence(result.candidates, space.adapt_threshold)

            bursts = list(map(search_burst, spaces))
            fused = fuse_bursts(bursts, fpir, space.template_count, space.count_templates)
            answer = _create_fused_answer(gallery, fused, top)
        if not answer.candidates:
            code = "empty_filter" if where else "empty_store"
            answer = replace(answer, code=code, reason=REASONS[code])
        return _explain_no_match(answer, frames[0], gallery)

    def _verify_frames(
        self, frames: list[Template], references: list[StoredTemplate], fmr: float, is_decoy: bool
    ) -> Answer:
        gallery = self.synchronizer.get_gallery_scorer()
        scorer = gallery.snapshot.scorer
        if not any(self.profile.is_compatible(stored.template) for stored in references):
            for stored in references:
                self.profile.require_compatible(stored.template, stored.id)
        references = [stored for stored in references if self.profile.is_compatible(stored.template)]
        features = scorer.pack_references(stored.template.graph for stored in references)
        seqs = [stored.seq for stored in reversed(references)]
        seqs_by_id = {stored.id: stored.seq for stored in references}
        threshold = compute_threshold(fmr, len(references))

        def score_burst(burst: Burst) -> BurstEvidence[Candidate]:
            scores = burst.scorer.score_claim(features, max(threshold, CLEAR_MATE_SCORE))
            best_by_hand: dict[Hand, Candidate] = {}
            for index in np.argsort(-scores, kind="stable"):
                stored, score = references[index], float(scores[index])
                candidate = create_candidate(burst.probe, stored, score, scorer, is_wide=True)
                best_by_hand.setdefault(candidate.hand, candidate)
            return BurstEvidence(list(best_by_hand.values()), partial(adapt_to_burst, burst))

        def adapt_to_burst(burst: Burst, threshold: float, best: Candidate) -> float:
            best_seqs = [seqs_by_id[best.template], *seqs]
            return adapt_threshold(gallery, burst.scorer.frames[0], best, best_seqs, threshold)

        bursts = list(map(score_burst, group_bursts(frames, scorer, gallery.load_cohort(seqs))))
        if len(bursts) == 1:
            candidates = list(bursts[0].candidates)
            if candidates:
                threshold = bursts[0].adapt_threshold(threshold, candidates[0])
            answer = _create_answer(
                gallery, decide_verification(candidates, threshold), threshold, candidates
            )
        else:
            fused = fuse_bursts(bursts, fmr, len(references), lambda _: len(references))
            answer = _create_fused_answer(gallery, fused, top=1)
        if is_decoy:
            answer = _create_answer(gallery, "no_match", answer.threshold, [])
        if answer.code == "below_threshold":
            answer = replace(answer, reason=FAILED_VERIFICATION_REASON)
        return _explain_no_match(answer, frames[0], gallery)

    def _log_decision(self, action: str, answer: Answer, subjects: list[str]) -> None:
        self.audit_log.append(
            action,
            subjects,
            [answer.match.template] if answer.match else [],
            decision=answer.decision,
            score=answer.candidates[0].score if answer.candidates else None,
            threshold=answer.threshold,
        )


def _create_rejection(presentation: Presentation) -> Answer:
    first = presentation.assessments[0]
    return Answer("rejected", first.reason, code=first.code)


def _create_answer(
    gallery: GalleryScorer, decision: Decision, threshold: float | None, candidates: list[Candidate]
) -> Answer:
    code = CODES_BY_DECISION.get(decision)
    is_extrapolated = gallery.snapshot.scorer.calibration.is_extrapolated(threshold or 0)
    return Answer(decision, code and REASONS[code], threshold, is_extrapolated, candidates, code)


def _create_fused_answer(gallery: GalleryScorer, fused: FusedDecision[Candidate], top: int) -> Answer:
    candidates = [replace(subject.palm, score=subject.score) for subject in fused.subjects[:top]]
    answer = _create_answer(gallery, fused.decision, fused.threshold, candidates)
    if fused.is_inconsistent:
        return replace(answer, code="different_people", reason=REASONS["different_people"])
    return answer


def _explain_no_match(answer: Answer, probe: Template, gallery: GalleryScorer) -> Answer:
    """The kinds are the whole store's, so that the reason reveals nothing about a claimed subject."""
    if answer.decision == "no_match" and (mismatch := describe_kind_mismatch(probe, gallery.snapshot.kinds)):
        return replace(answer, reason=f"{answer.reason}; {mismatch}")
    return answer
