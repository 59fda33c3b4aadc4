"""A store's gallery as one probe sees it."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.executors import open_workers
from ..index.gallery_scorer import GalleryScorer
from ..index.id_filter import IdFilter
from ..index.synchronizer import IndexSynchronizer
from ..matching.adaptive_scorer import AdaptiveScorer, create_probe_scorer
from ..matching.burst import BurstScorer
from ..matching.cohort import hash_subject, scale_threshold
from ..matching.features import PackedFeatures
from ..matching.mcs import Mcs
from ..matching.scorer import Scorer
from ..model.graph import VeinGraph
from ..model.template import StoredTemplate, Template
from ..profiles import Profile
from ..settings import StoreSettings
from ..storage.connection import Database
from ..storage.repository import templates
from .answers import Candidate
from .deferred_graphs import DeferredGraphRegistry
from .presentations import group_bursts


@dataclass
class StoreSearchSpace:
    """The `SearchSpace` of one probe in a store. Its keys are seqs."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    gallery: GalleryScorer
    probe: Template
    settings: StoreSettings
    where: Mapping[str, str]
    id_filter: IdFilter | None  # the templates that `where` selects; None if it is empty
    # Takes the graphs that the decision does not need. With None, every candidate's is fetched at once.
    deferred_graphs: DeferredGraphRegistry | None
    burst_scorer: BurstScorer | None = None  # of the frames that are fused with `probe`; None for it alone
    _candidate_seqs: dict[str, int] = field(default_factory=dict)  # by template id
    _nearest_seqs: dict[tuple[int, bool], Ints] = field(default_factory=dict)  # by `find_nearest` arguments
    _wide_seqs: set[int] = field(default_factory=set)  # those that had the wide search

    @property
    def template_count(self) -> int:
        """The number of templates that are searched."""
        return len(self.id_filter.ids) if self.id_filter else self.gallery.snapshot.template_count

    def split_bursts(self, frames: Sequence[Template]) -> list[StoreSearchSpace]:
        """Return the space of each burst of `frames`, the first of which is `probe`."""
        if len(frames) == 1:
            return [self]
        return [
            replace(
                self,
                probe=burst.probe,
                burst_scorer=burst.scorer,
                _candidate_seqs={},
                _nearest_seqs=self._nearest_seqs if burst.probe is self.probe else {},
                _wide_seqs=set(),
            )
            for burst in group_bursts(frames, self.gallery.snapshot.scorer, self._load_cohort())
        ]

    def count_templates(self, subject: str) -> int:
        """Return the number of templates of `subject`, or more if another id has the same hash."""
        subject_hashes = self.gallery.snapshot.state.rows["cohort_key"]["subject"]
        return int(np.count_nonzero(subject_hashes == hash_subject(subject)))

    def list_keys(self) -> Ints:
        """See `SearchSpace`."""
        return self.id_filter.ids if self.id_filter else self.gallery.snapshot.state.searchable_seqs

    def find_nearest(self, count: int, wide: bool) -> Ints:
        """See `SearchSpace`."""
        if (count, wide) not in self._nearest_seqs:
            self._nearest_seqs[count, wide] = self.gallery.snapshot.find_nearest(
                self.probe, count, wide, self.id_filter
            )
        return self._nearest_seqs[count, wide]

    def score_templates(self, keys: Ints) -> Floats:
        """See `SearchSpace`."""
        probe_scorer = self._probe_scorer

        def score_chunk(seqs: Ints) -> Floats:
            return probe_scorer.score_references(self.gallery.load_features(seqs))

        if len(keys) <= self.settings.scan_chunk_size:
            return score_chunk(keys)
        with open_workers() as workers:
            chunks_per_worker = math.ceil(len(keys) / (self.settings.scan_chunk_size * workers.count))
            chunks = np.array_split(keys, workers.count * chunks_per_worker)
            return np.concatenate(list(workers.map(score_chunk, chunks)))

    def score_widely(self, keys: Ints) -> Floats:
        """See `SearchSpace`."""
        self._wide_seqs.update(keys.tolist())
        return self._probe_scorer.score_widely(self.gallery.load_features(keys))

    def resolve_palms(self, keys: Ints, scores: Floats, palm_count: int, threshold: float) -> list[Candidate]:
        """See `SearchSpace`. The best template, and any that reaches `threshold`, is read from Neo4j."""
        snapshot = self.gallery.snapshot
        rows = snapshot.state.find_rows(keys)
        cached_scores = dict(zip(rows[["seq", "crc"]].tolist(), scores.tolist(), strict=True))
        subgraph_count = max(int((scores >= threshold).sum()), 1) if self.deferred_graphs else len(keys)
        # Each seq costs Neo4j several page reads. Cached labels may be outdated, so they only set a limit.
        palm_starts = np.sort(np.unique(rows["cohort_key"][["subject", "hand"]], return_index=True)[1])
        limit = palm_starts[palm_count - 1] + 1 if len(palm_starts) >= palm_count else len(keys)
        for seqs in keys[:limit], keys:
            fetched, refs = templates.fetch_best_per_palm(
                self.database, seqs.tolist(), palm_count, self.where, subgraph_count
            )
            if len(fetched) + len(refs) == palm_count or len(seqs) == len(keys):
                break
        candidates = self._defer_candidates(refs, dict(zip(keys.tolist(), scores.tolist(), strict=True)))
        for stored in fetched:
            if not self.profile.is_compatible(stored.template):  # changed in Cypher since it was indexed
                continue
            # A score from the cache stands only if the fetched subgraph has the very same features.
            score = cached_scores.get(
                (stored.seq, zlib.crc32(self.synchronizer.encode_features(stored).data))
            )
            is_wide = stored.seq in self._wide_seqs
            if score is None:
                features = snapshot.scorer.pack_references([stored.template.graph])
                score = float(self._probe_scorer.score_claim(features, math.inf if is_wide else 0)[0])
            self._candidate_seqs[stored.id] = stored.seq
            candidates.append(create_candidate(self.probe, stored, score, snapshot.scorer, is_wide))
        return sorted(candidates, key=lambda candidate: -candidate.score)

    def adapt_threshold(self, threshold: float, candidate: Candidate) -> float:
        """See `SearchSpace`."""
        seqs = [self._candidate_seqs[candidate.template]]
        return adapt_threshold(self.gallery, self._probe_scorer.frames[0], candidate, seqs, threshold)

    def _defer_candidates(
        self, refs: list[templates.TemplateRef], scores: dict[int, float]
    ) -> list[Candidate]:
        if not (refs and self.deferred_graphs):
            return []
        graphs = self.deferred_graphs.defer_graphs([ref.seq for ref in refs])
        scorer, candidates = self.gallery.snapshot.scorer, []
        for ref in refs:
            self._candidate_seqs[ref.id] = ref.seq
            get_graph = partial(graphs.get_graph, ref.seq)
            compute_mcs = partial(_compute_mcs, scorer, self.probe, get_graph, ref.seq in self._wide_seqs)
            candidates.append(Candidate(ref.subject, ref.hand, ref.id, scores[ref.seq], compute_mcs))
        return candidates

    @cached_property
    def _probe_scorer(self) -> BurstScorer:
        scorer = self.gallery.snapshot.scorer
        return self.burst_scorer or BurstScorer(
            [create_probe_scorer(scorer, self.probe, self._load_cohort())]
        )

    def _load_cohort(self) -> PackedFeatures:
        """The nearest template is probably from the probe's sensor, so its cohort shows the pattern."""
        nearest_seqs = self.find_nearest(self.settings.shortlist_size, wide=False)
        return self.gallery.load_cohort(nearest_seqs[:1].tolist())


def adapt_threshold(
    gallery: GalleryScorer, probe_scorer: AdaptiveScorer, best: Candidate, seqs: list[int], threshold: float
) -> float:
    """Adapt `threshold` to the candidate `best`. `seqs` has its seq first, then any others of its subject."""
    scale = gallery.estimate_pair_scale(probe_scorer, seqs, best.score, threshold)
    return scale_threshold(threshold, scale, probe_scorer.scorer.calibration)


def create_candidate(
    probe: Template, stored: StoredTemplate, score: float, scorer: Scorer, is_wide: bool
) -> Candidate:
    """Return the candidate that `stored` represents. `is_wide` tells whether it had the wide search."""
    compute_mcs = partial(_compute_mcs, scorer, probe, stored.template.graph, is_wide)
    return Candidate(stored.label.subject, stored.label.hand, stored.id, score, compute_mcs)


def _compute_mcs(
    scorer: Scorer, probe: Template, reference: VeinGraph | Callable[[], VeinGraph], is_wide: bool
) -> Mcs:
    graph = reference() if callable(reference) else reference
    if is_wide or probe.alternatives:
        return create_probe_scorer(scorer, probe).compute_mcs(graph)
    return scorer.compute_mcs(probe.graph, graph)
