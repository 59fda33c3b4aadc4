"""The store's own Neo4j. A start takes seconds, so these tests share one store."""

import json
import logging
import os
import shutil
import signal
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import neo4j
import psutil
import pytest

from graphstore import InputError, QueryClient, ServerControl, Store, StoreSettings, StoreUnavailable
from graphstore.storage.connection import Database
from graphstore.storage.directory import StoreDirectory
from graphstore.storage.local_server.server import IDLE_TIMEOUT_VARIABLE
from graphstore.storage.repository import metadata
from graphstore.storage.repository.control_queries import LOCK_STORE_QUERY
from graphstore.storage.timeouts import ConnectionTimeouts
from graphstore.synthetic import generate_palm_image, write_collection

from support.cli_process import CLI_COMMAND
from support.polling import wait_until
from support.query_store import LONG_RUNNING_QUERY


@pytest.fixture(scope="module")
def directory(tmp_path_factory, palm_directory):
    path = tmp_path_factory.mktemp("local") / "my störe"
    with Store.open(path, create=True) as store:
        store.ingest(palm_directory / "session1.csv")
    yield path
    ServerControl(path).stop(kill=True)


@pytest.fixture
def database(directory):
    with closing(Database(StoreDirectory(directory), timeouts=ConnectionTimeouts(silence=4))) as database:
        database.read("RETURN 1")
        yield database


def start_server(directory):
    control = ServerControl(directory)
    control.start()
    return control.get_status()


def wait_for_exit(pid):
    wait_until(lambda: not psutil.pid_exists(pid), timeout=60)


def test_server_is_private_and_listens_on_loopback_only(directory, run_cli):
    login = json.loads(run_cli("db", "connect", "--store", directory, "--format", "jsonl").stdout)
    status = ServerControl(directory).get_status()
    assert (login["uri"], login["password"]) == (status.uri, (directory / "password").read_text().strip())

    sockets = psutil.Process(status.pid).net_connections("inet")
    addresses = [(s.laddr.ip.removeprefix("::ffff:"), s.laddr.port) for s in sockets if not s.raddr]
    assert addresses == [("127.0.0.1", urlsplit(status.uri).port)]
    paths = [directory, *directory.rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_kills_lose_no_acknowledged_template_and_server_restarts_on_its_port(directory, tmp_path):
    manifest = write_collection(tmp_path, subjects=80, sessions=1, samples=1, seed=1)
    command = [*CLI_COMMAND, "ingest", manifest, "--subject-prefix", "k"]
    command += ["--store", directory, "--format", "jsonl"]
    server, acknowledged_ids = start_server(directory), set()

    for target, signal_number in (
        ("ingest", signal.SIGKILL),
        ("ingest", signal.SIGINT),
        ("server", signal.SIGKILL),
    ):
        is_signalled = False
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ingest:
            for row in map(json.loads, ingest.stdout):
                acknowledged_ids.add(row["template"])
                if row["status"] == "added" and not is_signalled:
                    os.kill(server.pid if target == "server" else ingest.pid, signal_number)
                    is_signalled = True
            assert "Traceback" not in ingest.stderr.read()
        with Store.open(directory) as store:
            assert acknowledged_ids <= {entry.template for entry in store.entries()}
            assert store.check() == []

    assert (ingest.returncode, len(acknowledged_ids)) == (0, 160)
    restarted_server = ServerControl(directory).get_status()
    assert restarted_server.uri == server.uri
    assert restarted_server.pid != server.pid


def test_deadlock_is_retried_without_restarting_server(directory, database, caplog):
    caplog.set_level(logging.DEBUG, "graphstore.storage.connection")
    control = ServerControl(directory)
    pid, login, lock_requests = control.get_status().pid, control.get_login(), []
    lock_subjects_query = "MATCH (s:Subject) SET s.lock = true REMOVE s.lock"

    with (
        neo4j.GraphDatabase.driver(login.uri, auth=(login.username, login.password)) as driver,
        driver.session() as session,
        ThreadPoolExecutor(1) as executor,
    ):
        other_transaction = session.begin_transaction()
        other_transaction.run(lock_subjects_query).consume()

        def lock_store_and_commit():
            other_transaction.run(LOCK_STORE_QUERY).consume()
            other_transaction.commit()

        def lock_subjects(transaction):
            if not lock_requests:
                lock_requests.append(executor.submit(lock_store_and_commit))
                wait_until(lambda: database.read("SHOW TRANSACTIONS WHERE status STARTS WITH 'Blocked'"))
            transaction.write(lock_subjects_query)

        database.execute_write(lock_subjects)
        lock_requests[0].result()

    assert "Neo4j attempt failed: Neo.TransientError.Transaction.DeadlockDetected" in caplog.messages
    assert control.get_status().pid == pid


def test_starved_server_is_not_restarted(directory, database):
    process = psutil.Process(ServerControl(directory).get_status().pid)
    with ThreadPoolExecutor(1) as executor:
        query = executor.submit(QueryClient(database).query, LONG_RUNNING_QUERY, timeout=6)
        while not query.done():
            process.suspend()
            time.sleep(1)
            process.resume()
            time.sleep(0.1)
        with pytest.raises(InputError, match="timeout of 6 s"):
            query.result()
    assert ServerControl(directory).get_status().pid == process.pid


def test_hung_server_is_restarted_once_and_keeps_acknowledged_writes(directory, database, caplog):
    seq = database.execute_write(lambda transaction: metadata.reserve_seqs(transaction, 1)[0])
    pid = ServerControl(directory).get_status().pid
    os.kill(pid, signal.SIGSTOP)
    # One client has a pooled connection, and the other has yet to connect.
    new_database = Database(StoreDirectory(directory), timeouts=ConnectionTimeouts(silence=4))
    with closing(new_database), ThreadPoolExecutor(2) as executor:
        assert list(executor.map(metadata.read_last_seq, [database, new_database])) == [seq, seq]
    wait_for_exit(pid)
    assert sum("will be restarted" in message for message in caplog.messages) == 1


def test_copy_is_independent_and_can_be_moved(directory, local_store_directory, monkeypatch):
    start_server(directory)
    shutil.copytree(directory, local_store_directory)
    with Store.open(local_store_directory) as copy, Store.open(directory) as original:
        copy.delete("001", defer=True)
        assert original.identify(generate_palm_image(0, 2))
        assert not copy.identify(generate_palm_image(0, 2))

    pid = ServerControl(local_store_directory).get_status().pid
    moved_directory = local_store_directory.rename(local_store_directory.with_name("moved"))
    wait_for_exit(pid)

    monkeypatch.setenv(IDLE_TIMEOUT_VARIABLE, "2")
    with Store.open(moved_directory) as store:
        pid = ServerControl(moved_directory).get_status().pid
        time.sleep(4)
        assert psutil.pid_exists(pid)  # an open store is a client, so the server is not idle
        assert store.identify(generate_palm_image(2, 2)).match.subject == "002"
    wait_for_exit(pid)


def test_low_disk_space_stops_writes_but_not_searches(directory):
    with Store.open(directory, settings=StoreSettings(min_free_bytes=2**62)) as store:
        with pytest.raises(StoreUnavailable, match="full"):
            store.enrol(generate_palm_image(901), "late")
        with pytest.raises(StoreUnavailable, match="full"):
            store.record_mcs()
        assert store.info().comparisons == 0
        assert store.identify(generate_palm_image(2, 2))


def test_db_commands_start_and_stop_server(directory, run_cli):
    def get_status():
        return json.loads(run_cli("db", "status", "--store", directory, "--format", "jsonl").stdout)["status"]

    assert (run_cli("db", "start", "--store", directory).exit_code, get_status()) == (0, "running")
    assert (run_cli("db", "stop", "--store", directory).exit_code, get_status()) == (0, "stopped")
