"""Subjects and their attributes."""

import json

import pytest

from graphstore import InputError, NotFound, Store, matches_where, normalize_where
from graphstore.storage.repository import attributes, metadata

from support.database import execute_cypher
from support.marked_palms import extract_marked

VALUES = {"int": 3, "text": "3", "float": 3.0, "padded": "003", "true": True, "word": "true", "one": 1}


@pytest.fixture
def enrolled_store(store):
    for palm, subject in enumerate(["Ada", "adam", "bob"]):
        store.enrol(extract_marked(palm), subject, "left")
    return store


def list_ids(store, **arguments):
    return [subject.id for subject in store.subjects.list(**arguments).items]


def test_set_attributes_updates_node_properties(enrolled_store):
    enrolled_store.subjects.set_attributes("bob", {"Home Site": " north ", "floor": 3, "badge": "x"})
    subject = enrolled_store.subjects.set_attributes(" bob", {"badge": None, "floor": "`}) DELETE s"})
    assert subject.attributes == {"floor": "`}) DELETE s", "home_site": "north"}
    assert [(palm.hand, len(palm.templates)) for palm in subject.palms] == [("left", 1)]
    assert enrolled_store.query("MATCH (s:Subject {home_site: 'north'}) RETURN s.id AS id") == [{"id": "bob"}]
    assert "north" not in enrolled_store.audit_log.path.read_text()
    with pytest.raises(NotFound):
        enrolled_store.subjects.set_attributes("nobody", {"floor": 1})


def test_set_attributes_rejects_invalid_input(enrolled_store):
    enrolled_store.subjects.set_attributes("bob", {f"a{index}": index for index in range(32)})
    names = ["id", " ID", "graphstore_import_ref", "", "1a", "a.b", "a`", "__a", "a" * 65, 3, "one_more"]
    values = ["", " ", "\0", "\ud800", "x" * 1025, 2**63, float("nan"), [1], {}, b"x"]
    for changes in [*({name: 1} for name in names), *({"a0": value} for value in values), {"A0": 1, "a0": 2}]:
        with pytest.raises(InputError) as error:
            enrolled_store.subjects.set_attributes("bob", changes)
        assert error.value.code == "invalid_attribute"
    assert len(enrolled_store.subjects.set_attributes("bob", {"a0": None, "one_more": 1}).attributes) == 32


def test_list_pages_and_searches(enrolled_store):
    page = enrolled_store.subjects.list(limit=2)
    assert [subject.id for subject in page.items] == ["Ada", "adam"]
    enrolled_store.delete("adam", defer=True)
    last_page = enrolled_store.subjects.list(page.next_cursor, 1)
    assert ([subject.id for subject in last_page.items], last_page.next_cursor) == (["bob"], None)
    assert list_ids(enrolled_store, search="aD") == ["Ada"]
    for arguments in {"cursor": "?"}, {"limit": 0}, {"limit": 1001}, {"where": {"site": None}}:
        with pytest.raises(InputError):
            enrolled_store.subjects.list(**arguments)


def test_where_compares_text_forms_in_cypher_and_python(store):
    rows = [{"id": subject, "value": value} for subject, value in VALUES.items()]
    execute_cypher(
        store,
        "UNWIND $rows AS row CREATE (s:Subject) SET s = row",
        "CREATE (:Subject {id: 'date', value: date('2020-02-02')}), (:Subject {id: 'list', value: [3]})",
        "CREATE (:Subject {id: 'none'}), (:Subject {id: 'pandas', value: '3.0'})",
        rows=rows,
    )
    subjects = store.subjects.list().items
    for value, expected in [
        (3, ["float", "int", "pandas", "text"]),
        ("3", ["float", "int", "pandas", "text"]),
        ("3.0", ["float", "int", "pandas"]),
        ("003", ["padded"]),
        (True, ["true", "word"]),
        (1, ["one"]),
        ("2020-02-02", ["date"]),
    ]:
        where = {"value": value}
        assert list_ids(store, where=where) == expected
        assert [subject.id for subject in subjects if matches_where(subject.attributes, where)] == expected


def test_matching_seqs_change_with_subject_revision(enrolled_store):
    store, where = enrolled_store, normalize_where({"site": "north", "floor": 3})
    database, seqs = store._database, [entry.seq for entry in store.entries()]
    for subject, floor in ("Ada", 3), ("adam", 4), ("bob", "3"):
        store.subjects.set_attributes(subject, {"site": "north", "floor": floor})
    assert sorted(attributes.list_matching_seqs(database, where)) == [seqs[0], seqs[2]]
    assert attributes.list_matching_seqs(database, where, after_seq=seqs[0]) == [seqs[2]]
    store.subjects.set_attributes("Ada", {"site": "north"})
    assert metadata.read_metadata(database).subject_revision == 3
    store.relabel("bob", to_subject="robert")
    assert metadata.read_metadata(database).subject_revision == 4
    assert list_ids(store, where=where) == ["Ada", "robert"]


def test_attributes_survive_export_and_import(enrolled_store, reset_server, tmp_path):
    expected = enrolled_store.subjects.set_attributes("bob", VALUES)
    enrolled_store.export(tmp_path / "backup.palms")
    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as restored:
        restored.restore(tmp_path / "backup.palms")
        assert json.dumps(restored.subjects.get("bob").to_dict()) == json.dumps(expected.to_dict())
        assert attributes.list_names(restored._database) == set(VALUES)


def test_subjects_commands_set_list_and_show(enrolled_store, run_cli):
    def run(*arguments):
        return run_cli("subjects", *arguments, "--store", enrolled_store.directory)

    assert run("set", "bob", "site=a=b", "badge=007").exit_code == 0
    assert run("set", "bob", "--remove", "site").exit_code == 0
    listed = run("list", "--where", "badge=007", "--format", "jsonl").stdout
    assert json.loads(listed) == {
        "id": "bob",
        "hands": "left",
        "templates": 1,
        "attributes": {"badge": "007"},
    }
    cursor = run("list", "--limit", 2).stderr.split()[-1]
    assert run("list", "--cursor", cursor, "--format", "csv").stdout.splitlines()[1].startswith("bob,")
    assert "attribute.badge  007" in run("show", "bob").stdout
    assert "--where takes NAME=VALUE" in run("list", "--where", "badge").stderr
    for arguments in ["set", "bob"], ["set", "bob", "a=1", "--remove", "a"], ["show", "nobody"]:
        assert run(*arguments).exit_code == 2


def test_padding_of_interrupted_erasure_is_hidden_and_removed_on_open(enrolled_store):
    [row] = execute_cypher(
        enrolled_store,
        "MATCH (s:Subject {id: 'bob'}) SET s.graphstore_padding_0 = '0' RETURN elementId(s) AS id",
    )
    [data_path] = enrolled_store.directory.glob("data-*")
    (data_path / "overwriting").write_text(json.dumps({row["id"]: {"graphstore_padding_0": 2}}))
    assert enrolled_store.subjects.get("bob").attributes == {}
    Store.open(enrolled_store.directory).close()
    rows = execute_cypher(enrolled_store, "MATCH (s:Subject {id: 'bob'}) RETURN keys(s) AS names")
    assert rows == [{"names": ["id"]}]
