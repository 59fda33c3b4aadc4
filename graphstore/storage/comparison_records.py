"""The records that a store keeps of comparisons between its templates."""

from ..matching.mcs import Mcs
from ..matching.measures import compute_measures
from ..matching.scorer import Scorer
from ..model.template import StoredTemplate
from .repository.comparisons import ComparisonRecord


def create_comparison_record(probe_id: str, reference_id: str, score: float, mcs: Mcs) -> ComparisonRecord:
    """Return the record of the comparison of two stored templates."""
    (x, y), (first, second) = mcs.xy.T.tolist(), mcs.edges.T.tolist()
    return ComparisonRecord(
        probe_id,
        reference_id,
        {"score": score, "edit_cost": mcs.edit_cost, **compute_measures(mcs)},
        vertices=list(zip(x, y, mcs.probe_index.tolist(), mcs.reference_index.tolist(), strict=True)),
        edges=list(zip(first, second, mcs.lengths.tolist(), strict=True)),
    )


def compare_pairs(
    scorer: Scorer, batch: list[tuple[StoredTemplate, StoredTemplate]]
) -> list[ComparisonRecord]:
    """Return the record of each (probe, reference)."""
    records = []
    for probe, reference in batch:
        graphs = probe.template.graph, reference.template.graph
        score, mcs = scorer.score_pair(*graphs), scorer.compute_mcs(*graphs)
        records.append(create_comparison_record(probe.id, reference.id, score, mcs))
    return records
