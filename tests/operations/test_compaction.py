"""Erasure by a rewrite, in a store with its own Neo4j."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import neo4j

from graphstore import ServerControl, Store, generate_palm_image

from support.database import execute_cypher
from support.files import find_files_containing
from support.polling import wait_until
from support.user_data import add_user_data, dump_user_data

# Neo4j packs shorter or plainer ids into fewer bits, where a search for their bytes would miss them.
SECRET_ID = "Wilhelmina-Forget-Me-Once-And-For-All-If-You-Would-Be-So-Kind"


def test_rewrite_survives_kill_and_leaves_no_trace(local_store_directory, palm_directory, run_cli):
    directory = local_store_directory
    with Store.open(directory, create=True) as store:
        store.ingest(palm_directory / "session1.csv")
        user_data = add_user_data(store)
        stored = store.template(store.enrol(generate_palm_image(900), SECRET_ID).template)
        store.train()
        execute_cypher(
            store,
            "CREATE INDEX site_name FOR (s:Site) ON (s.name)",  # this rules out an erasure in place
            "CREATE USER analyst SET PASSWORD 'analyst-password' CHANGE NOT REQUIRED",
            "MATCH (s:Subject {id: $id}), (site:Site) CREATE (site)-[:MET {who: s.id}]->(s)",
            id=SECRET_ID,
        )
        features = store.profile.scorer.encode_features(stored.template.graph)
        [record] = store.query("MATCH (s:Store {key: 0}) RETURN s.basis AS basis")
    traces = (
        SECRET_ID,
        stored.template.descriptor.tobytes()[400:440],
        features.tobytes()[200:240],
        record["basis"][1000:1040],
    )
    assert all(find_files_containing(directory, trace) for trace in traces)
    uri = ServerControl(directory).get_status().uri

    arguments = ["delete", "--subject", SECRET_ID, "--yes", "--store", str(directory)]
    with subprocess.Popen(
        [sys.executable, "-m", "graphstore.cli", *arguments], stderr=subprocess.DEVNULL
    ) as process:
        wait_until(lambda: len(list(directory.glob("data-*/neo4j/launch.json"))) == 2)
        process.kill()
    assert "erasure is pending" in run_cli("info", "--store", directory).stderr

    with Store.open(directory) as reader, ThreadPoolExecutor(1) as executor:
        probe = generate_palm_image(10, 2)  # its seqs would change if compaction renumbered them

        def search():
            return reader.identify(probe).match, reader.verify(probe, "006").match

        expected, comparison_count = search(), reader.info().comparisons
        repeated = executor.submit(run_cli, *arguments)
        while not repeated.done():
            assert search() == expected
            time.sleep(0.2)
        assert repeated.result().exit_code == 0
        assert search() == expected
        assert not reader.identify(generate_palm_image(900, 2))
        info = reader.info()
        assert (info.pending_erasure, info.comparisons, info.basis) == (False, comparison_count, "trained")
        assert dump_user_data(reader) == user_data
        assert reader.query("SHOW INDEXES YIELD name WHERE name = 'site_name'")
        with neo4j.GraphDatabase.driver(uri, auth=("analyst", "analyst-password")) as driver:
            assert driver.verify_authentication()
        assert reader.enrol(generate_palm_image(901), "later").status == "added"
        assert max(reader.entries(), key=lambda entry: entry.seq).subject == "later"
        assert reader.check() == []
    assert [find_files_containing(directory, trace) for trace in traces] == [[]] * len(traces)
    assert ServerControl(directory).get_status().uri == uri
