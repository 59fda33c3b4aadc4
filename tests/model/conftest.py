"""A small graph and its template."""

import numpy as np
import pytest

from graphstore import Template, VeinGraph


@pytest.fixture
def graph():
    """A horizontal edge, a vertical edge whose path is longer than its chord, and an isolated vertex."""
    return VeinGraph(
        xy=np.array([(0, 0), (10, 0), (10, 8), (50, 50.125)], np.float32),
        edges=np.array([(0, 1), (1, 2)], np.int32),
        path_xy=np.array([(0, 0), (10, 0), (10, 0), (13, 4), (10, 8)], np.float32),
        path_start=np.array([0, 2, 5], np.int32),
    )


@pytest.fixture
def template(graph):
    return Template(graph, np.array([-128, 0, 127], np.int8), 0.75, "crop", "default/1", "ab" * 32)
