"""The distinct palms among one subject's stored templates."""

from collections.abc import Sequence

from ..model.template import StoredTemplate, TemplateMetadata
from ..storage.connection import Reader
from ..storage.repository import templates
from .label_checks import LabelChecker
from .palm_clustering import PalmCluster, PalmClusterer, group_by_hand


def fetch_by_seq(reader: Reader, entries: Sequence[TemplateMetadata]) -> dict[int, StoredTemplate]:
    """Return the intact templates of `entries`, by seq."""
    if not entries:
        return {}
    return {
        stored.seq: stored for stored in templates.fetch_templates(reader, [entry.seq for entry in entries])
    }


def find_stored_palms(
    reader: Reader, checker: LabelChecker, entries: Sequence[TemplateMetadata]
) -> list[PalmCluster]:
    """Return a cluster of anchors for each palm. A named hand is one palm; `unknown` is split by score."""
    named_palms = group_by_hand(entry for entry in entries if entry.hand != "unknown")
    fetched = fetch_by_seq(reader, [entry for entry in entries if entry.hand == "unknown"])
    clusterer = PalmClusterer(checker, lambda seq: fetched[seq].template)
    clusters = clusterer.cluster_strictly(entry for entry in entries if entry.seq in fetched)
    return [PalmCluster(palm.hand, [], palm.entries) for palm in clusterer.merge_palms(clusters, named_palms)]
