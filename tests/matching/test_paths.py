"""The default matcher."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from graphstore import VeinGraph, extract
from graphstore.matching.direction_maps import render_maps
from graphstore.matching.simd import INT8_GROUP_SIZE, sum_windows
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.synthetic import generate_palm_image

SCORER = DEFAULT_PROFILE.scorer
MATCHER = SCORER.matcher


@pytest.fixture(scope="module")
def graphs():
    return [extract(generate_palm_image(palm)).graph for palm in range(40)]


def compute_scores(probe, references):
    return SCORER.score_references(probe, SCORER.pack_references(references))


def transform_graph(graph, degrees, scale, shift):
    def transform_points(xy):
        points = (xy @ (1, 1j) - (80 + 80j)) * scale * np.exp(1j * np.radians(degrees)) + 80 + 80j + shift
        return np.column_stack([points.real, points.imag]).astype(np.float32)

    return replace(graph, xy=transform_points(graph.xy), path_xy=transform_points(graph.path_xy))


def truncate_graph(graph, edge_count):
    path_start = graph.path_start[: edge_count + 1]
    return VeinGraph(graph.xy, graph.edges[:edge_count], graph.path_xy[: path_start[-1]], path_start)


def test_window_sums_equal_numpy_and_saturate():
    call_sum_windows = njit(lambda source, corners, output: sum_windows(source, 40, corners, output, 16))
    source = np.random.default_rng(0).integers(-32, 32, (40, 40), np.int8)
    output = np.empty((16, 16), np.int16)
    corners = [(0, 0), (3, 7), (24, 24), (3, 7), (11, 0), (0, 19), (5, 5)]  # a group of four, and a remainder
    peak = call_sum_windows(source, np.array(corners) @ (40, 1), output)
    expected = sum(source[y : y + 16, x : x + 16].astype(int) for y, x in corners)
    assert np.array_equal(output, expected)
    assert (peak >> 8, expected.flat[peak & 255]) == (expected.max(), expected.max())
    assert call_sum_windows(np.full((40, 40), 31, np.int8), np.zeros(1100, int), output) >> 8 == 2**15 - 1


def test_map_values_sum_within_int8(graphs):
    crowded = replace(graphs[0], path_xy=70 + graphs[0].path_xy / 3)
    for graph in graphs[0], crowded:
        for maps in render_maps(MATCHER.encode_features(graph)):
            assert 0 < np.abs(maps).max() <= 127 // INT8_GROUP_SIZE


@pytest.mark.parametrize(
    ("degrees", "scale", "shift"), [(0, 1, 0), (5, 0.93, 8 - 6j), (-17, 1, 5j), (0, 1.08, -18)]
)
def test_register_inverts_known_transform(graphs, degrees, scale, shift):
    probe = transform_graph(graphs[0], degrees, scale, shift)
    errors = np.hypot(*(MATCHER.register(probe, graphs[0]) - graphs[0].xy).T)
    assert np.median(errors) < 1.2
    assert compute_scores(probe, graphs[:1]) > 100


def test_score_is_independent_of_other_references(graphs):
    batch_scores = compute_scores(graphs[3], graphs)
    assert batch_scores.tolist() == [compute_scores(graphs[3], [graph])[0] for graph in graphs]
    assert batch_scores.argmax() == 3


def test_genuine_score_is_symmetric(graphs):
    second_session = extract(generate_palm_image(0, session=2)).graph
    assert compute_scores(second_session, graphs[:1]) == pytest.approx(
        compute_scores(graphs[0], [second_session])
    )


@pytest.mark.parametrize("edge_count", [5, 40, 1000])
def test_false_match_rate_holds_for_partial_graphs(graphs, edge_count):
    partial_graphs = [truncate_graph(graph, edge_count) for graph in graphs]
    impostor_scores = np.array([compute_scores(graph, partial_graphs) for graph in partial_graphs])[
        ~np.eye(len(partial_graphs), dtype=bool)
    ]
    assert np.mean(impostor_scores >= 20) <= 0.02 and impostor_scores.max() < 50


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.floats(-50, 250), st.floats(-50, 250)), max_size=5), st.booleans())
def test_degenerate_graph_matches_no_palm(graphs, points, collinear):
    xy = np.array(points).reshape(-1, 2) * (1, not collinear)
    degenerate = VeinGraph.from_chords(xy, [(i, i + 1) for i in range(len(xy) - 1)])
    assert compute_scores(degenerate, graphs[:3]).max() < 30 and compute_scores(graphs[0], [degenerate]) < 30
    assert np.isfinite(MATCHER.register(degenerate, graphs[0])).all()
    assert np.isfinite(MATCHER.register(graphs[0], degenerate)).all()
