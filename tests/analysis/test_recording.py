"""Recording comparisons, and their statistics in Cypher."""

import json
import re
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import product

import pytest

from graphstore import (
    MEASURE_NAMES,
    InputError,
    Pairs,
    VeinGraph,
    compare,
    get_mcs_stats_query,
    list_named_queries,
)
from graphstore.analysis.statistics import STATISTICS
from graphstore.matching.mcs import compute_mcs
from graphstore.storage.comparison_records import create_comparison_record
from graphstore.storage.connection import Database
from graphstore.storage.directory import StoreDirectory
from graphstore.storage.repository import comparisons

from support.graphs import EDGE_CASE_GRAPHS, compute_expected_statistics, enrol_graph, generate_random_graph

LIST_COMPARISONS_QUERY = """
MATCH (a)<-[:PROBE]-(c)-[:REFERENCE]->(b) RETURN a.id AS probe, b.id AS reference, c ORDER BY a.id, b.id
"""


def test_cypher_statistics_agree_with_networkx(store):
    # Equally large components, of which the later has more edges.
    tied = VeinGraph.from_chords(EDGE_CASE_GRAPHS[3].xy, [(0, 1), (1, 2), (3, 4), (4, 5), (3, 5)])
    graphs = [
        *EDGE_CASE_GRAPHS,
        tied,
        *(generate_random_graph(1, 90, 4, keep) for keep in (0.2, 0.5, 0.9)),
        generate_random_graph(2),
    ]
    ids = [
        [enrol_graph(store, graph, side + str(number)) for number, graph in enumerate(graphs)]
        for side in "pr"
    ]
    mcs_by_pair = {
        (probe_id, reference_id): compute_mcs(probe, reference, probe.xy, 2)
        for (probe_id, probe), (reference_id, reference) in product(
            *(zip(side, graphs, strict=True) for side in ids)
        )
    }
    # No measure is stored, so none can be read.
    records = [
        replace(create_comparison_record(*pair, 0.0, mcs), properties={}) for pair, mcs in mcs_by_pair.items()
    ]
    with closing(Database(StoreDirectory(store.directory))) as database:
        write_records = partial(comparisons.write_comparisons, records=records)
        assert [database.execute_write(write_records) for _ in range(2)] == [len(graphs) ** 2, 0]
    stats = store.query(
        get_mcs_stats_query(), timeout=60
    )  # a search that lists paths would never leave the clique
    assert len(stats) == len(mcs_by_pair)
    for row in stats:
        expected = compute_expected_statistics(mcs_by_pair[row["probe"], row["reference"]])
        assert {name: row[name] for name in STATISTICS} == pytest.approx(expected)


def test_components_are_found_by_pruning_search(store):
    """Any other plan lists every path, and takes exponential time on a graph with cycles."""
    with (
        closing(Database(StoreDirectory(store.directory))) as database,
        database.open_read_session() as session,
    ):
        plan = json.dumps(session.run("EXPLAIN " + get_mcs_stats_query()).consume().plan)
    assert "Pruning" in plan
    assert not re.search(r"VarLengthExpand\((All|Into)\)", plan)


def test_record_stats_and_clear(populated_store, palm_directory, run_cli):
    def run_mcs(*arguments):
        return run_cli("mcs", *arguments, "--store", populated_store.directory)

    populated_store.ingest(palm_directory / "session2.csv")
    populated_store.identify(palm_directory / "001/left/session2/1.png")
    assert "To record: 72 genuine and 72 impostor" in run_mcs("record", "--dry-run").stderr
    assert (run_mcs("stats").exit_code, "mcs record" in run_mcs("stats").stderr) == (2, True)
    assert "no subject '9'" in run_mcs("record", "--subject", "9").stderr
    assert "144 comparisons added" in run_mcs("record").stderr
    assert run_mcs("record").stderr.splitlines()[-1] == "0 comparisons added"

    rows = list(map(json.loads, run_mcs("stats", "--format", "jsonl").stdout.splitlines()))
    stored = {
        (record["probe"], record["reference"]): record["c"]
        for record in populated_store.query(LIST_COMPARISONS_QUERY)
    }
    for row in rows:
        node = stored.pop((row["probe"], row["reference"]))
        assert row["genuine"] == node["genuine"]
        assert [row[name] for name in MEASURE_NAMES] == pytest.approx([node[name] for name in MEASURE_NAMES])
    assert not stored
    direct = compare(
        populated_store.template(row["probe"]).template, populated_store.template(row["reference"]).template
    )
    assert (node["score"], node["s_e"]) == pytest.approx((direct.score, direct.measures["s_e"]))

    summary = populated_store.mcs_stats(summary=True)
    assert sum(group["comparisons"] for group in summary) == 144
    assert [
        (group["same_session"], group["hand"], group["comparisons"]) for group in summary if group["genuine"]
    ] == [
        (True, "left", 12),
        (True, "right", 12),
        (False, "left", 24),
        (False, "right", 24),
    ]
    first = populated_store.mcs_stats().to_pandas().query("genuine and same_session and hand == 'left'")
    assert [summary[0][name] for name in STATISTICS] == pytest.approx(list(first[list(STATISTICS)].mean()))

    assert "144 comparisons" in run_mcs("clear").stderr
    assert populated_store.query("MATCH (n:Comparison|McsVertex) RETURN n") == []
    assert populated_store.info().templates == 48


def test_recording_resumes_to_the_same_pairs(populated_store):
    def raise_interrupt(done, total):
        raise KeyboardInterrupt

    def list_recorded_pairs():
        return [
            (record["probe"], record["reference"]) for record in populated_store.query(LIST_COMPARISONS_QUERY)
        ]

    pairs = Pairs(impostors=88)
    assert populated_store.record_mcs(pairs) == 100
    expected = list_recorded_pairs()
    populated_store.clear_mcs()
    with pytest.raises(KeyboardInterrupt):
        populated_store.record_mcs(pairs, progress=raise_interrupt)
    assert populated_store.record_mcs(pairs) == 100 - comparisons.WRITE_BATCH_SIZE
    assert list_recorded_pairs() == expected


def test_deletion_during_recording_leaves_nothing_of_its_subject(populated_store):
    def delete_subject(done, total):
        if done == comparisons.WRITE_BATCH_SIZE:
            populated_store.delete("006", defer=True)

    populated_store.record_mcs(Pairs(impostors=999), progress=delete_subject)
    assert len(populated_store.mcs_stats()) == populated_store.info().comparisons == 20 * 19 // 2
    assert populated_store.query("MATCH (v:McsVertex) WHERE NOT ()-[:HAS_MCS_VERTEX]->(v) RETURN v") == []


def test_empty_store_has_no_comparisons(store):
    assert store.record_mcs() == store.clear_mcs() == 0
    with pytest.raises(InputError, match="No comparisons"):
        store.mcs_stats()
    assert [name for name in list_named_queries() if store.query(name)] == ["graph-statistics"]
