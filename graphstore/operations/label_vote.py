"""The majority vote between clusters whose labels cannot all be right. It uses no scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from ..model.template import TemplateMetadata
from ..model.types import Hand
from .conflicts import ConflictCode
from .palm_clustering import PalmCluster

MAX_PALM_COUNT = 2  # per subject


class Rejection(NamedTuple):
    """Why a cluster's candidates are not accepted."""

    code: ConflictCode
    opponents: Sequence[PalmCluster]

    @property
    def entries(self) -> list[TemplateMetadata]:
        """The members of the opponents."""
        return [entry for opponent in self.opponents for entry in opponent.entries]


@dataclass(slots=True)
class _SubjectPalms:
    """The palms of one subject that are stored, accepted or tied."""

    stored: list[PalmCluster] = field(default_factory=list)
    palms: list[PalmCluster] = field(default_factory=list)
    by_hand: dict[Hand, PalmCluster] = field(default_factory=dict)  # left and right only

    def add_palm(self, cluster: PalmCluster) -> None:
        if cluster.hand in self.by_hand:
            return
        if cluster.hand != "unknown":
            self.by_hand[cluster.hand] = cluster
        if not (cluster.anchors and cluster.candidates):  # otherwise its stored palm is already counted
            self.palms.append(cluster)

    def find_rejection(self, cluster: PalmCluster) -> Rejection | None:
        if cluster.hand in self.by_hand and _get_stored_hand(cluster) != cluster.hand:
            return Rejection("palm_mismatch", [self.by_hand[cluster.hand]])
        if not cluster.anchors and len(self.palms) >= MAX_PALM_COUNT:
            return Rejection("third_palm", self.palms[:MAX_PALM_COUNT])
        return None

    def find_ties(self, contenders: Sequence[PalmCluster]) -> dict[PalmCluster, Rejection]:
        """Return those of the equally supported `contenders` that exclude each other."""
        ties: dict[PalmCluster, Rejection] = {}
        new_palms = [cluster for cluster in contenders if not cluster.anchors]
        hands = [cluster.hand for cluster in new_palms]
        new_count = hands.count("unknown") + len(set(hands) - {"unknown"})
        if len(self.palms) + new_count > MAX_PALM_COUNT:
            ties |= _reject_each_other("third_palm", new_palms)
        for hand in "left", "right":
            same_hand = [cluster for cluster in contenders if cluster.hand == hand]
            ties |= _reject_each_other("palm_mismatch", same_hand)
        return ties


def run_vote(
    clusters: Sequence[PalmCluster], rivals: Mapping[PalmCluster, Sequence[PalmCluster]]
) -> dict[PalmCluster, Rejection]:
    """Return the clusters that lose or tie.

    Clusters are admitted in descending order of support. One that has lost no longer counts against others,
    and one that has tied does, so a second vote with the winners stored rejects the same clusters.

    Args:
        clusters: Every palm of each subject concerned, those with only anchors included.
        rivals: For a cluster, those that show the same palm under another label. It must be symmetric.
    """
    subjects: dict[str, _SubjectPalms] = defaultdict(_SubjectPalms)
    for cluster in clusters:
        if cluster.anchors:
            stored_palm = PalmCluster(_get_stored_hand(cluster), [], cluster.anchors)
            subjects[cluster.subject].stored.append(stored_palm)
            subjects[cluster.subject].add_palm(stored_palm)

    rejections: dict[PalmCluster, Rejection] = {}
    undefeated: set[PalmCluster] = set()
    ranked = sorted((cluster for cluster in clusters if cluster.candidates), key=_get_support, reverse=True)
    for _, equals in groupby(ranked, _get_support):
        contenders = defaultdict(list)
        for cluster in equals:
            rejection = _find_rival(rivals.get(cluster, ()), undefeated)
            if rejection := rejection or subjects[cluster.subject].find_rejection(cluster):
                rejections[cluster] = rejection
            else:
                contenders[cluster.subject].append(cluster)
        undefeated.update(*contenders.values())
        for subject, subject_contenders in contenders.items():
            rejections |= subjects[subject].find_ties(subject_contenders)
            for cluster in subject_contenders:
                subjects[subject].add_palm(cluster)
                if tie := _find_rival(rivals.get(cluster, ()), undefeated):
                    rejections[cluster] = tie

    # This rule comes last, so that the vote is the same before and after a new subject is enrolled.
    for cluster in ranked:
        stored_palms = subjects[cluster.subject].stored
        is_duplicate = cluster in rejections and rejections[cluster].code == "duplicate_palm"
        if stored_palms and cluster.hand == "unknown" and not cluster.anchors and not is_duplicate:
            rejections[cluster] = Rejection("hand_required", stored_palms)
    return rejections


def _get_support(cluster: PalmCluster) -> tuple[bool, int]:
    """A match with the subject's stored templates outweighs any number of captures."""
    return bool(cluster.anchors), len(cluster.candidates)


def _get_stored_hand(cluster: PalmCluster) -> Hand:
    return next((anchor.hand for anchor in cluster.anchors if anchor.hand != "unknown"), "unknown")


def _find_rival(rivals: Iterable[PalmCluster], undefeated: set[PalmCluster]) -> Rejection | None:
    rival = max((rival for rival in rivals if rival in undefeated), key=_get_support, default=None)
    return Rejection("duplicate_palm", [rival]) if rival else None


def _reject_each_other(code: ConflictCode, clusters: Sequence[PalmCluster]) -> dict[PalmCluster, Rejection]:
    if len(clusters) < 2:
        return {}
    return {cluster: Rejection(code, [clusters[index - 1]]) for index, cluster in enumerate(clusters)}
