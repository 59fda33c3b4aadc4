"""Batch jobs on a real Dask cluster, compared with the same jobs on local threads."""

import gc
import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
from distributed import Client

from graphstore import InputError, Pairs, Store, StoreUnavailable, extract, read_source
from graphstore.index.snapshot import GallerySnapshot
from graphstore.model.graph import VeinGraph

from support.cluster import WorkerKiller, start_cluster
from support.database import execute_cypher
from support.manifests import create_rows, generate_image, write_manifest
from support.polling import wait_until

PALM_COUNT = 70
# The two labels of palm 0 are first and last, so they are in different batches.
ROWS = [
    *(row for palm in range(PALM_COUNT) for row in create_rows(palm, f"s{palm:03}", "left", [1, 2])),
    (500, 1, "s064", "left"),
    (0, 3, "z", "left"),
]
COMPARISONS_QUERY = """
MATCH (probe)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(reference)
RETURN probe.id AS probe, reference.id AS reference, properties(c) AS properties,
  COLLECT { MATCH (c)-[:HAS_MCS_VERTEX]->(m) RETURN properties(m) ORDER BY m.probe_index } AS vertices
ORDER BY probe, reference
"""
KILLED_CLIENT_SCRIPT = """
import os, signal, sys, graphstore
store = graphstore.Store.open(sys.argv[1])
store.dedupe(scheduler=sys.argv[2], progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("images"), ROWS)


@pytest.fixture(scope="module")
def shared_store(reset_server, manifest, tmp_path_factory):
    """A store of `ROWS`. Each test leaves its templates as they were."""
    directory = tmp_path_factory.mktemp("client") / "store"
    with Store.open(directory, create=True, uri=reset_server()) as store:
        assert store.ingest(manifest, force=True).added == len(ROWS)
        yield store


@pytest.fixture(scope="module")
def cluster(shared_store):
    """Its workers inherit the server's password from the environment."""
    with start_cluster(2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def killer(cluster):
    killer = WorkerKiller(cluster)
    yield killer
    assert killer.has_killed


def run_audited(store, job):
    """Return the job's result, and the audit entries that it added, without their times."""
    offset = store.audit_log.path.stat().st_size
    result = job()
    lines = store.audit_log.path.read_bytes()[offset:].splitlines()
    return result, sorted(json.dumps(json.loads(line) | {"time": None}) for line in lines)


def wait_for_release(client):
    def count_biometric_objects():
        gc.collect()
        objects = gc.get_objects()
        graph_count = sum(type(value) is VeinGraph and len(value.xy) > 0 for value in objects)
        return graph_count + sum(type(value) is GallerySnapshot for value in objects)

    def is_released():
        return not any(client.run(count_biometric_objects, on_error="ignore").values())

    return wait_until(is_released, timeout=30)


def test_identify_equals_local_identify(shared_store, manifest, cluster, client, killer, monkeypatch):
    monkeypatch.chdir(manifest.parent)  # the workers cannot open these relative paths
    probes = [f"{palm}-1.png" for palm in range(PALM_COUNT)]
    probes[1:6] = "missing.png", b"no image", generate_image(900, 1), extract("2-2.png"), manifest

    def identify_probes(progress=lambda done, total: None, **options):
        answers = []
        for answer in shared_store.identify_all(probes, top=2, **options):
            answers.append(answer.to_dict())
            progress(len(answers) + PALM_COUNT // 3, len(probes))
        return answers

    expected = run_audited(shared_store, identify_probes)
    assert {answer["decision"] for answer in expected[0]} >= {"match", "no_match", "rejected"}
    job = partial(identify_probes, killer, scheduler=cluster.scheduler_address)
    assert run_audited(shared_store, job) == expected
    assert wait_for_release(client)


def test_dedupe_equals_local_dedupe(shared_store, cluster, client, killer):
    conflicts = shared_store.dedupe(scheduler=cluster.scheduler_address, progress=killer)
    assert [(conflict.kind, {conflict.subject, conflict.other_subject}) for conflict in conflicts] == [
        ("duplicate", {"s000", "z"}),
        ("contradiction", {"s064"}),
    ]
    assert conflicts == shared_store.dedupe()
    assert wait_for_release(client)


def test_record_mcs_equals_local_recording(shared_store, cluster, client, killer):
    def record_comparisons(**options):
        added_count = shared_store.record_mcs(Pairs(impostors=70), **options)
        comparisons = execute_cypher(shared_store, COMPARISONS_QUERY)
        assert shared_store.clear_mcs() == added_count > 128
        return comparisons

    job = partial(record_comparisons, scheduler=cluster.scheduler_address, progress=killer)
    assert run_audited(shared_store, job) == run_audited(shared_store, record_comparisons)
    assert wait_for_release(client)


def test_label_checks_equal_local_checks(shared_store, manifest, cluster, client, killer):
    rows = [
        *create_rows(600, "first", "left", [1, 2]),
        *((palm, 4, f"s{palm:03}", "left") for palm in range(2, 60)),
        (1, 4, "stored twice", "left"),
        (601, 1, "s065", "left"),
        (600, 3, "last", "left"),
    ]
    captures = read_source(write_manifest(manifest.parent, rows), labelled=True).captures

    def kill_during_checks(done, total):
        if done > total / 3 + 1:  # the first third is the extraction
            killer(done, total)

    outcomes = list(
        shared_store.enrol_all(
            captures, scheduler=cluster.scheduler_address, dry_run=True, progress=kill_during_checks
        )
    )
    assert {outcome.subject: outcome.conflict.code for outcome in outcomes if outcome.conflict} == {
        "stored twice": "duplicate_palm",
        "s065": "palm_mismatch",
        "last": "duplicate_palm",
    }
    assert outcomes == list(shared_store.enrol_all(captures, dry_run=True))
    assert wait_for_release(client)


def test_workers_release_gallery_of_killed_client(shared_store, cluster, client):
    command = [sys.executable, "-c", KILLED_CLIENT_SCRIPT, shared_store.directory, cluster.scheduler_address]
    assert subprocess.run(command, check=False).returncode == -9
    assert wait_for_release(client)


def test_identify_logs_no_id_that_was_deleted_meanwhile(shared_store, cluster):
    template = extract(generate_image(700, 1))
    shared_store.enrol(replace(template, sha256="0" * 64), "leaver", "left")
    answers = shared_store.identify_all([template] * 17, top=1, scheduler=cluster.scheduler_address)
    assert next(answers).match.subject == "leaver"
    shared_store.delete("leaver", defer=True)
    _, entries = run_audited(shared_store, partial(list, answers))
    assert len(entries) == 1
    assert "leaver" not in entries[0]


def test_worker_without_password_fails_job_at_once(shared_store, tmp_path, cluster, client):
    def set_password(password):
        client.run(lambda: os.environ.update(NEO4J_PASSWORD=password))

    source = write_manifest(tmp_path, [(800, 1, "new", "left")])
    client.wait_for_workers(2)
    set_password("")
    try:
        with pytest.raises(StoreUnavailable, match=r"Dask worker on .* NEO4J_PASSWORD") as caught:
            shared_store.ingest(source, scheduler=cluster.scheduler_address, progress=pytest.fail)
    finally:
        set_password(os.environ["NEO4J_PASSWORD"])
    assert caught.value.code == "worker_store_unavailable"


def test_commands_take_scheduler(shared_store, manifest, cluster, run_cli):
    for command in ["identify", manifest.with_name("3-1.png")], ["dedupe"]:
        arguments = *command, "--store", shared_store.directory, "--format", "jsonl"
        output = run_cli(*arguments, "--scheduler", cluster.scheduler_address).stdout
        assert output == run_cli(*arguments).stdout != ""
    arguments = "mcs", "record", "--store", shared_store.directory, "--subject", "s003"
    assert "1 comparisons added" in run_cli(*arguments, "--scheduler", cluster.scheduler_address).output
    assert shared_store.clear_mcs() == 1


def test_local_store_runs_only_extraction_on_cluster(local_store_directory, tmp_path, cluster):
    address = cluster.scheduler_address
    source = write_manifest(
        tmp_path / "source", [*create_rows(0, "ada", "left", [1, 2]), (0, 3, "bob", "left")]
    )
    with Store.open(local_store_directory, create=True) as store:
        summary = store.ingest(source, scheduler=address)
        assert (summary.added, summary.held_back) == (2, 1)
        for job in store.dedupe, store.record_mcs, lambda **options: list(store.identify_all([], **options)):
            with pytest.raises(InputError, match="cannot reach this store's local Neo4j") as caught:
                job(scheduler=address)
            assert (caught.value.code, caught.value.parameters) == ("scheduler_requires_uri", ("scheduler",))
