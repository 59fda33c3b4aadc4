"""Plots of graphs and comparisons."""

from io import BytesIO

import numpy as np
import pytest

from graphstore import plot_comparison, plot_graph
from graphstore.matching.mcs import compute_mcs

from support.graphs import EDGE_CASE_GRAPHS, generate_random_graph


def test_plot_comparison_draws_registered_probe_and_mcs():
    graph = generate_random_graph(0)
    mcs = compute_mcs(graph, generate_random_graph(0, keep=0.3), graph.xy + 1, 2)
    registration_axes, mcs_axes = plot_comparison(mcs).axes
    assert np.allclose(registration_axes.collections[2].get_segments(), graph.xy[graph.edges] + 1)
    assert np.allclose(mcs_axes.collections[-2].get_segments(), mcs.xy[mcs.edges])


@pytest.mark.parametrize("graph", EDGE_CASE_GRAPHS[:2])
def test_plots_accept_edgeless_graph_and_mathtext_title(graph):
    title = r"$\nothing$"
    for figure in plot_graph(graph, title), plot_comparison(compute_mcs(graph, graph, graph.xy, 2), title):
        svg = BytesIO()
        figure.savefig(svg, format="svg")
        assert title.encode() in svg.getvalue()
