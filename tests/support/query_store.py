"""A store of known graphs, for checking query results against NetworkX."""

from contextlib import contextmanager

from graphstore import Store

from .graphs import EDGE_CASE_GRAPHS, enrol_graph, generate_random_graph

LONG_RUNNING_QUERY = (
    "MATCH (a:Vertex), (b:Vertex), (c:Vertex), (d:Vertex) WHERE a.x + b.x + c.x + d.x < 0 RETURN count(*)"
)

# Subjects 001 and 101 have two palms with three captures each. Each other subject has one edge-case graph.
GRAPHS_BY_LABEL = {
    (subject, hand, str(session)): generate_random_graph(seed, 40 + size_step * session, keep=0.5)
    for seed, (subject, hand, size_step) in enumerate(
        [("001", "left", 1), ("001", "right", 9), ("101", "left", 5), ("101", "right", 3)]
    )
    for session in (1, 2, 10)
} | {(f"90{index}", "unknown", "1"): graph for index, graph in enumerate(EDGE_CASE_GRAPHS)}


@contextmanager
def open_query_store(directory, uri):
    """Create a store that holds `GRAPHS_BY_LABEL` and their recorded comparisons."""
    with Store.open(directory, create=True, uri=uri) as store:
        for (subject, hand, session), graph in GRAPHS_BY_LABEL.items():
            enrol_graph(store, graph, subject, hand, session)
        store.record_mcs()
        yield store
