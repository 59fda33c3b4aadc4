"""Transactions, retries and network faults, on a real Neo4j."""

import logging
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import neo4j
import pytest
from neo4j.exceptions import Neo4jError

from graphstore import InputError, QueryClient, Store, StoreUnavailable
from graphstore.storage.connection import Database
from graphstore.storage.directory import GenerationRef, StoreDirectory
from graphstore.storage.driver import MAX_ROUTING_TABLE_AGE_SECONDS
from graphstore.storage.repository import metadata
from graphstore.storage.repository.control_queries import LOCK_STORE_QUERY
from graphstore.storage.timeouts import ConnectionTimeouts

from support.polling import wait_until
from support.tcp_proxy import TcpProxy

SHORT_TIMEOUTS = ConnectionTimeouts(silence=2, routing_retry=1)
ENDLESS_QUERY = "UNWIND range(1, 1000000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a % b) AS endless"
SCHEMES = ["bolt", "neo4j"]


@pytest.fixture
def open_database(store, tmp_path_factory):
    """A function that connects to `store` through `uri`, from a separate directory."""
    with ExitStack() as stack:

        def open_database(uri=store.uri, **options):
            directory = StoreDirectory(tmp_path_factory.mktemp("client"))
            database = Database(directory, GenerationRef("data", uri), **options)
            stack.enter_context(closing(database)).read("RETURN 1")
            return database

        yield open_database


@pytest.fixture
def proxy(server_uri):
    with TcpProxy(server_uri) as proxy:
        yield proxy


@pytest.fixture
def follower_proxy(proxy, server_uri):
    """Makes routing tables list two servers: `proxy` as the leader, and this one as the reader."""
    with TcpProxy(server_uri) as follower:
        follower.ports_by_role = proxy.ports_by_role
        proxy.ports_by_role.update(WRITE=proxy.port, READ=follower.port, ROUTE=follower.port)
        yield follower


def reserve_seq(database):
    return database.execute_write(lambda transaction: metadata.reserve_seqs(transaction, 1)[0])


def count_endless_queries(store):
    return len(store.query("SHOW TRANSACTIONS WHERE currentQuery ENDS WITH 'AS endless'"))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_read_refuses_write(store, open_database, proxy, scheme):
    with pytest.raises(StoreUnavailable, match="read access mode"):
        open_database(proxy.get_uri(scheme)).read("CREATE (:Site)")
    assert store.query("MATCH (s:Site) RETURN s") == []


def test_write_lock_excludes_other_directories_without_deadlock(open_database, caplog):
    databases, write_count = [open_database() for _ in range(6)], 25
    caplog.set_level(logging.DEBUG, "graphstore.storage.connection")

    def increment_seq(transaction):  # two statements, so only the lock prevents a lost update
        metadata.set_last_seq(transaction, metadata.read_last_seq(transaction) + 1)
        metadata.reserve_seqs(transaction, 1)

    def write_repeatedly(database):
        for _ in range(write_count):
            database.execute_write(increment_seq)

    with ThreadPoolExecutor(len(databases)) as executor:
        list(executor.map(write_repeatedly, databases))
    assert metadata.read_last_seq(databases[0]) == 2 * write_count * len(databases)
    assert caplog.messages == []  # each failed attempt is logged


def test_read_succeeds_while_profiler_keeps_frames(store):
    frames = []
    sys.setprofile(lambda frame, event, argument: frames.append(frame))
    try:
        [record] = store._database.read("RETURN range(1, 100000) AS numbers")
    finally:
        sys.setprofile(None)
    assert len(record["numbers"]) == 100_000


def test_read_sends_one_request(open_database, proxy):
    database = open_database(proxy.get_uri())
    proxy.requests.clear()
    for _ in range(5):
        database.read("RETURN 1")
    assert len(proxy.requests) == 5


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("operation", ["read", "write", "large write"])
def test_silent_server_fails_and_later_recovers(open_database, proxy, scheme, operation):
    database = open_database(proxy.get_uri(scheme), timeouts=SHORT_TIMEOUTS)

    def write_large_parameter(transaction):
        proxy.pause()
        transaction.write("RETURN size($data)", data=bytes(20_000_000))  # exceeds the sockets' buffers

    with pytest.raises(StoreUnavailable, match="no response within 2 s"):
        if operation == "large write":
            database.execute_write(write_large_parameter)
        elif operation == "write":
            proxy.pause()
            reserve_seq(database)
        else:
            proxy.pause()
            database.read("RETURN 1")
    proxy.resume()
    wait_until(lambda: is_readable(database), timeout=60)
    assert reserve_seq(database) == 1


def is_readable(database):
    try:
        return database.read("RETURN true")[0][0]
    except StoreUnavailable:
        return False


def test_silent_server_fails_running_query(store, open_database, proxy):
    client = QueryClient(open_database(proxy.get_uri(), timeouts=SHORT_TIMEOUTS))
    with ThreadPoolExecutor(1) as executor:
        query = executor.submit(client.query, ENDLESS_QUERY)
        wait_until(lambda: count_endless_queries(store))
        proxy.pause()
        with pytest.raises(StoreUnavailable, match="no response"):
            query.result()


def test_silent_server_fails_stream(open_database, proxy):
    records = open_database(proxy.get_uri(), timeouts=SHORT_TIMEOUTS).stream(
        "UNWIND range(1, 100) AS n RETURN n", fetch_size=10
    )
    assert next(records)["n"] == 1
    proxy.pause()
    with pytest.raises(StoreUnavailable, match="no response"):
        list(records)


def test_wait_for_write_lock_outlasts_silence_timeout(store, open_database):
    database = open_database(timeouts=SHORT_TIMEOUTS)
    with (
        ThreadPoolExecutor(1) as executor,
        neo4j.GraphDatabase.driver(store.uri, auth=("neo4j", os.environ["NEO4J_PASSWORD"])) as driver,
        driver.session() as session,
    ):
        with session.begin_transaction() as transaction:
            transaction.run(LOCK_STORE_QUERY).consume()
            write = executor.submit(reserve_seq, database)
            time.sleep(2 * SHORT_TIMEOUTS.silence)
            assert not write.done()
        assert write.result() == 1


def test_long_query_outlasts_silence_timeout_and_stops_at_its_own(store, open_database):
    client = QueryClient(open_database(timeouts=SHORT_TIMEOUTS))
    with pytest.raises(InputError, match="timeout of 4 s"):
        client.query(ENDLESS_QUERY, timeout=4)
    wait_until(lambda: not count_endless_queries(store), timeout=60)


def test_timeout_does_not_depend_on_server(open_database, proxy):
    client = QueryClient(open_database(proxy.get_uri()))
    client.query("UNWIND range(1, 5000) AS n RETURN n")
    with client.stream("UNWIND range(1, 5000) AS n RETURN n", timeout=2) as records:
        assert next(records) == {"n": 1}
        proxy.pause()
        with pytest.raises(InputError, match="timeout of 2 s"):
            list(records)
    proxy.resume()
    assert client.query("RETURN 1 AS n") == [{"n": 1}]


def test_timeout_applies_to_its_own_query_only(store):
    with store.stream("UNWIND range(1, 5000) AS n RETURN n", timeout=2) as records:
        next(records)
        time.sleep(2)
        assert store.info().templates == 0
        with pytest.raises(InputError, match="timeout"):
            list(records)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_server_that_stays_down_is_unavailable(open_database, proxy, scheme):
    database = open_database(proxy.get_uri(scheme), timeouts=SHORT_TIMEOUTS)
    proxy.drop_connections()
    with pytest.raises(StoreUnavailable, match="Check that it is running"):
        reserve_seq(database)


def test_ingest_survives_routing_outage(proxy, palm_directory, tmp_path):
    with Store.open(tmp_path / "routed", create=True, uri=proxy.get_uri("neo4j")) as store:

        def start_outage():
            wait_until(lambda: proxy.count_requests("SET s.last_seq"))
            proxy.drop_connections()
            time.sleep(2)
            proxy.resume()

        with ThreadPoolExecutor(1) as executor:
            outage = executor.submit(start_outage)
            store.ingest(palm_directory / "session1.csv")
            outage.result()
        assert (store.info().templates, store.check()) == (24, [])


def test_write_is_retried_after_not_a_leader(open_database, proxy):
    # One server cannot lose an election, so the error is constructed as the driver would.
    errors = [Neo4jError._hydrate_neo4j(code="Neo.ClientError.Cluster.NotALeader") for _ in range(4)]

    def reserve_seq_on_leader(transaction):
        seq = metadata.reserve_seqs(transaction, 1)[0]
        if errors:
            raise errors.pop()
        return seq

    assert open_database(proxy.get_uri("neo4j")).execute_write(reserve_seq_on_leader) == 1


def test_cluster_reads_use_leader_with_read_mode_and_bookmarks(open_database, proxy, follower_proxy):
    database = open_database(proxy.get_uri("neo4j"))
    reserve_seq(database)
    database.read("RETURN 'first read'")
    assert (proxy.count_requests("first read"), follower_proxy.count_requests("first read")) == (1, 0)
    assert any(b"first read" in request and b"bookmarks" in request for request in proxy.requests)
    with pytest.raises(StoreUnavailable, match="read access mode"):
        database.read("CREATE (:Site)")

    proxy.ports_by_role.update(WRITE=follower_proxy.port, READ=proxy.port)
    time.sleep(MAX_ROUTING_TABLE_AGE_SECONDS)
    database.read("RETURN 'second read'")
    assert (proxy.count_requests("second read"), follower_proxy.count_requests("second read")) == (0, 1)


@pytest.mark.parametrize("fault", [TcpProxy.drop_connections, TcpProxy.pause])
def test_cluster_write_waits_for_new_leader(open_database, proxy, follower_proxy, fault):
    database = open_database(proxy.get_uri("neo4j"), timeouts=SHORT_TIMEOUTS)
    fault(proxy)
    election = threading.Timer(3, proxy.ports_by_role.update, kwargs={"WRITE": follower_proxy.port})
    election.start()
    assert reserve_seq(database) == 1
    assert follower_proxy.count_requests("SET s.last_seq") == 1
