"""Review of held-back captures and of the findings of `dedupe`."""

import json

import pytest

from graphstore import HeldBack, InputError, NotFound, Store, StoreSettings

from support.database import execute_cypher
from support.manifests import write_manifest
from support.marked_palms import extract_marked as extract_palm

NODE_COUNT_QUERY = "MATCH (c:GraphstoreConflict) RETURN count(c) AS count"


def hold_back(store, template, subject, hand="left", **options):
    with pytest.raises(HeldBack) as error:
        store.enrol(template, subject, hand, **options)
    return error.value.details["conflict"]


def list_conflict_ids(store, **arguments):
    return [conflict.id for conflict in store.conflicts.list(**arguments).items]


def list_labels(store):
    return [(entry.subject, entry.hand) for entry in store.entries()]


def count_nodes(store):
    return store.query(NODE_COUNT_QUERY)[0]["count"]


@pytest.fixture
def conflict_id(store):
    """A capture of ada's left palm, held back under eve, who is not enrolled."""
    store.enrol(extract_palm(0), "ada", "left", attributes={"site": "north"})
    return hold_back(store, extract_palm(0, 2), "eve", session="2", attributes={"site": "north", "floor": 3})


@pytest.fixture
def finding(store):
    """One palm, enrolled under both ada and eve."""
    store.enrol(extract_palm(0), "ada", "left")
    store.enrol(extract_palm(0, 2), "eve", "left", force=True)
    store.dedupe()
    [conflict] = store.conflicts.list().items
    return conflict


def test_held_capture_is_kept_outside_gallery(store, conflict_id):
    conflict = store.conflicts.get(conflict_id)
    assert (conflict.code, conflict.subject, conflict.template) == ("duplicate_palm", "eve", None)
    assert (conflict.other_template, conflict.score > 60) == (next(store.entries()).template, True)
    assert (conflict.expires - conflict.created).days == 30
    assert conflict.graph.xy.tolist() == extract_palm(0, 2).graph.xy.tolist()
    assert conflict.other_graph.xy.tolist() == extract_palm(0).graph.xy.tolist()
    assert hold_back(store, extract_palm(0, 2), "eve") == conflict_id
    assert [candidate.subject for candidate in store.identify(extract_palm(0, 2)).candidates] == ["ada"]
    assert (store.info().subjects, store.info().templates, len(store.query("graph-sizes"))) == (1, 1, 1)
    assert (store.dedupe(), store.check(), list_conflict_ids(store)) == ([], [], [conflict_id])
    assert "eve" not in store.audit_log.path.read_text()


def test_ingest_keeps_tied_captures_once(store, tmp_path):
    manifest = write_manifest(tmp_path, [(0, 1, "ada", "left"), (0, 2, "eve", "left")])
    assert [outcome.conflict_id for outcome in store.ingest(manifest, dry_run=True).problems] == [None, None]
    assert count_nodes(store) == 0
    for _ in range(2):
        ids = [outcome.conflict_id for outcome in store.ingest(manifest).problems]
        assert ids == list_conflict_ids(store)
    assert (
        store.conflicts.get(ids[0]).other_graph.xy.tolist() == store.conflicts.get(ids[1]).graph.xy.tolist()
    )
    store.conflicts.resolve(ids[0], "different")
    assert store.conflicts.get(ids[1]).other_template == next(store.entries()).template
    store.conflicts.resolve(ids[1], "discard")
    assert [subject.id for subject in store.subjects.list().items] == ["ada"]


def test_captures_beyond_cap_are_not_kept(store, conflict_id):
    with Store.open(store.directory, settings=StoreSettings(max_conflict_count=2)) as capped:
        ids = [hold_back(capped, extract_palm(0, 3), subject) for subject in ("bob", "cy")]
    page = store.conflicts.list(limit=1)
    assert [page.items[0].id, *list_conflict_ids(store, cursor=page.next_cursor), None] == [conflict_id, *ids]


@pytest.mark.parametrize(
    ("action", "arguments", "expected_subjects", "expected_attributes"),
    [
        ("enrol", {}, ["ada", "eve"], {"floor": 3, "site": "north"}),
        ("different", {}, ["ada", "eve"], {"floor": 3, "site": "north"}),
        ("move", {}, ["ada", "ada"], {"site": "north"}),
        ("merge", {}, ["ada", "ada"], {"site": "north"}),
        ("merge", {"subject": "eve"}, ["eve", "eve"], {"floor": 3, "site": "north"}),
    ],
)
def test_resolve_enrols_held_capture(
    store, conflict_id, action, arguments, expected_subjects, expected_attributes
):
    resolution = store.conflicts.resolve(conflict_id, action, **arguments)
    assert list_labels(store) == [(subject, "left") for subject in expected_subjects]
    assert store.subjects.get(resolution.subject).attributes == expected_attributes
    assert store.template(resolution.template).label.session == "2"
    assert store.identify(extract_palm(0, 2)).candidates[0].template == resolution.template
    assert (count_nodes(store), store.check(), store.erasure.is_pending()) == (0, [], False)
    with pytest.raises(NotFound):
        store.conflicts.resolve(conflict_id, action)


def test_refused_resolution_changes_nothing(store, conflict_id):
    store.enrol(extract_palm(1), "bob", "left")
    with pytest.raises(HeldBack):
        store.conflicts.resolve(conflict_id, "move", "bob")
    for arguments in (
        ["ignore"],
        ["move", "eve"],
        ["merge", "bob"],
        ["discard", "ada"],
        ["enrol", None, "left"],
    ):
        with pytest.raises(InputError):
            store.conflicts.resolve(conflict_id, *arguments)
    misfiled_id = hold_back(store, extract_palm(0, 3), "bob")
    with pytest.raises(InputError, match="different palms"):
        store.conflicts.resolve(misfiled_id, "merge")
    with pytest.raises(HeldBack):
        store.conflicts.resolve(misfiled_id, "different")
    assert store.query("MATCH (:Subject)--(s:Subject) RETURN s") == []
    assert (list_conflict_ids(store), store.info().templates) == ([conflict_id, misfiled_id], 2)


def test_different_people_are_not_raised_again(store, finding, tmp_path):
    store.conflicts.resolve(finding.id, "different")
    store.relabel("eve", to_subject="eva")
    assert store.enrol(extract_palm(0, 3), "eva", "left").status == "added"
    assert store.ingest(write_manifest(tmp_path, [(0, 4, "ada", "left"), (0, 5, "eva", "left")])).added == 2
    assert (store.dedupe(), count_nodes(store)) == ([], 0)
    assert hold_back(store, extract_palm(0, 6), "bob")
    store.delete("eva", "left", defer=True)
    assert store.info().subjects == 1


@pytest.mark.parametrize(("action", "template_count"), [("move", 2), ("merge", 2), ("discard", 1)])
def test_resolve_corrects_finding(store, finding, action, template_count):
    store.dedupe()
    assert (list_conflict_ids(store), finding.actions) == (
        [finding.id],
        ["move", "merge", "discard", "different"],
    )
    store.conflicts.resolve(finding.id, action)
    assert list_labels(store) == [(finding.other_subject, "left")] * template_count
    assert (count_nodes(store), store.dedupe()) == (0, [])


def test_conflicts_follow_relabelling(store, finding):
    held_id = hold_back(store, extract_palm(1), "ada", sample="ada-1")
    store.relabel("ada", to_subject="anne")
    held, renamed = map(store.conflicts.get, [held_id, finding.id])
    assert [held.subject, held.other_subject] == ["anne", "anne"]
    assert {renamed.subject, renamed.other_subject} == {"anne", "eve"}
    store.relabel("eve", to_subject="anne", merge=True)
    assert list_conflict_ids(store) == [held_id]
    resolution = store.conflicts.resolve(held_id, "move", "bob")
    assert store.template(resolution.template).label.sample == "bob-1"


def test_enrolment_under_corrected_label_removes_conflict(store, conflict_id):
    store.enrol(extract_palm(0, 2), "ada", "left")
    assert count_nodes(store) == 0


@pytest.mark.parametrize("arguments", [("eve",), ("eve", "left"), ("ada",), ("ada", "left")])
def test_delete_of_either_side_deletes_conflict(store, conflict_id, arguments):
    store.delete(*arguments, defer=True)
    assert (count_nodes(store), store.erasure.is_pending()) == (0, True)


def test_held_capture_outlives_other_template_until_subject_has_none(store, conflict_id):
    new_id = store.enrol(extract_palm(0, 3), "ada", "left", replace=True).template
    conflict = store.conflicts.get(conflict_id)
    assert (conflict.other_template, conflict.other_graph) == (None, None)
    store.delete(template=new_id, defer=True)
    assert count_nodes(store) == 0


def test_where_requires_both_subjects(store, conflict_id):
    north = {"site": "north"}
    store.enrol(extract_palm(1), "bob", "left", attributes={"site": "south"})
    hidden_ids = [
        hold_back(store, extract_palm(1, 2), "cy", attributes=north),
        hold_back(store, extract_palm(0, 3), "bob", attributes=north),
        hold_back(store, extract_palm(0, 3), "eve2"),
    ]
    assert list_conflict_ids(store, where=north) == [conflict_id]
    for hidden_id in hidden_ids:
        with pytest.raises(NotFound):
            store.conflicts.get(hidden_id, north)
        with pytest.raises(NotFound):
            store.conflicts.resolve(hidden_id, "discard", where=north)
    with pytest.raises(NotFound):
        store.conflicts.resolve(conflict_id, "move", "bob", force=True, where=north)


def test_expired_conflict_is_hidden_and_then_erased(store, conflict_id):
    execute_cypher(store, "MATCH (c:GraphstoreConflict) SET c.created = c.created - 29 * 86400")
    assert (list_conflict_ids(store), store.erasure.is_pending()) == ([conflict_id], False)
    execute_cypher(store, "MATCH (c:GraphstoreConflict) SET c.created = c.created - 2 * 86400")
    assert (list_conflict_ids(store), store.erasure.is_pending()) == ([], True)
    store.erasure.close()  # as closing the store does
    assert (count_nodes(store), store.erasure.is_pending()) == (0, False)


def test_conflicts_survive_export_and_import(store, finding, reset_server, tmp_path):
    store.conflicts.resolve(finding.id, "different")
    store.conflicts.set_retention_days(7)
    expected = store.conflicts.get(hold_back(store, extract_palm(0, 3), "bob")).to_dict()
    store.export(tmp_path / "backup.palms")
    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as restored:
        restored.restore(tmp_path / "backup.palms")
        assert (restored.dedupe(), restored.conflicts.get(expected["id"]).to_dict()) == ([], expected)
        assert restored.conflicts.resolve(expected["id"], "enrol").subject == "bob"


def test_conflicts_commands_list_show_and_resolve(store, conflict_id, run_cli, tmp_path):
    def run(*arguments):
        return run_cli(*arguments, "--store", store.directory)

    other_ids = [hold_back(store, extract_palm(0, 3), subject) for subject in ("bob", "cy")]
    listed = run("conflicts", "list", "--where", "site=north", "--format", "jsonl").stdout
    assert json.loads(listed)["id"] == conflict_id
    assert "duplicate_palm" in run("conflicts", "show", conflict_id, "--out", tmp_path / "pair.png").stdout
    assert (tmp_path / "pair.png").stat().st_size
    assert run("delete", "--subject", "eve").exit_code == 2  # it is not confirmed
    assert "no templates" in run("delete", "--subject", "eve", "--yes").stderr
    assert run("conflicts", "resolve", *other_ids, "discard").exit_code == 0
    assert (count_nodes(store), store.erasure.is_pending()) == (0, False)
    assert run("conflicts", "retention", 0).stdout == "0\n"
    assert hold_back(store, extract_palm(0, 3), "bob") is None
