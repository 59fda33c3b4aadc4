"""The named queries and the examples in docs/cypher.md, checked against NetworkX."""

import re
from collections import Counter
from math import ceil
from pathlib import Path
from statistics import mean, stdev

import networkx as nx
import pytest

from graphstore import list_named_queries, to_networkx

from support.graphs import EDGE_CASE_GRAPHS
from support.query_store import GRAPHS_BY_LABEL, open_query_store

COOKBOOK = (Path(__file__).parents[2] / "docs/cypher.md").read_text()
NETWORKS = [to_networkx(graph) for graph in GRAPHS_BY_LABEL.values()]


@pytest.fixture(scope="module")
def store(reset_server, tmp_path_factory):
    with open_query_store(tmp_path_factory.mktemp("query") / "store", reset_server()) as store:
        yield store


def map_columns(records, key_column, value_column):
    return {record[key_column]: record[value_column] for record in records}


def select_columns(records, *columns):
    return [tuple(record[column] for column in columns) for record in records]


def test_degree_distribution_matches_networkx(store):
    degree_counts = Counter(degree for network in NETWORKS for _, degree in network.degree)
    records = store.query("degree-distribution")
    assert map_columns(records, "degree", "vertices") == degree_counts
    assert records[0]["per_graph"] == pytest.approx(degree_counts[0] / len(NETWORKS))
    assert records[0]["share"] == pytest.approx(degree_counts[0] / degree_counts.total())


def test_graph_sizes_match_networkx(store):
    expected = [(len(network), network.size(), network.size() / (len(network) or 1)) for network in NETWORKS]
    assert select_columns(store.query("graph-sizes"), "vertices", "edges", "edges_per_vertex") == expected


def test_component_sizes_match_networkx(store):
    expected = Counter(
        len(component) for network in NETWORKS for component in nx.connected_components(network)
    )
    assert map_columns(store.query("component-sizes"), "size", "components") == expected


def test_edge_histograms_match_networkx(store):
    edges = [attributes for network in NETWORKS for *_, attributes in network.edges(data=True)]
    length_counts = Counter(edge["length"] // 2.5 * 2.5 for edge in edges)
    assert map_columns(store.query("edge-lengths", width=2.5), "length_from", "edges") == length_counts
    slope_counts = Counter(ceil(edge["slope"] / 10) * 10 for edge in edges)
    assert select_columns(store.query("edge-slopes"), "slope_to", "edges") == sorted(slope_counts.items())


def test_graph_statistics_match_networkx(store):
    def compute_mean(statistic):
        return mean(map(statistic, NETWORKS))

    def compute_largest_component_size(network):
        return max(map(len, nx.connected_components(network)), default=0)

    expected = {
        "graphs": len(NETWORKS),
        "vertices": compute_mean(len),
        "edges": compute_mean(nx.number_of_edges),
        "edges_per_vertex": compute_mean(lambda network: network.size() / (len(network) or 1)),
        "components": compute_mean(nx.number_connected_components),
        "largest_component": compute_mean(compute_largest_component_size),
    }
    degree_counts = Counter(min(degree, 5) for network in NETWORKS for _, degree in network.degree)
    expected |= {f"degree_{degree}": degree_counts[degree] / len(NETWORKS) for degree in range(5)}
    expected["degree_5_up"] = degree_counts[5] / len(NETWORKS)
    assert store.query("graph-statistics") == [pytest.approx(expected)]


def test_quality_by_session_sorts_sessions_numerically(store):
    records = store.query("quality-by-session")
    expected_counts = [("1", 4 + len(EDGE_CASE_GRAPHS)), ("2", 4), ("10", 4)]
    assert select_columns(records, "session", "templates") == expected_counts
    qualities = [metadata.quality for metadata in store.entries() if metadata.session == "2"]
    assert records[1]["mean_quality"] == pytest.approx(mean(qualities))
    assert records[1]["lowest_quality"] == pytest.approx(min(qualities))


def test_palm_stability_returns_both_extremes(store):
    records = store.query("palm-stability", top=1)
    assert select_columns(records, "rank", "subject", "hand") == [(1, "001", "left"), (4, "001", "right")]
    assert records[0]["variation"] == pytest.approx(stdev([41, 42, 50]) / mean([41, 42, 50]))


def test_palm_scores_match_pandas(store):
    genuine_rows = store.mcs_stats().to_pandas().query("genuine")
    means = genuine_rows.groupby(["probe_subject", "hand"])["s_e"].mean().sort_values(ascending=False)
    records = store.query("palm-scores")
    assert select_columns(records, "subject", "hand") == list(means.index)
    assert [record["mean_s_e"] for record in records] == pytest.approx(list(means))


@pytest.mark.parametrize("cypher", re.findall(r"```cypher\n(.*?)```", COOKBOOK, re.DOTALL))
def test_cookbook_query_returns_records(store, cypher):
    template_id = next(store.entries("001", "left")).template
    assert store.query(cypher, subject="001", template=template_id)


def test_cookbook_lists_every_named_query():
    assert [name for name in list_named_queries() if f"`{name}`" not in COOKBOOK] == []


def test_cookbook_components_match_networkx(store):
    [cypher] = re.findall(r"```cypher\n([^`]*VEIN\*0[^`]*)```", COOKBOOK)
    records = store.query(cypher, template=next(store.entries("001", "left")).template)
    expected = {min(component): len(component) for component in nx.connected_components(NETWORKS[0])}
    assert map_columns(records, "lowest_index", "vertices") == expected
