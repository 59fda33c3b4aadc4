"""Random graphs, and the topology statistics computed independently with NetworkX."""

import hashlib
from itertools import combinations
from math import dist, sqrt

import networkx as nx
import numpy as np

from graphstore import Template, VeinGraph

# Empty; isolated vertices only; one edge; two components of equal size; a clique.
EDGE_CASE_GRAPHS = [
    VeinGraph.from_chords([], []),
    VeinGraph.from_chords([(10, 10), (50, 90), (90, 20)], []),
    VeinGraph.from_chords([(10, 10), (10, 40), (90, 20)], [(0, 1)]),
    VeinGraph.from_chords(
        [(x * x + 9, 30 * (x // 3) + 9) for x in range(6)], [(0, 1), (1, 2), (3, 4), (4, 5)]
    ),
    VeinGraph.from_chords([(10 * x + 9, x * x + 9) for x in range(12)], list(combinations(range(12), 2))),
]


def generate_random_graph(seed, vertices=60, neighbours=3, keep=0.6):
    """Return a random nearest-neighbour graph, with cycles, several components and isolated vertices."""
    rng = np.random.default_rng(seed)
    xy = np.rint(rng.uniform(10, 150, (vertices, 2)) * 8) / 8
    nearest = np.argsort(np.linalg.norm(xy[:, None] - xy, axis=2), axis=1)[:, 1 : neighbours + 1]
    edges = [(a, b) for a, row in enumerate(nearest) for b in row if rng.random() < keep]
    # Coincident vertices can list themselves as a neighbour.
    return VeinGraph.from_chords(xy, [(a, b) for a, b in edges if a != b])


def enrol_graph(store, graph, subject, hand="left", session=None):
    """Enrol `graph` as a template, and return the template's id."""
    digest = hashlib.sha256(repr((subject, hand, session, graph)).encode()).hexdigest()
    descriptor, quality = np.ones(store.profile.descriptor.size, np.int8), int(digest[:2], 16) / 255
    template = Template(graph, descriptor, quality, "crop", store.profile.extractor, digest)
    return store.enrol(template, subject, hand, session=session, force=True).template


def divide_or_zero(numerator, denominator):
    return numerator / denominator if denominator else 0.0


def compute_expected_statistics(mcs):
    """Compute the statistics from only the two graphs and the vertex pairs."""
    probe, reference = mcs.probe, mcs.reference
    probe_vertex_of = dict(zip(mcs.reference_index.tolist(), mcs.probe_index.tolist(), strict=True))
    probe_graph = nx.Graph(probe.edges.tolist())
    graph = nx.empty_graph(probe_vertex_of)
    for a, b in reference.edges.tolist():
        if probe_graph.has_edge(probe_vertex_of.get(a), probe_vertex_of.get(b)):
            graph.add_edge(a, b, length=dist(reference.xy[a], reference.xy[b]))
    components = [graph.subgraph(component) for component in nx.connected_components(graph)]
    components.sort(key=lambda component: (-len(component), -component.number_of_edges(), min(component)))
    first, second = [*components, nx.Graph(), nx.Graph()][:2]
    vertices, edges, isolated = len(graph), graph.number_of_edges(), nx.number_of_isolates(graph)
    mean_vertex_count = sqrt(len(probe.xy) * len(reference.xy))
    lengths = [sum(dist(side.xy[a], side.xy[b]) for a, b in side.edges) for side in (probe, reference)]
    return {
        "vertices": vertices,
        "edges": edges,
        "components": len(components),
        "largest": len(first),
        "second_largest": len(second),
        "isolated": isolated,
        "total_length": graph.size("length"),
        "max_degree": max((degree for _, degree in graph.degree), default=0),
        "s_n": divide_or_zero(vertices, mean_vertex_count),
        "s_e": divide_or_zero(edges, sqrt(len(probe.edges) * len(reference.edges))),
        "s_rho": divide_or_zero(edges, vertices),
        "s_c1": divide_or_zero(len(first), mean_vertex_count),
        "s_c2": divide_or_zero(len(second), mean_vertex_count),
        "s_i": divide_or_zero(isolated, vertices - isolated),
        "s_l": divide_or_zero(first.size("length"), sqrt(lengths[0] * lengths[1])),
        "s_c1c2": divide_or_zero(len(first) + len(second), mean_vertex_count),
        "s_rho_c1": divide_or_zero(first.number_of_edges(), len(first)),
        "s_d": divide_or_zero(sum(degree > 3 for _, degree in graph.degree), vertices),
    }
