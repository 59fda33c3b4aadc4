"""The vein paper's ten topology measures of an mcs (its section 4).

Three rules define what the paper leaves unspecified. The Cypher of `mcs stats` follows the same rules.

- Components rank by most vertices, then most edges, then lowest reference index. An isolated vertex is one.
- A ratio whose denominator is zero is 0.
- Lengths are the chords of the reference graph.
"""

from math import sqrt

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.jit import kernel
from .components import find_component_roots
from .mcs import Mcs

MEASURE_NAMES = ("s_n", "s_e", "s_rho", "s_c1", "s_c2", "s_i", "s_l", "s_c1c2", "s_rho_c1", "s_d")
# S_d is the fraction of vertices whose degree is at least this.
MIN_HIGH_DEGREE = 4


def compute_measures(mcs: Mcs) -> dict[str, float]:
    """Return the measures in the order of `MEASURE_NAMES`. All but `s_i` increase with similarity."""
    probe, reference = mcs.probe, mcs.reference
    vertex_count, edge_count = len(mcs.reference_index), len(mcs.reference_edges)
    topology = _compute_topology(vertex_count, mcs.edges, mcs.lengths)
    c1_size, c2_size, c1_edge_count, c1_length, isolated_count, high_degree_count = topology
    mean_vertex_count = sqrt(len(probe.xy) * len(reference.xy))
    ratios = {
        "s_n": (vertex_count, mean_vertex_count),
        "s_e": (edge_count, sqrt(len(probe.edges) * len(reference.edges))),
        "s_rho": (edge_count, vertex_count),
        "s_c1": (c1_size, mean_vertex_count),
        "s_c2": (c2_size, mean_vertex_count),
        "s_i": (isolated_count, vertex_count - isolated_count),
        "s_l": (c1_length, sqrt(probe.lengths.sum() * reference.lengths.sum())),
        "s_c1c2": (c1_size + c2_size, mean_vertex_count),
        "s_rho_c1": (c1_edge_count, c1_size),
        "s_d": (high_degree_count, vertex_count),
    }
    return {
        name: numerator / denominator if denominator else 0.0
        for name, (numerator, denominator) in ratios.items()
    }


@kernel
def _compute_topology(
    vertex_count: int, edges: Ints, lengths: Floats
) -> tuple[int, int, int, float, int, int]:
    """Return the statistics that `compute_measures` unpacks. C1 and C2 are the two largest components."""
    roots = find_component_roots(vertex_count, edges)
    degrees = np.bincount(edges.ravel(), minlength=vertex_count)
    # One extra, empty component serves as C1 or C2 where there are fewer than two.
    sizes = np.bincount(roots, minlength=vertex_count + 1)
    edge_counts, total_lengths = np.zeros(vertex_count + 1, np.int64), np.zeros(vertex_count + 1)
    for edge in range(len(edges)):
        edge_counts[roots[edges[edge, 0]]] += 1
        total_lengths[roots[edges[edge, 0]]] += lengths[edge]
    c1 = np.argmax(sizes * (len(edges) + 1) + edge_counts)
    c1_size = sizes[c1]
    sizes[c1] = 0
    c2_size = int(sizes.max())
    isolated_count = int((degrees == 0).sum())
    high_degree_count = int((degrees >= MIN_HIGH_DEGREE).sum())
    return c1_size, c2_size, edge_counts[c1], total_lengths[c1], isolated_count, high_degree_count
