"""The enrolment label checks, applied to a whole store."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np

from .._utils.progress import Progress
from ..errors import InputError
from ..index.synchronizer import IndexSynchronizer
from ..model.template import Template, TemplateMetadata
from ..model.types import Hand
from ..profiles import Profile
from ..storage.connection import Database
from ..storage.repository import listing, templates
from ..storage.worker_database import export_database
from .batch_jobs import group_batches, map_batches
from .duplicate_search import DuplicateQuery
from .label_checks import LabelChecker, create_label_checker, group_own_seqs
from .label_vote import run_vote
from .palm_clustering import PalmCluster, PalmClusterer
from .source_review import group_by_subject

# A batch has whole subjects, and at least this many templates.
MIN_BATCH_SIZE = 128
MAX_CACHED_TEMPLATE_COUNT = 256

ConflictKind = Literal["duplicate", "contradiction"]


@dataclass(frozen=True)
class LabelConflict:
    """A `duplicate` is one palm under two labels. A `contradiction` is outside its label's majority."""

    kind: ConflictKind
    subject: str
    hand: Hand
    template: str
    other_subject: str
    other_hand: Hand
    other_template: str
    score: float

    # The keys of `graphstore dedupe`.
    KEYS = ("kind", "subject", "hand", "template", "other_subject", "other_hand", "other_template", "score")

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore dedupe` prints."""
        return {key: getattr(self, key) for key in self.KEYS}


def find_label_conflicts(
    database: Database,
    profile: Profile,
    synchronizer: IndexSynchronizer,
    progress: Progress,
    scheduler: str | None = None,
) -> list[LabelConflict]:
    """Return each pair of duplicate palms, with its best pair of templates, and then each contradiction."""
    if profile.label_checks is None:
        raise InputError(
            f"The {profile.name} profile is too inaccurate to tell wrong labels from poor images."
        )
    worker_database = database if scheduler is None else export_database(database)
    checker = create_label_checker(synchronizer.get_gallery_scorer(), profile.label_checks)
    batch_checker = _BatchChecker(worker_database, checker if scheduler is None else checker.export())
    template_counts = Counter(owner.subject for owner in listing.list_owners(database))
    batches = list(group_batches(sorted(template_counts), template_counts.__getitem__, MIN_BATCH_SIZE))
    unique_conflicts: dict[frozenset[object], LabelConflict] = {}
    done, total = 0, template_counts.total()
    results = map_batches(_BatchChecker.check_subjects, batch_checker, batches, scheduler)
    for conflicts, subjects in zip(results, batches, strict=True):
        for conflict in conflicts:
            key = _get_symmetric_key(conflict)
            if key not in unique_conflicts or conflict.score >= unique_conflicts[key].score:
                unique_conflicts[key] = conflict
        done += sum(template_counts[subject] for subject in subjects)
        progress(done, total)
    return sorted(
        unique_conflicts.values(), key=lambda conflict: (conflict.kind != "duplicate", -conflict.score)
    )


@dataclass(frozen=True)
class _BatchChecker:
    """The context of the workers. Cached features screen each template, so few subgraphs are fetched."""

    database: Database
    checker: LabelChecker

    def check_subjects(self, subjects: Sequence[str]) -> list[LabelConflict]:
        """Return the duplicates of the subjects' templates, and the templates that lose or tie a vote."""
        entries = self.checker.select_searchable(listing.find_metadata(self.database, subjects=subjects))
        descriptor_size = self.checker.gallery.snapshot.descriptor.size
        descriptors = listing.read_descriptors(
            self.database, [entry.seq for entry in entries], descriptor_size
        )
        load_template = lru_cache(MAX_CACHED_TEMPLATE_COUNT)(partial(_fetch_template, self.database))
        clusterer = PalmClusterer(self.checker, load_template)
        conflicts = []
        for group in group_by_subject(entry for entry in entries if entry.seq in descriptors).values():
            conflicts += self._check_subject(clusterer, group, descriptors)
        return conflicts

    def _check_subject(
        self, clusterer: PalmClusterer, entries: Sequence[TemplateMetadata], descriptors: Mapping[int, bytes]
    ) -> list[LabelConflict]:
        own_seqs, search = group_own_seqs(entries), self.checker.search
        clusters = clusterer.cluster_strictly(entries)
        conflicts: list[LabelConflict] = []
        disputed: set[PalmCluster] = set()
        for cluster in clusters:
            for entry in cluster.candidates:
                query = DuplicateQuery(
                    clusterer.render_probe(entry.seq),
                    np.frombuffer(descriptors[entry.seq], np.int8),
                    search.get_stored_kind(entry.seq),
                    own_seqs[entry.hand],
                    entry.seq,
                    len(cluster.candidates),
                )
                if duplicates := self._find_duplicates(clusterer, entry, query):
                    conflicts += duplicates
                    disputed.add(cluster)
        palms = clusterer.merge_palms(clusters, disputed=disputed)
        for palm, rejection in run_vote(palms, rivals={}).items():
            references = rejection.entries
            for entry in palm.candidates:
                if match := clusterer.find_best_match([entry], references):
                    conflicts.append(_create_conflict("contradiction", entry, match.reference, match.score))
        return conflicts

    def _find_duplicates(
        self, clusterer: PalmClusterer, entry: TemplateMetadata, query: DuplicateQuery
    ) -> list[LabelConflict]:
        suspects = self.checker.search.find_suspects(query)
        if not suspects.seqs or (template := clusterer.load_template(entry.seq)) is None:
            return []
        scores = self.checker.confirm_duplicates(template, suspects, query.own_seqs)
        others = listing.find_metadata(self.database, seqs=scores) if scores else []
        return [_create_conflict("duplicate", entry, other, scores[other.seq]) for other in others]


def _fetch_template(database: Database, seq: int) -> Template | None:
    return next((stored.template for stored in templates.fetch_templates(database, [seq])), None)


def _create_conflict(
    kind: ConflictKind, entry: TemplateMetadata, other: TemplateMetadata, score: float
) -> LabelConflict:
    return LabelConflict(
        kind, entry.subject, entry.hand, entry.template, other.subject, other.hand, other.template, score
    )


def _get_symmetric_key(conflict: LabelConflict) -> frozenset[object]:
    """Return a key that is equal for a conflict and the same conflict with its sides swapped."""
    if conflict.kind == "duplicate":
        return frozenset([(conflict.subject, conflict.hand), (conflict.other_subject, conflict.other_hand)])
    return frozenset([conflict.template, conflict.other_template])
