"""Vein graphs and mcs as NetworkX graphs and GraphML files, with the graph model's attribute names."""

import json
from pathlib import Path

import networkx as nx

from ..matching.mcs import Mcs
from ..matching.measures import compute_measures
from ..model.graph import VeinGraph
from ..model.template import Template


def to_networkx(item: VeinGraph | Template | Mcs) -> nx.Graph:
    """Return an undirected graph whose nodes are the vertex indices. An mcs has its measures in `.graph`."""
    if isinstance(item, Mcs):
        return _convert_mcs(item)
    vein_graph = item.graph if isinstance(item, Template) else item
    graph = nx.Graph()
    for index, (x, y) in enumerate(vein_graph.xy.tolist()):
        graph.add_node(index, x=x, y=y, degree=int(vein_graph.degrees[index]))
    for edge, endpoints in enumerate(vein_graph.edges.tolist()):
        graph.add_edge(
            *endpoints,
            length=float(vein_graph.lengths[edge]),
            slope=float(vein_graph.slopes[edge]),
            arc_length=float(vein_graph.arc_lengths[edge]),
            path=vein_graph.path(edge).ravel().tolist(),
        )
    return graph


def write_graphml(item: VeinGraph | Template | Mcs, path: str | Path) -> None:
    """Write `to_networkx(item)`. GraphML has no lists, so each `path` is JSON text."""
    graph = to_networkx(item)
    for _, _, attributes in graph.edges(data=True):
        if "path" in attributes:
            attributes["path"] = json.dumps(attributes["path"])
    nx.write_graphml(graph, path, named_key_ids=True)


def _convert_mcs(mcs: Mcs) -> nx.Graph:
    graph = nx.Graph(edit_cost=mcs.edit_cost, **compute_measures(mcs))
    vertices = zip(mcs.xy.tolist(), mcs.probe_index.tolist(), mcs.reference_index.tolist(), strict=True)
    for index, ((x, y), probe_index, reference_index) in enumerate(vertices):
        graph.add_node(index, x=x, y=y, probe_index=probe_index, reference_index=reference_index)
    for endpoints, length in zip(mcs.edges.tolist(), mcs.lengths.tolist(), strict=True):
        graph.add_edge(*endpoints, length=length)
    return graph
