"""Deletion, and erasure on a server that the user runs."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest

from graphstore import Archive, InputError, Label, NotFound, Store, VeinGraph, extract, generate_palm_image
from graphstore.model.template import create_stored_template
from graphstore.operations.loading import ContentLoader

from support.database import execute_cypher
from support.files import find_files_containing


def read_audit_log(store):
    return [json.loads(line) for line in store.audit_log.path.read_text().splitlines()]


def read_descriptors(store):
    return np.array([store.template(entry.template).template.descriptor for entry in store.entries()])


def test_delete_removes_subject_palm_or_template_with_comparisons(populated_store):
    populated_store.record_mcs()
    assert populated_store.delete("001") == 4
    assert populated_store.delete("002", "left") == 2
    assert populated_store.delete(template=next(populated_store.entries("003")).template) == 1
    assert [palm for palm in range(5) if populated_store.identify(generate_palm_image(palm, 2))] == [3, 4]
    info = populated_store.info()
    assert (info.subjects, info.palms, info.templates, info.pending_erasure) == (5, 9, 17, True)
    assert populated_store.query("MATCH (c:Comparison {genuine: true}) RETURN count(c) AS count") == [
        {"count": 8}
    ]
    assert populated_store.check() == []
    assert populated_store.delete("001") == 0  # as when a killed deletion is repeated
    with pytest.raises(NotFound):
        populated_store.delete("nobody")
    with pytest.raises(InputError):
        populated_store.delete(hand="left")


def test_deleting_several_subjects_is_atomic(populated_store):
    with pytest.raises(NotFound):
        populated_store.delete(["001", "nobody"])
    assert populated_store.info().templates == 24
    assert populated_store.delete(["001", "002", "001"]) == 8


def test_subject_without_palm_can_be_deleted(store):
    execute_cypher(store, "CREATE (:Subject {id: 'registered', age: 41})")
    assert store.delete("registered") == 0
    assert (store.info().subjects, store.info().pending_erasure) == (0, True)


def test_closing_erases_directory_and_names_what_the_server_keeps(populated_store, caplog):
    populated_store.relabel("001", to_subject="secret-name")
    populated_store.delete("secret-name")
    populated_store.close()
    assert "query.log" in caplog.text
    assert find_files_containing(populated_store.directory, "secret-name", '"001"') == []
    assert not list(populated_store.directory.glob("data-*/*"))
    with Store.open(populated_store.directory) as store:
        assert not store.info().pending_erasure
        assert store.identify(generate_palm_image(2, 2))


def test_other_directory_follows_erasure_when_opened(store, server_uri, tmp_path):
    with Store.open(tmp_path / "other", create=True, uri=server_uri) as other:
        template_id = other.enrol(generate_palm_image(0), "secret-name").template
    store.delete("secret-name")
    store.compact()
    assert find_files_containing(other.directory, "secret-name")
    Store.open(other.directory).close()
    assert find_files_containing(other.directory, "secret-name", template_id) == []
    assert not list(other.directory.glob("data-*/sketches.bin"))


def test_library_logs_changes_and_decisions(store):
    store.enrol(generate_palm_image(0), "ada")
    store.identify(generate_palm_image(0, 2))
    store.relabel("ada", to_subject="bo")
    store.delete("bo", defer=True)
    assert [(entry["action"], entry["subjects"], entry["token"]) for entry in read_audit_log(store)] == [
        ("enrol", ["ada"], None),
        ("identify", ["ada"], None),
        ("relabel", ["ada", "bo"], None),
        ("delete", ["bo"], None),
    ]


def test_erasure_keeps_log_entries_of_renamed_subject(store):
    store.enrol(generate_palm_image(0), "old-name")
    store.enrol(generate_palm_image(1), "erased")
    store.verify(generate_palm_image(5), "old-name")  # logs the subject, and no template
    store.relabel("old-name", to_subject="new-name")
    store.delete("erased")
    store.compact()
    assert [entry["subjects"] for entry in read_audit_log(store)] == [
        ["new-name"],
        [None],
        ["new-name"],
        ["new-name", "new-name"],
        [None],
        [],
    ]


def test_incomplete_log_line_does_not_corrupt_the_next(store):
    store.audit_log.path.write_text('{"time": "20')
    store.identify(generate_palm_image(0))
    assert json.loads(store.audit_log.path.read_text().splitlines()[-1])["action"] == "identify"


def test_basis_does_not_depend_on_deleted_template(populated_store, tmp_path):
    def load_mean(basis):
        return np.load(io.BytesIO(basis))["mean"]

    populated_store.train()
    populated_store.delete(template=next(populated_store.entries()).template, defer=True)
    expected = pytest.approx(read_descriptors(populated_store).mean(0), abs=1e-3)
    populated_store.export(tmp_path / "backup")
    assert load_mean(Archive.verify(tmp_path / "backup").parameters.basis) == expected
    populated_store.compact()
    assert load_mean(populated_store.query("MATCH (s:Store) RETURN s.basis AS basis")[0]["basis"]) == expected
    populated_store.delete(["001", "002", "003", "004", "005", "006"])
    populated_store.compact()
    assert populated_store.info().basis == "shipped"


def test_former_subject_id_is_removed_from_sources(populated_store, tmp_path):
    def list_sources(subject):
        return {entry.source for entry in populated_store.entries(subject)}

    populated_store.relabel("001", to_subject="renamed")
    assert list_sources("renamed") == {None}
    # Earlier releases kept the source when they relabelled.
    execute_cypher(populated_store, "MATCH (s:Subject {id: '002'}) SET s.id = 'moved'")
    populated_store.export(tmp_path / "backup")
    sources = [
        json.loads(line).get("source") or "" for line in (tmp_path / "backup").read_text().splitlines()
    ]
    assert {source[:3] for source in sources} == {"", "003", "004", "005", "006"}
    populated_store.compact()
    assert list_sources("moved") == {None}
    assert None not in list_sources("003")


def test_large_deletion_is_validated_first_and_committed_in_batches(store):
    graph = VeinGraph.from_chords(np.array([[9, 20], [70, 90], [140, 31]]), np.array([[0, 1], [1, 2]]))
    template = replace(extract(generate_palm_image(0)), graph=graph)
    stored_templates = [
        create_stored_template(
            Label(f"s{index // 70}", "left"), None, replace(template, sha256=f"{index:064}")
        )
        for index in range(280)
    ]
    loader = ContentLoader(store._database, store._synchronizer, keep_seqs=False)
    loader.load_templates(stored_templates)
    with pytest.raises(NotFound):
        store.delete(["s0", "s1", "s2", "nobody"], defer=True)
    assert store.info().templates == 280
    assert store.delete(["s0", "s1", "s2", "s0"], defer=True) == 210
    assert {entry.subject for entry in store.entries()} == {"s3"}
