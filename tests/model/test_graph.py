"""Graph validation and derived properties."""

from dataclasses import replace

import numpy as np
import pytest

from graphstore import InputError, VeinGraph


def test_derived_properties(graph):
    assert graph.degrees.tolist() == [1, 2, 1, 0]
    assert graph.lengths.tolist() == [10, 8]
    assert graph.arc_lengths.tolist() == [10, 10]
    assert graph.slopes.tolist() == [0, 90]


def test_from_chords_sorts_and_deduplicates_edges():
    graph = VeinGraph.from_chords([(0, 0), (1, 0), (2, 0)], [(2, 1), (1, 0), (0, 1)])
    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert graph.path(1).tolist() == [[1, 0], [2, 0]]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("xy", np.zeros((4, 3)), "shape"),
        ("xy", np.full((4, 2), np.nan), "finite"),
        ("path_xy", np.full((5, 2), np.inf), "finite"),
        ("edges", [(0, 1), (1, 4)], "vertex indices"),
        ("edges", [(-1, 1), (1, 2)], "vertex indices"),
        ("edges", [(0, 1), (1, 1)], "vertex indices"),
        ("edges", [(0, 1), (2, 1)], "lower first"),
        ("edges", [(0, 1), (0, 1)], "unique"),
        ("edges", [(1, 2), (0, 1)], "ascending"),
        ("path_start", [0, 5], "path_start"),
        ("path_start", [1, 3, 5], "path_start"),
        ("path_start", [0, 2, 6], "path_start"),
        ("path_start", [0, 1, 5], "two points"),
        ("path_start", [0, 9, 5], "two points"),
    ],
)
def test_graph_rejects_inconsistent_arrays(graph, field, value, message):
    with pytest.raises(InputError, match=message):
        replace(graph, **{field: np.array(value, getattr(graph, field).dtype)})
