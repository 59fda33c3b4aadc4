"""Batch extraction on threads and on Dask, directly and through the operations that use it."""

from contextlib import nullcontext

import pytest

import graphstore
from graphstore.errors import RejectedImage
from graphstore.model.codec import encode_template
from graphstore.operations.batch_extraction import extract_all
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.captures import read_source
from graphstore.synthetic import write_collection

from support.cluster import WorkerKiller, start_cluster

TEMPLATES_QUERY = """
MATCH (s:Subject)-[:HAS_PALM]->(p)-[:HAS_TEMPLATE]->(t)
RETURN s.id, p.hand, t.id, t.session, t.sha256, t.quality, t.descriptor,
  COLLECT { MATCH (t)-[:HAS_VERTEX]->(v) RETURN properties(v) ORDER BY v.index } AS vertices,
  COLLECT { MATCH (t)-[:HAS_VERTEX]->(a)-[e:VEIN]->(b) RETURN e.path ORDER BY a.index, b.index } AS veins
ORDER BY t.seq
"""


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("palms")
    manifest = write_collection(directory, subjects=16, sessions=2, samples=3)
    (directory / "002/left/session1/1.png").write_bytes(b"not an image")
    (directory / "003/left/session1/1.png").unlink()
    return manifest


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2) as cluster:
        yield cluster


def test_extract_all_reports_rejections_and_continues(manifest):
    captures = read_source(manifest, labelled=True).captures[:40]
    results = list(extract_all(captures, DEFAULT_PROFILE))
    assert [capture for capture, _ in results] == captures
    reasons = {
        capture.label.subject: str(result) for capture, result in results if isinstance(result, RejectedImage)
    }
    assert reasons.keys() == {"002", "003"}
    assert "not a PNG" in reasons["002"]
    assert "No such file" in reasons["003"]


def test_extract_all_survives_killed_worker(manifest, cluster):
    captures = read_source(manifest, labelled=True).captures[40:]
    killer = WorkerKiller(cluster)

    def generate_captures():
        for index, capture in enumerate(captures):
            killer(index, len(captures))
            yield capture

    results = extract_all(generate_captures(), DEFAULT_PROFILE, scheduler=cluster.scheduler_address)
    actual = [encode_template(template) for _, template in results]
    assert killer.has_killed
    assert actual == [encode_template(template) for _, template in extract_all(captures, DEFAULT_PROFILE)]


def test_evaluate_survives_killed_worker(manifest, cluster):
    killer = WorkerKiller(cluster)
    report = graphstore.evaluate(
        manifest, scheduler=cluster.scheduler_address, progress=lambda _: nullcontext(killer)
    )
    assert killer.has_killed
    assert report == graphstore.evaluate(manifest)


def test_ingest_on_dask_equals_local_ingest(manifest, cluster, reset_server, tmp_path):
    def ingest_session(name, **options):
        with graphstore.Store.open(tmp_path / name, create=True, uri=reset_server()) as store:
            summary = store.ingest(manifest.with_name("session1.csv"), **options)
            return summary, [dict(record) for record in store.query(TEMPLATES_QUERY)]

    summary, records = ingest_session("local")
    assert (summary.added, summary.refused, len(records)) == (94, 2, 94)
    assert ingest_session("dask", scheduler=cluster.scheduler_address) == (summary, records)
