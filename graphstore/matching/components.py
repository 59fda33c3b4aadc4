"""Connected components. An isolated vertex is a component too."""

import numpy as np

from .._utils.arrays import Ints
from .._utils.jit import kernel
from ..model.graph import VeinGraph


def compute_component_sizes(graph: VeinGraph) -> list[int]:
    """Return each component's vertex count, largest first."""
    sizes = np.bincount(find_component_roots(len(graph.xy), graph.edges.astype(np.int64)))
    return sorted(sizes[sizes > 0].tolist(), reverse=True)


@kernel
def find_component_roots(vertex_count: int, edges: Ints) -> Ints:
    """Return the lowest vertex index of each vertex's component, by union-find with path halving."""
    parents = np.arange(vertex_count)
    for edge in range(len(edges)):
        first, second = edges[edge, 0], edges[edge, 1]
        while parents[first] != first:
            parents[first] = parents[parents[first]]
            first = parents[first]
        while parents[second] != second:
            parents[second] = parents[parents[second]]
            second = parents[second]
        parents[max(first, second)] = min(first, second)
    # A parent has a lower index than its child, so one ascending pass reaches every root.
    for vertex in range(vertex_count):
        parents[vertex] = parents[parents[vertex]]
    return parents
