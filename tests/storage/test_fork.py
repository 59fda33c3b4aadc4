"""A store that was opened before a fork, as under a pre-forking web server."""

import gc
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from graphstore import InputError, QueryClient, Store, StoreUnavailable
from graphstore.synthetic import generate_palm_image

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")

CHILD_TIMEOUT_SECONDS = 300


def start_child(function, *arguments):
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments, daemon=True)
    child.start()
    return child


def assert_children_succeed(*children):
    for child in children:
        child.join(CHILD_TIMEOUT_SECONDS)
        child.kill()
    assert [child.exitcode for child in children] == [0] * len(children)


def test_store_works_in_children_and_parent(store):
    store.enrol(generate_palm_image(0), "parent")
    assert next(store.identify_all([generate_palm_image(0, 2)]))

    def enrol_and_search(seed):
        store.enrol(generate_palm_image(seed), f"child {seed}")
        answers = store.identify_all([generate_palm_image(0, 2), generate_palm_image(seed, 2)])
        assert [answer.match.subject for answer in answers] == ["parent", f"child {seed}"]
        store.close()

    assert_children_succeed(*[start_child(enrol_and_search, seed) for seed in (1, 2)])
    assert store.identify(generate_palm_image(2, 2)).match.subject == "child 2"
    assert store.audit_log.path.read_text().count('"action": "enrol"') == 3


def list_connected_addresses():
    return {connection.laddr for connection in psutil.Process().net_connections("tcp") if connection.raddr}


def test_child_leaves_parent_connection_intact(store):
    earlier_addresses = list_connected_addresses()  # other tests' clients may still be connected
    with QueryClient.open(store.directory) as client:
        records = client.stream("UNWIND range(1, 5000) AS n RETURN n")
        assert next(records) == {"n": 1}
        client_addresses = list_connected_addresses() - earlier_addresses
        assert client_addresses

        def query_and_close():
            assert not client_addresses & list_connected_addresses()
            with pytest.raises(StoreUnavailable):
                list(records)
            assert client.query("RETURN 1 AS n") == [{"n": 1}]
            client.close()
            gc.collect()

        assert_children_succeed(start_child(query_and_close))
        assert [record["n"] for record in records] == list(range(2, 5001))


def test_child_does_not_inherit_locks_of_other_threads(store):
    store.enrol(generate_palm_image(0), "parent")
    has_locks, has_forked = threading.Event(), threading.Event()

    def hold_locks():
        with (
            store._database.directory.lock_for_writing(),
            store._synchronizer._lock.get(),
            store.audit_log._lock.get(),
            store._database._connector._state.get().lock,
        ):
            has_locks.set()
            has_forked.wait()

    with ThreadPoolExecutor(1) as executor:
        executor.submit(hold_locks)
        assert has_locks.wait(CHILD_TIMEOUT_SECONDS)
        child = start_child(store.enrol, generate_palm_image(1), "child")
        has_forked.set()
    assert_children_succeed(child)
    assert store.info().templates == 2


def test_closing_in_child_leaves_erasure_to_parent(store):
    store.enrol(generate_palm_image(0), "erased")
    with Store.open(store.directory) as parent_store:
        parent_store.delete("erased")
        assert_children_succeed(start_child(parent_store.close))
        assert parent_store.erasure.is_pending()
    assert not store.erasure.is_pending()


def test_child_cannot_resume_parallel_iterator(store):
    answers = store.identify_all([generate_palm_image(0)] * 3)
    next(answers)

    def resume_iterator():
        with pytest.raises(InputError, match="before a fork"):
            next(answers)

    assert_children_succeed(start_child(resume_iterator))
    assert len(list(answers)) == 2
