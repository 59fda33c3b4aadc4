"""The check that a relabelling does not join two different palms as one."""

from collections.abc import Mapping, Sequence
from itertools import product

from ..index.synchronizer import IndexSynchronizer
from ..model.label import Label, PalmLabel, format_palm, may_be_same_hand, may_share_palm
from ..model.template import StoredTemplate, TemplateMetadata
from ..profiles import Profile
from ..storage.connection import Reader
from .label_checks import create_label_checker
from .palm_clustering import PalmCluster, PalmClusterer
from .stored_palms import fetch_by_seq, find_stored_palms


def find_merge_conflict(
    reader: Reader,
    profile: Profile,
    synchronizer: IndexSynchronizer,
    moved: Sequence[TemplateMetadata],
    existing: Sequence[TemplateMetadata],
) -> str | None:
    """Return a description of two different palms that a move would join as one, or None.

    Call it before the move. The result is always None for a profile without label checks.

    Args:
        reader: Reads the templates, under their present labels.
        profile: The store's profile.
        synchronizer: The store's index.
        moved: The templates to be moved, with their resulting subject and hand.
        existing: The destination subject's other templates, of every hand.
    """
    if profile.label_checks is None or len(moved) + len(existing) < 2:
        return None
    checker = create_label_checker(synchronizer.get_gallery_scorer(), profile.label_checks)
    fetched = fetch_by_seq(reader, checker.select_searchable(moved))
    clusterer = PalmClusterer(checker, lambda seq: fetched[seq].template)
    palms = clusterer.merge_palms(
        clusterer.cluster_strictly(entry for entry in moved if entry.seq in fetched),
        find_stored_palms(reader, checker, checker.select_searchable(existing)),
    )
    old_labels = {palm: _collect_old_labels(palm, fetched) for palm in palms}
    for palm, other in product(palms, repeat=2):
        if palm is other or not palm.candidates or not _is_newly_joined(palm, other, old_labels):
            continue
        probe = palm.candidates[0]
        if match := clusterer.find_best_match([probe], other.entries):
            return (
                f"template {probe.template} and template {match.reference.template} show different palms "
                f"(score {match.score:.0f}), and would be joined under {format_palm(match.reference)}"
            )
    return None


def _collect_old_labels(palm: PalmCluster, fetched: Mapping[int, StoredTemplate]) -> set[Label]:
    labels: list[PalmLabel] = [*palm.anchors, *(fetched[entry.seq].label for entry in palm.candidates)]
    return {Label(label.subject, label.hand) for label in labels}


def _is_newly_joined(
    palm: PalmCluster, other: PalmCluster, old_labels: Mapping[PalmCluster, set[Label]]
) -> bool:
    """Return whether the labels of two different palms would name one palm, and do not already."""
    if palm.hand == other.hand != "unknown":
        return all(label.hand == "unknown" for label in old_labels[palm] & old_labels[other])
    if palm.anchors or not may_be_same_hand(palm.hand, other.hand):
        return False
    return not any(may_share_palm(*labels) for labels in product(old_labels[palm], old_labels[other]))
