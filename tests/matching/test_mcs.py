"""The edit path, the mcs and its topology measures."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from graphstore import VeinGraph
from graphstore.matching.mcs import compute_mcs
from graphstore.matching.measures import MEASURE_NAMES, compute_measures

from support.graph_strategies import deterministic, draw_degenerate_graph
from support.graphs import compute_expected_statistics, generate_random_graph

# Generated graphs, with the results that the BGM authors' own R program gives for them.
CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/bgm-cases.jsonl").read_text().splitlines()
]


def compute_dense_assignment_cost(probe, reference, alpha):
    m, n = len(probe.xy), len(reference.xy)
    costs = np.full((m + n, m + n), np.inf)
    costs[:m, :n] = np.linalg.norm(probe.xy[:, None].astype(float) - reference.xy, axis=2)
    costs[np.arange(m), n + np.arange(m)] = alpha * probe.degrees
    costs[m + np.arange(n), np.arange(n)] = alpha * reference.degrees
    costs[m:, n:] = 0
    return costs[linear_sum_assignment(costs)].sum()


def assert_mcs_is_correct(probe, reference, alpha):
    mcs = compute_mcs(probe, reference, probe.xy, alpha)
    assert mcs.edit_cost == pytest.approx(compute_dense_assignment_cost(probe, reference, alpha), abs=1e-6)
    assert len(set(mcs.probe_index)) == len(set(mcs.reference_index)) == len(mcs.xy)
    expected = compute_expected_statistics(mcs)
    assert tuple(compute_measures(mcs)) == MEASURE_NAMES
    assert compute_measures(mcs) == pytest.approx({name: expected[name] for name in MEASURE_NAMES})


@pytest.mark.parametrize("case", CASES)
def test_mcs_equals_reference_implementation(case):
    source, destination = (VeinGraph.from_chords(**case[side]) for side in ("source", "destination"))
    mcs = compute_mcs(source, destination, source.xy, case["alpha"])
    actual = {"edit_cost": mcs.edit_cost, "mcs_vertices": len(mcs.xy), "mcs_edges": len(mcs.edges)}
    assert actual == pytest.approx(case["expected"], abs=2e-3)


@pytest.mark.parametrize("seed", range(12))
def test_edit_path_and_measures_on_full_sized_graphs(seed):
    probe = generate_random_graph(seed, 120, neighbours=4)
    reference = generate_random_graph(seed if seed % 2 else seed + 100, 120, neighbours=4, keep=0.4)
    assert_mcs_is_correct(probe, reference, alpha=1 + seed)


@deterministic
@given(draw_degenerate_graph(), draw_degenerate_graph(), st.sampled_from([0.5, 2, 11]))
def test_edit_path_and_measures_on_degenerate_graphs(probe, reference, alpha):
    assert_mcs_is_correct(probe, reference, alpha)


def test_equal_components_rank_by_edges_then_by_lowest_index():
    xy = [(0, 0), (10, 0), (20, 0), (0, 50), (30, 50), (60, 50), (0, 100), (3, 100), (3, 104)]
    paths = [(0, 1), (1, 2), (3, 4), (4, 5)]
    for edges, length, total in [(paths, 20, 80), ([*paths, (6, 7), (7, 8), (6, 8)], 12, 92)]:
        graph = VeinGraph.from_chords(xy, edges)
        assert compute_measures(compute_mcs(graph, graph, graph.xy, 1))["s_l"] == pytest.approx(
            length / total
        )
