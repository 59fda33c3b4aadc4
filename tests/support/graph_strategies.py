"""Hypothesis strategies for vein graphs."""

from itertools import combinations

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from graphstore import VeinGraph

deterministic = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@st.composite
def draw_degenerate_graph(draw):
    """Empty, tiny and collinear graphs, on a grid so coarse that vertices coincide and distances tie."""
    y_values = st.just(0) if draw(st.booleans()) else st.integers(0, 6)
    xy = np.array(draw(st.lists(st.tuples(st.integers(0, 6), y_values), max_size=8))).reshape(-1, 2) * 3 + 40
    pairs = list(combinations(range(len(xy)), 2))
    edges = draw(st.lists(st.sampled_from(pairs), max_size=14)) if pairs else []
    return VeinGraph.from_chords(xy[:, ::-1] if draw(st.booleans()) else xy, edges)
