"""Export and import."""

import signal
import stat
import subprocess
import sys

import pytest

from graphstore import InputError, Store, StoreUnavailable, generate_palm_image

from support.database import execute_cypher
from support.user_data import add_user_data, dump_user_data

KILLED_EXPORT_SCRIPT = """
import os, signal, sys
from graphstore import Store
Store.open(sys.argv[1]).export(sys.argv[2], progress=lambda done, total: os.kill(os.getpid(), signal.SIGKILL))
"""

PROPERTY_VALUES = """[
  true, 9007199254740993, 1.0, 0.0 / 0.0, -1.0 / 0.0, '=x\\n', [1.5, 2.0], [], $bytes, date('0001-02-03'),
  time('01:02:03.000000004+05:30'), localtime('01:02'), localdatetime('2020-01-02T03:04:05.000000006'),
  datetime('2020-01-02T03:04:05-02:00'), datetime('2020-01-02T03:04:05Z'),
  datetime('2021-10-31T02:30:00.000000007+02:00[Europe/Warsaw]'), duration('P1Y2M-3DT4H5.000000006S'),
  point({x: 1, y: 2, z: 3}), point({latitude: 1, longitude: 2}), [date('2020-01-02')], [duration('PT-0.5S')]
]"""


def interrupt_at(item_count):
    def report_progress(done, total):
        if done == item_count:
            raise KeyboardInterrupt

    return report_progress


def describe_store(store):
    answers = [store.identify(generate_palm_image(palm, 2)).to_dict() for palm in (0, 5, 500)]
    statistics = sorted(store.mcs_stats(), key=lambda row: (row["probe"], row["reference"]))
    basis = store.query("MATCH (s:Store {key: 0}) RETURN s.basis_digest")
    return (
        answers,
        [entry.to_dict() for entry in store.entries()],
        [(row["vertices"], row["edges"], round(row["total_length"], 6)) for row in statistics],
        basis,
    )


def test_restored_store_gives_identical_results(populated_store, reset_server, tmp_path):
    populated_store.relabel("001", to_subject="=\"{0}' <b>\n[red]")
    user_data = add_user_data(populated_store)
    populated_store.train()
    expected, archive_path = describe_store(populated_store), tmp_path / "backup"
    assert populated_store.export(archive_path) == 24
    assert stat.S_IMODE(archive_path.stat().st_mode) == 0o600
    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as restored:
        assert restored.restore(archive_path) == 24
        assert describe_store(restored) == expected
        assert dump_user_data(restored) == user_data
        assert restored.check() == []


def test_archive_keeps_property_types_and_schema(store, reset_server, tmp_path):
    query = """MATCH (n:Value) RETURN valueType(n.value) AS type, toStringOrNull(n.value) AS text,
        CASE WHEN n.value IS :: LIST<ANY> THEN n.value END AS items ORDER BY n.index"""
    execute_cypher(
        store,
        f"WITH {PROPERTY_VALUES} AS items UNWIND range(0, size(items) - 1) AS i "
        "CREATE (:Value {index: i, value: items[i]})",
        "CREATE CONSTRAINT value_index FOR (n:Value) REQUIRE n.index IS UNIQUE",
        bytes=b"\x00\xff",
    )
    expected = store.query(query)
    store.export(tmp_path / "backup")
    execute_cypher(store, "DROP CONSTRAINT value_index")
    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as restored:
        restored.restore(tmp_path / "backup")
        execute_cypher(restored, "DROP CONSTRAINT value_index")  # fails unless it was restored
        assert restored.query(query) == expected


def test_interrupted_import_resumes_without_duplicates(populated_store, reset_server, tmp_path):
    user_data = add_user_data(populated_store)
    populated_store.export(tmp_path / "backup")
    item_count = len((tmp_path / "backup").read_text().splitlines()) - 2
    reports = iter(range(1, item_count + 1))

    def interrupt_at_last_item(done, total):
        if next(reports) == item_count:
            raise KeyboardInterrupt

    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as restored:
        for progress, template_count in (interrupt_at(20), 16), (interrupt_at_last_item, 24):
            with pytest.raises(KeyboardInterrupt):
                restored.restore(tmp_path / "backup", progress=progress)
            assert restored.info().templates == template_count
        assert restored.restore(tmp_path / "backup") == 0
        assert dump_user_data(restored) == user_data
        with pytest.raises(InputError, match="new store"):
            restored.restore(tmp_path / "backup")


@pytest.mark.parametrize("deleted", [[], ["001"], ["001", "002", "003", "004", "005", "006"]])
def test_import_into_used_store_is_refused(populated_store, tmp_path, deleted):
    populated_store.export(tmp_path / "backup")
    if deleted:
        populated_store.delete(deleted)
        populated_store.compact()
    with pytest.raises(InputError, match="new store"):
        populated_store.restore(tmp_path / "backup")
    assert populated_store.info().templates == 24 - 4 * len(deleted)


def test_deletion_cancels_unfinished_import(populated_store, reset_server, tmp_path):
    populated_store.export(tmp_path / "backup")
    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as restored:
        with pytest.raises(KeyboardInterrupt):
            restored.restore(tmp_path / "backup", progress=interrupt_at(20))
        restored.delete("001", defer=True)
        with pytest.raises(InputError, match="new store"):
            restored.restore(tmp_path / "backup")


@pytest.mark.parametrize(
    "damage",
    [
        "MATCH (t)-->(v:Vertex {index: 0}) SET v.x = v.x + 1",
        "REMOVE t.seq",
        "MATCH (p:Palm) WHERE NOT (p)-->(t) WITH p, t LIMIT 1 CREATE (p)-[:HAS_TEMPLATE]->(t)",
    ],
)
def test_incomplete_export_fails_and_keeps_old_archive(populated_store, tmp_path, damage):
    archive_path = tmp_path / "backups" / "backup"
    archive_path.parent.mkdir()
    populated_store.export(archive_path)
    content = archive_path.read_bytes()
    execute_cypher(populated_store, f"MATCH (t:Template) WITH t LIMIT 1 {damage}")
    with pytest.raises(StoreUnavailable, match="1 of 24"):
        populated_store.export(archive_path)
    assert [path.read_bytes() for path in archive_path.parent.iterdir()] == [content]
    assert populated_store.export(archive_path, skip_damaged=True) == 23


def test_killed_export_leaves_no_file(populated_store, tmp_path):
    (tmp_path / "backups").mkdir()
    command = [
        sys.executable,
        "-c",
        KILLED_EXPORT_SCRIPT,
        populated_store.directory,
        tmp_path / "backups" / "backup",
    ]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert list((tmp_path / "backups").iterdir()) == []


def test_export_replaces_only_an_archive_outside_the_store(store, tmp_path):
    (tmp_path / "notes").write_text("text")
    for path in tmp_path / "notes", tmp_path, store.directory / "backup", tmp_path / "missing" / "backup":
        with pytest.raises(InputError):
            store.export(path)
    assert (tmp_path / "notes").read_text() == "text"
    assert store.export(tmp_path / "backup") == store.export(tmp_path / "backup") == 0
