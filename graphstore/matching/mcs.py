"""The maximum common subgraph (mcs) that an edit path induces."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.jit import kernel
from ..model.graph import VeinGraph
from .edit_path import UNASSIGNED, compute_edit_path


@dataclass(frozen=True, eq=False)
class Mcs:
    """The reference's substituted vertices, and the edges that both graphs have between them.

    It is a subgraph of the reference, so its positions and lengths are the reference's.
    """

    probe: VeinGraph
    reference: VeinGraph
    registered_xy: Floats  # (probe's V, 2): the probe's vertices in the reference's coordinates
    probe_index: Ints  # (V,) each mcs vertex's index in the probe
    reference_index: Ints  # (V,) each mcs vertex's index in the reference, ascending
    reference_edges: Ints  # (E,) each mcs edge's row in reference.edges, ascending
    edit_cost: float

    @property
    def xy(self) -> Floats:
        """(V, 2) vertex coordinates."""
        return self.reference.xy[self.reference_index]

    @property
    def edges(self) -> Ints:
        """(E, 2) indices of mcs vertices, the lower first."""
        return np.searchsorted(self.reference_index, self.reference.edges[self.reference_edges])

    @property
    def lengths(self) -> Floats:
        """(E,) chord lengths."""
        return self.reference.lengths[self.reference_edges]


def compute_mcs(probe: VeinGraph, reference: VeinGraph, registered_xy: Floats, alpha: float) -> Mcs:
    """Return the mcs of two graphs.

    Args:
        probe: The source of the edit path.
        reference: Its destination.
        registered_xy: The probe's vertices in the reference's coordinates, (V, 2).
        alpha: The cost of deleting or inserting a vertex, per incident edge, in ROI units.
    """
    pairs, cost = compute_edit_path(registered_xy, probe.degrees, reference.xy, reference.degrees, alpha)
    common_edges = find_common_edges(
        pairs, probe.edges.astype(np.int64), reference.edges.astype(np.int64), len(reference.xy)
    )
    return Mcs(probe, reference, registered_xy, pairs[:, 0], pairs[:, 1], common_edges, cost)


@kernel
def find_common_edges(
    pairs: Ints, probe_edges: Ints, reference_edges: Ints, reference_vertex_count: int
) -> Ints:
    """Return the rows of `reference_edges` that the (probe, reference) `pairs` map to a probe edge."""
    probe_vertex_of = np.full(reference_vertex_count, UNASSIGNED)
    for k in range(len(pairs)):
        probe_vertex_of[pairs[k, 1]] = pairs[k, 0]
    probe_keys = probe_edges[:, 0] << 32 | probe_edges[:, 1]  # ascending, as the edges are
    is_common = np.zeros(len(reference_edges), np.bool_)
    for edge in range(len(reference_edges)):
        first, second = probe_vertex_of[reference_edges[edge, 0]], probe_vertex_of[reference_edges[edge, 1]]
        if first != UNASSIGNED and second != UNASSIGNED:
            key = min(first, second) << 32 | max(first, second)
            index = np.searchsorted(probe_keys, key)
            is_common[edge] = index < len(probe_keys) and probe_keys[index] == key
    return np.flatnonzero(is_common)
