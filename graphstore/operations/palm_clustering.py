"""Clustering of one subject's templates by the palm that they show."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from heapq import nlargest
from typing import NamedTuple

from ..matching.decision import compute_threshold
from ..matching.paths import PathProbe
from ..model.label import may_be_same_hand
from ..model.template import Template, TemplateMetadata
from ..model.types import Hand
from .label_checks import LabelChecker

# These limits keep the number of scores linear in the number of a subject's templates.
MAX_PAIR_COUNT = 256  # per pair of clusters
MAX_PROBE_COUNT = 16  # per pair of clusters
MAX_COMPARED_CLUSTER_COUNT = 16
MAX_CACHED_PROBE_COUNT = 16  # at about 0.5 MB each


@dataclass(eq=False, slots=True)
class PalmCluster:
    """Templates of one subject that show one palm."""

    hand: Hand  # `unknown` only if no member's label names the hand
    candidates: list[TemplateMetadata]  # the templates whose label is being checked
    anchors: list[TemplateMetadata]  # the stored templates whose label is trusted

    @property
    def entries(self) -> list[TemplateMetadata]:
        """Every member."""
        return self.anchors + self.candidates

    @property
    def subject(self) -> str:
        """The subject's id."""
        return (self.candidates or self.anchors)[0].subject

    @property
    def size(self) -> int:
        """The number of members."""
        return len(self.anchors) + len(self.candidates)


class Match(NamedTuple):
    """The best score between two sets of templates."""

    score: float
    reference: TemplateMetadata
    pair_count: int  # the number of pairs that were scored


@dataclass(frozen=True)
class PalmClusterer:
    """Clusters by single linkage, so that captures need only form a chain of matches."""

    checker: LabelChecker
    # By seq. It is called only for candidates whose scores are unclear. None means deleted or damaged.
    load_template: Callable[[int], Template | None]

    @cached_property
    def render_probe(self) -> Callable[[int], PathProbe]:
        """`LabelChecker.render_probe`, cached: both the clustering and the duplicate search need it."""
        return lru_cache(MAX_CACHED_PROBE_COUNT)(self.checker.render_probe)

    def cluster_strictly(self, entries: Iterable[TemplateMetadata]) -> list[PalmCluster]:
        """Return the clusters that scores of at least `link_score` connect."""
        # Neighbours in a source are nearly always mates, so this takes one score per template.
        runs: list[PalmCluster] = []
        last_runs: dict[Hand, PalmCluster] = {}
        for entry in entries:
            run = last_runs.get(entry.hand)
            if run and self._is_link(self.find_best_match([entry], run.candidates[-1:])):
                run.candidates.append(entry)
            else:
                last_runs[entry.hand] = PalmCluster(entry.hand, [entry], [])
                runs.append(last_runs[entry.hand])
        return _merge_clusters([], runs, lambda cluster, other: self._is_link(self._compare(cluster, other)))

    def merge_palms(
        self,
        clusters: Sequence[PalmCluster],
        stored_palms: Sequence[PalmCluster] = (),
        disputed: Collection[PalmCluster] = (),
    ) -> list[PalmCluster]:
        """Merge `clusters` with each other and with `stored_palms`, on the evidence of all their pairs.

        A `disputed` cluster also matches another label, so a low score does not make it part of a larger one.
        """

        def is_same_palm(cluster: PalmCluster, other: PalmCluster) -> bool:
            match = self._compare(cluster, other)
            if match is None or cluster in disputed:
                return self._is_link(match)
            threshold = compute_threshold(self.checker.parameters.mismatch_miss_rate, match.pair_count)
            return match.score >= threshold or self._is_link(match)

        return _merge_clusters(stored_palms, clusters, is_same_palm)

    def find_best_match(
        self, probes: Sequence[TemplateMetadata], references: Sequence[TemplateMetadata]
    ) -> Match | None:
        """Return the best pair, or the first that reaches `link_score`; None if no pair can be scored."""
        probes = _sample_evenly(probes, MAX_PROBE_COUNT)
        references = _sample_evenly(references, MAX_PAIR_COUNT // len(probes))
        best: Match | None = None
        pair_count = 0
        for probe in probes:
            path_probe, load_template = self.render_probe(probe.seq), partial(self.load_template, probe.seq)
            # A genuine pair takes far longer than an impostor pair, so one reference is tried alone.
            for batch in [references] if best else [references[-1:], references[:-1]]:
                scores = self.checker.score_entries(path_probe, load_template, batch)
                pair_count += len(scores)
                for reference in batch:
                    if reference.seq in scores and (best is None or scores[reference.seq] > best.score):
                        best = Match(scores[reference.seq], reference, pair_count)
                if self._is_link(best):
                    return best
        return best and best._replace(pair_count=pair_count)

    def _compare(self, cluster: PalmCluster, other: PalmCluster) -> Match | None:
        return self.find_best_match(cluster.candidates, other.entries)

    def _is_link(self, match: Match | None) -> bool:
        return match is not None and match.score >= self.checker.parameters.link_score


def group_by_hand(stored_entries: Iterable[TemplateMetadata]) -> list[PalmCluster]:
    """Return one cluster of anchors for each hand in the labels of one subject's templates."""
    clusters: dict[Hand, PalmCluster] = {}
    for entry in stored_entries:
        clusters.setdefault(entry.hand, PalmCluster(entry.hand, [], [])).anchors.append(entry)
    return list(clusters.values())


def _merge_clusters(
    initial: Sequence[PalmCluster],
    clusters: Sequence[PalmCluster],
    is_same_palm: Callable[[PalmCluster, PalmCluster], bool],
) -> list[PalmCluster]:
    """Add `clusters` to `initial`, largest first. A left hand is never merged with a right hand."""
    merged = dict.fromkeys(initial)  # an ordered set
    largest = list(initial)
    for cluster in sorted(clusters, key=lambda cluster: -cluster.size):
        union = cluster
        # The same hand comes first, since a merge with `unknown` may decide the union's hand.
        for other in sorted(largest, key=lambda other: other.hand != cluster.hand):
            if may_be_same_hand(union.hand, other.hand) and is_same_palm(cluster, other):
                hand = other.hand if union.hand == "unknown" else union.hand
                union = PalmCluster(hand, other.candidates + union.candidates, other.anchors + union.anchors)
                del merged[other]
        merged[union] = None
        remaining = [union, *(other for other in largest if other in merged)]
        largest = nlargest(
            MAX_COMPARED_CLUSTER_COUNT, remaining, key=lambda other: (bool(other.anchors), other.size)
        )
    return list(merged)


def _sample_evenly[Item](items: Sequence[Item], max_count: int) -> Sequence[Item]:
    if len(items) <= max_count:
        return items
    return [items[index * (len(items) - 1) // (max_count - 1)] for index in range(max_count)]
