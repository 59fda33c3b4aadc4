"""Export of graphs to NetworkX and GraphML."""

import json

import networkx as nx

from graphstore import compare, extract, generate_palm_image, to_networkx, write_graphml


def test_graphml_round_trip_preserves_graph(tmp_path):
    graph = extract(generate_palm_image(0)).graph
    write_graphml(graph, tmp_path / "palm.graphml")
    network = nx.read_graphml(tmp_path / "palm.graphml", node_type=int)
    nodes = [network.nodes[index] for index in range(len(network))]
    assert [[node["x"], node["y"]] for node in nodes] == graph.xy.tolist()
    assert dict(network.nodes(data="degree")) == dict(network.degree)
    assert network.size() == len(graph.edges)
    last_edge = network.edges[graph.edges[-1]]
    assert json.loads(last_edge["path"]) == graph.path(len(graph.edges) - 1).ravel().tolist()
    assert (last_edge["length"], last_edge["slope"]) == (graph.lengths[-1], graph.slopes[-1])


def test_exported_mcs_is_subgraph_of_both_graphs():
    comparison = compare(generate_palm_image(0, 2), generate_palm_image(0))
    network = to_networkx(comparison.mcs)
    assert network.size() > 20
    assert network.graph["s_e"] == comparison.measures["s_e"]
    for graph, key in (comparison.mcs.probe, "probe_index"), (comparison.mcs.reference, "reference_index"):
        relabelled = nx.relabel_nodes(network, dict(network.nodes(data=key)))
        assert set(map(frozenset, relabelled.edges)) <= set(map(frozenset, to_networkx(graph).edges))
