"""Skeletons and their graphs."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from graphstore.extraction.graph import GraphParameters, build_graph
from graphstore.extraction.skeleton import compute_skeleton


def parse_mask(*rows):
    return np.pad(np.array([[character == "#" for character in row] for row in rows]), 1)


def build_pruned_graph(skeleton, spur_length=0):
    return build_graph(skeleton, GraphParameters(skeleton_spur_length=0, graph_spur_length=spur_length))


BIFURCATION = parse_mask(
    "#.......#",
    ".#.....#.",
    "..#...#..",
    "...#.#...",
    "....#....",
    "....#....",
    "....#....",
)


def test_bifurcation_has_three_edges_with_lengths_and_slopes():
    graph = build_pruned_graph(BIFURCATION)
    assert graph.xy.tolist() == [[1, 1], [9, 1], [5, 5], [5, 7]]
    assert graph.edges.tolist() == [[0, 2], [1, 2], [2, 3]]
    assert graph.lengths == pytest.approx([32**0.5, 32**0.5, 2])
    assert graph.slopes == pytest.approx([45, -45, 90])


def test_graph_spur_removal_keeps_bifurcation_vertex():
    graph = build_pruned_graph(BIFURCATION, spur_length=3)
    assert graph.xy.tolist() == [[1, 1], [9, 1], [5, 5]]
    assert graph.degrees.tolist() == [1, 1, 2]


def test_skeleton_spur_removal_drops_spurs_and_fragments():
    veins = parse_mask("......#......#", "......#.......", "############..")
    graph = build_pruned_graph(compute_skeleton(veins, max_spur_length=3))
    assert graph.xy.tolist() == [[1, 3], [12, 3]]


def test_staircase_is_one_edge():
    assert len(build_pruned_graph(parse_mask("##...", ".##..", "..##.", "...##")).edges) == 1


def test_arc_length_follows_path_around_corner():
    graph = build_pruned_graph(parse_mask("#" * 20, *["#" + "." * 19] * 19))
    assert graph.lengths == pytest.approx([19 * 2**0.5])
    assert graph.arc_lengths == pytest.approx([38], abs=1.5)


def test_closed_loop_becomes_cycle():
    graph = build_pruned_graph(parse_mask("#" * 9, *["#.......#"] * 7, "#" * 9))
    assert graph.degrees.tolist() == [2, 2, 2]


def test_empty_vein_map_gives_empty_graph():
    graph = build_pruned_graph(compute_skeleton(np.zeros((20, 20), bool), 3), 5)
    assert graph.xy.shape == graph.edges.shape == graph.path_xy.shape == (0, 2)
    assert len(graph.arc_lengths) == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.7, 1.5, 3]))
def test_random_vein_map_gives_simple_graph_with_skeleton_connectivity(seed, smoothing):
    veins = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(60, 60)), smoothing) > 0
    skeleton = compute_skeleton(veins, max_spur_length=2)
    graph = build_pruned_graph(skeleton)
    edges = list(map(tuple, graph.edges.tolist()))
    assert edges == sorted(set(edges)) and all(a < b for a, b in edges)
    assert np.array_equal(graph.path_xy[graph.path_start[:-1]], graph.xy[graph.edges[:, 0]])
    assert np.array_equal(graph.path_xy[graph.path_start[1:] - 1], graph.xy[graph.edges[:, 1]])
    assert not (graph.path_xy * 8 % 1).any()
    assert nx.number_connected_components(nx.Graph(edges)) <= ndimage.label(skeleton, np.ones((3, 3)))[1]
