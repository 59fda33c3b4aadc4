"""Erasure in place and background compaction, in one store with its own Neo4j."""

import itertools
import logging
import re
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from graphstore import HeldBack, Pairs, RejectedImage, Store, TemplateFilter, extract, generate_palm_image
from graphstore.matching.cohort import hash_subject

from support.database import execute_cypher, stop_local_servers
from support.files import find_files_containing
from support.polling import wait_until

# Neo4j packs shorter or plainer ids into fewer bits, where a search for their bytes would miss them.
SECRET_ID = "Wilhelmina-Forget-Me-Once-And-For-All-If-You-Would-Be-So-Kind"
FILLER_QUERY = "MATCH (n:GraphstoreFiller) RETURN count(n) AS count"
SCHEMA_QUERY = "SHOW INDEXES YIELD name, state, owningConstraint RETURN * ORDER BY name"
# One value of each inline type, with zero blocks that the scan must not take for the end of a record.
USER_VALUES_QUERY = """
UNWIND [
  0.0, 4294967296000, '0000000000000000000000000000001', 'a', 'Zoë', [0, 0, 0, 0, 0, 0, 0, 0, 99999],
  [0.0, 0.0], date('1970-01-01'), localtime('23:59:59.999999999'), time('00:00Z'),
  localdatetime('1970-01-01T00:00'), datetime('1970-01-01T00:00Z'), duration('PT0.5S'), point({x: 0, y: 0})
] AS value
CREATE (:Sample {first: value, second: 1, third: value})
"""


def generate_templates():
    for palm in itertools.count(1000):
        with suppress(RejectedImage):
            yield extract(generate_palm_image(palm))


new_templates = generate_templates()


@pytest.fixture(scope="module")
def store_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("erasure") / "store"
    with Store.open(directory, create=True) as store:
        for palm in range(3):
            store.enrol(generate_palm_image(palm), f"kept-{palm}")
        execute_cypher(store, USER_VALUES_QUERY)
    yield directory
    stop_local_servers(directory.parent)


@pytest.fixture
def store(store_directory):
    with Store.open(store_directory) as store:
        yield store


def enrol_new_palm(store):
    template = next(new_templates)
    return store.enrol(template, f"new-{template.sha256[:8]}").template


def enrol_secret(store):
    """Enrol `SECRET_ID`, and return byte strings that only its data contains."""
    stored = store.template(store.enrol(next(new_templates), SECRET_ID).template)
    template, graph = stored.template, stored.template.graph
    store.record_mcs(Pairs(impostors=20))
    execute_cypher(store, "MATCH (s:Subject {id: $id}) SET s.first = $id + '-note'", id=SECRET_ID)
    traces = [
        SECRET_ID,
        stored.id,
        template.sha256,
        template.descriptor.tobytes()[400:440],
        store.profile.scorer.encode_features(graph).tobytes()[200:240],
        store._synchronizer.get_snapshot().basis.project(template.descriptor[None]).tobytes()[:8],
        struct.pack("<I", hash_subject(SECRET_ID)),
    ]
    # Long paths with irrational lengths, since the other values recur in other templates.
    for edge in (graph.arc_lengths * (graph.arc_lengths % 0.5 > 0)).argsort()[-8:]:
        traces.append(struct.pack(">d", graph.arc_lengths[edge]))
        start, stop = graph.path_start[edge : edge + 2]
        traces.append(graph.path_xy[start:stop][:3].astype("<f8").tobytes())
    store.close()
    # A value that never reaches the disk would prove nothing.
    wait_until(lambda: all(find_files_containing(store.directory, trace) for trace in traces))
    return [*traces, TemplateFilter(SECRET_ID).compute_digest()]


def list_generations(store):
    return sorted(store.directory.glob("data-*"))


@contextmanager
def run_concurrently(*actions):
    """Repeat each action in a thread until the block ends, and raise any action's error."""
    is_finished = threading.Event()

    def repeat(action):
        while not is_finished.wait(0.2):
            action()

    with ThreadPoolExecutor(len(actions)) as executor:
        futures = [executor.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            is_finished.set()
    for future in futures:
        future.result()


def test_erasure_in_place_leaves_no_trace_while_store_is_used(store, store_directory):
    traces = enrol_secret(store)
    probe, enrolled_ids = extract(generate_palm_image(1, 2)), []
    with Store.open(store_directory) as eraser, Store.open(store_directory) as other:
        with Store.open(store_directory) as stale:
            enrol_new_palm(stale)  # its index has the subject, and is saved on closing

            def search():
                assert other.identify(probe).match.subject == "kept-1"
                assert other.verify(probe, "kept-1")

            def query():
                assert other.query(FILLER_QUERY) == [{"count": 0}]

            generations, schema = list_generations(eraser), eraser.query(SCHEMA_QUERY)
            with run_concurrently(search, query, lambda: enrolled_ids.append(enrol_new_palm(other))):
                stale.delete(SECRET_ID, defer=True)
                enrolled_count = len(enrolled_ids)
                wait_until(lambda: len(enrolled_ids) > enrolled_count + 5)
                assert eraser.erasure.finish()
        assert list_generations(eraser) == generations
        assert (eraser.erasure.is_pending(), eraser.query(SCHEMA_QUERY)) == (False, schema)
        assert set(enrolled_ids) <= {entry.template for entry in eraser.entries()}
        assert eraser.check() == []
    assert find_files_containing(store_directory, *traces) == []


def test_erasure_in_place_resumes_after_kill(store, store_directory, run_cli):
    traces, generations = enrol_secret(store), list_generations(store)
    schema = execute_cypher(store, SCHEMA_QUERY)
    with Store.open(store_directory) as trainer:
        trainer.train()
        traces.append(trainer.query("MATCH (s:Store) RETURN s.basis AS basis")[0]["basis"][1000:1040])
    assert wait_until(lambda: find_files_containing(store_directory, traces[-1]))
    arguments = ["delete", "--subject", SECRET_ID, "--yes", "--store", str(store_directory)]

    def kill_when(is_due):
        command = [sys.executable, "-m", "graphstore.cli", *arguments]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not ((generations[0] / "overwriting").exists() and is_due()):
                assert process.poll() is None
                time.sleep(0.005)
            process.kill()

    with Store.open(store_directory) as reader:
        kill_when(lambda: execute_cypher(store, FILLER_QUERY) != [{"count": 0}])
        assert reader.query(FILLER_QUERY) == [{"count": 0}]
        kill_when(lambda: execute_cypher(store, SCHEMA_QUERY) != schema)
        assert reader.verify(generate_palm_image(1, 2), "kept-1")
        assert reader.erasure.is_pending()
        assert run_cli(*arguments).exit_code == 0
        assert (reader.erasure.is_pending(), reader.query(SCHEMA_QUERY)) == (False, schema)
        assert reader.check() == []
    assert list_generations(store) == generations
    assert find_files_containing(store_directory, *traces) == []


def test_erasure_stays_in_place_if_new_data_covers_part_of_deleted_data(store, store_directory, caplog):
    traces, generations = enrol_secret(store), list_generations(store)
    # This takes the array records that earlier erasures have freed.
    execute_cypher(store, "CREATE (:Sample {first: $array})", array=bytes(2_000_000))
    with Store.open(store_directory) as deleter:
        deleter.delete(SECRET_ID, defer=True)
    with Store.open(store_directory) as eraser, caplog.at_level(logging.DEBUG, "graphstore"):
        time.sleep(1)  # until Neo4j reuses the records
        enrol_new_palm(eraser)
        assert eraser.erasure.finish()
        assert re.search("live_residue_count=[1-9]", caplog.text)
        assert eraser.check() == []
    assert list_generations(store) == generations
    assert find_files_containing(store_directory, *traces) == []


def test_erasure_in_place_covers_former_attributes_and_held_back_captures(store, store_directory):
    kept_palm, held_palm = (extract(generate_palm_image(palm, 2)) for palm in (0, 1))
    secret_palm, held_id = next(new_templates), f"{SECRET_ID}-Held"
    # One value is stored apart, and one inside a property record.
    attributes = {"address": f"{SECRET_ID}-Street" * 3, "pin": "ÿ" + "Zq~" * 8, "only_here": 1}
    traces = [SECRET_ID, held_palm.sha256, held_palm.descriptor.tobytes()[400:440]]
    store.enrol(secret_palm, SECRET_ID, attributes=attributes)
    store.subjects.set_attributes("kept-2", {"pin": attributes["pin"], "note": "x" * 300, "floor": 2.5})
    for template in held_palm, kept_palm:
        with pytest.raises(HeldBack):
            store.enrol(template, held_id if template is held_palm else "typo", attributes=attributes)
    wait_until(lambda: all(find_files_containing(store_directory, trace) for trace in traces))
    generations = list_generations(store)
    store.subjects.set_attributes(SECRET_ID, {"address": None, "pin": 1})
    expected = store.subjects.set_attributes("kept-2", {"pin": 1, "note": "short", "floor": None})
    store.conflicts.resolve(store.conflicts.list().items[1].id, "move")
    time.sleep(1)  # until Neo4j reuses the records
    enrol_new_palm(store)
    store.delete([SECRET_ID, held_id], defer=True)
    assert store.erasure.finish()
    assert (store.subjects.get("kept-2"), store.check()) == (expected, [])
    assert store.query("MATCH (s:Subject {id: 'kept-2'}) RETURN size(keys(s)) AS count") == [{"count": 3}]
    assert list_generations(store) == generations
    assert find_files_containing(store_directory, *traces) == []


def test_rewrite_copies_concurrent_enrolments(store, store_directory, caplog):
    traces, generations = enrol_secret(store), list_generations(store)
    with Store.open(store_directory) as eraser, caplog.at_level(logging.INFO):
        eraser.delete(SECRET_ID, defer=True)
        enrolled_ids = []

        def hold_back(subject):
            with pytest.raises(HeldBack):
                eraser.enrol(generate_palm_image(0, 4), subject)

        def enrol_and_hold_back():
            eraser.enrol(generate_palm_image(2, 3), "kept-2", attributes={"pin": None, "site": "north"})
            hold_back("during")
            return enrol_new_palm(eraser)

        def enrol_during_copy(done, total):
            # The user data is the last part of the copy.
            progress_calls.append(done)
            if progress_calls.count(total) == 3 and not enrolled_ids:
                with ThreadPoolExecutor(1) as executor:
                    enrolled_ids.append(executor.submit(enrol_and_hold_back).result(timeout=60))

        progress_calls = []
        hold_back("before")
        # Neo4j creates a new property key in a transaction of its own, which would restart the copy.
        eraser.subjects.set_attributes("kept-2", {"pin": 2, "note": "kept", "site": "south"})
        eraser.compact(progress=enrol_during_copy)
        assert eraser.subjects.get("kept-2").attributes == {"note": "kept", "site": "north"}
        conflicts = [eraser.conflicts.get(conflict.id) for conflict in eraser.conflicts.list().items]
        assert [conflict.subject for conflict in conflicts if conflict.graph] == ["before", "during"]
        eraser.delete(["before", "during"], defer=True)
        assert "changed in Cypher" not in caplog.text
        [template_id] = enrolled_ids
        later_id = enrol_new_palm(eraser)
        assert eraser.template(later_id).seq > eraser.template(template_id).seq
        assert eraser.check() == []
    assert list_generations(store) != generations
    assert find_files_containing(store_directory, *traces) == []


def test_rewrite_drops_unused_label_and_keeps_concurrent_cypher_write(store):
    template_id = enrol_new_palm(store)
    execute_cypher(store, "MATCH (t:Template {id: $id}) SET t:Wilhelmina", id=template_id)
    store.delete(template=template_id, defer=True)
    later_ids = []

    def write_once_during_copy(done, total):
        if done == total and not later_ids:
            later_ids.append(enrol_new_palm(store))
            execute_cypher(store, "MATCH (t:Template {id: $id}) SET t.first = 'late'", id=later_ids[0])

    assert store.erasure.finish(write_once_during_copy)
    assert store.query("MATCH (t:Template {first: 'late'}) RETURN t.id AS id") == [{"id": later_ids[0]}]
    assert find_files_containing(store.directory, "Wilhelmina") == []
