"""Enrolment: storage, idempotence, resumption, concurrent writers and dry runs."""

import json
import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest

from graphstore import (
    HeldBack,
    InputError,
    RejectedImage,
    Store,
    VeinGraph,
    extract,
    preview_enrolment,
    read_source,
)
from graphstore.synthetic import generate_palm_image

from support.database import execute_cypher
from support.manifests import create_rows, create_unrelated_rows, write_manifest

MISFILED_ROWS = [(1, 9, "ada", "left"), *create_rows(1, "bob", "left", [1, 2]), (2, 1, "cy", "left")]


def read_captures(directory, rows):
    return read_source(write_manifest(directory, rows), labelled=True).captures


def test_template_round_trips_as_native_subgraph(store):
    template = extract(generate_palm_image(0))
    outcome = store.enrol(template, "007", "left", session="1")
    stored = store.template(outcome.template)
    for name in "xy", "edges", "path_xy", "path_start":
        assert np.array_equal(getattr(stored.template.graph, name), getattr(template.graph, name))
    assert np.array_equal(stored.template.descriptor, template.descriptor)
    veins = store.query(
        "MATCH (:Subject {id: '007'})-[:HAS_PALM]->(:Palm {hand: 'left'})"
        "-[:HAS_TEMPLATE]->(:Template {session: '1'})-[:HAS_VERTEX]->(a:Vertex)-[e:VEIN]->(b:Vertex) "
        "RETURN a.index AS a, b.index AS b, e.length AS length, a.degree AS degree ORDER BY a, b"
    )
    assert [[vein["a"], vein["b"]] for vein in veins] == template.graph.edges.tolist()
    assert [vein["length"] for vein in veins] == template.graph.lengths.tolist()
    assert [vein["degree"] for vein in veins] == template.graph.degrees[template.graph.edges[:, 0]].tolist()


def test_ingest_is_idempotent_after_relabel(populated_store, palm_directory):
    populated_store.relabel("001", to_subject="Ada")
    # Extraction would refuse every crop as a whole hand, so this also shows that none is extracted.
    summary = populated_store.ingest(palm_directory / "session1.csv", kind="hand")
    assert (summary.added, summary.skipped, summary.problems, summary.outdated) == (0, 24, [], [])
    assert populated_store.enrol(palm_directory / "002/left/session1/1.png", "002").status == "skipped"
    assert populated_store.info().templates == 24


@pytest.mark.parametrize("force", [False, True])
def test_ingest_reports_unreadable_image_and_continues(store, tmp_path, force):
    source = write_manifest(tmp_path, [(palm, 1, palm, "left") for palm in range(3)])
    (tmp_path / "1-1.png").write_bytes(b"not an image")
    reports = []
    summary = store.ingest(source, force=force, progress=lambda *counts: reports.append(counts))
    assert (summary.added, summary.refused) == (2, 1)
    assert summary.problems[0].path == "1-1.png"
    assert "not a PNG" in summary.problems[0].reason
    assert reports == [(1, 3), (2, 3), (3, 3)]


def test_enrol_rejects_blank_image(store):
    with pytest.raises(RejectedImage):
        store.enrol(np.zeros((128, 128), np.uint8), "blank")


def test_subject_prefix_separates_collections(store, tmp_path):
    for palm, site in enumerate(["north", "south"]):
        source = write_manifest(tmp_path / site, [(palm, 1, "1", "left")])
        assert store.ingest(source, subject_prefix=f"{site}-").added == 1
    assert [entry.subject for entry in store.entries()] == ["north-1", "south-1"]


@pytest.mark.parametrize(
    "label", [("", "left"), (7, "left"), (None, "left"), ("a\0", "left"), ("a" * 999, "left"), ("a", "L")]
)
def test_enrol_rejects_invalid_label(store, label):
    with pytest.raises(InputError):
        store.enrol(generate_palm_image(0), *label)


def test_paper_profile_holds_back_only_identical_images(server_uri, tmp_path):
    with Store.open(tmp_path / "paper", create=True, profile="paper", uri=server_uri) as store:
        store.enrol(generate_palm_image(0), "ada", "left")
        store.enrol(generate_palm_image(1), "ada", "left")
        with pytest.raises(HeldBack, match="same image"):
            store.enrol(generate_palm_image(0), "bob")
        rows = [(2, 1, "cy", "left"), (2, 1, "di", "left"), (3, 1, "cy", "left")]
        summary = store.ingest(write_manifest(tmp_path / "source", rows))
        assert [outcome.conflict.subject for outcome in summary.problems] == ["di", "cy"]
        assert store.identify(generate_palm_image(0)).candidates[0].subject == "ada"
        with pytest.raises(InputError, match="cannot be compared"):
            store.identify(extract(generate_palm_image(0)))
    shutil.rmtree(tmp_path / "paper")
    with pytest.raises(InputError, match="paper profile"):
        Store.open(tmp_path / "other", create=True, profile="default", uri=server_uri)


def test_enrol_rejects_template_over_vertex_limit(store):
    graph = VeinGraph.from_chords(np.zeros((2001, 2)), [(0, 1)])
    with pytest.raises(InputError, match="2,000 vertices"):
        store.enrol(replace(extract(generate_palm_image(0)), graph=graph), "007")
    assert store.info().templates == 0


def test_keyboard_interrupt_during_response_propagates(store, monkeypatch):
    def raise_interrupt(self, *arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(socket.socket, "recv_into", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        store.info()
    assert store.enrol(generate_palm_image(0), "007").status == "added"


def test_enrolment_uses_stored_spelling_of_subject(store, tmp_path):
    store.enrol(generate_palm_image(0), "ada", "left")
    execute_cypher(store, "MATCH (s:Subject) SET s.id = 'ada '")
    assert store.enrol(generate_palm_image(0, 2), "ada", "left").subject == "ada "
    assert store.ingest(write_manifest(tmp_path / "source", [(0, 3, "ada", "left")])).added == 1
    assert [entry.subject for entry in store.entries()] == ["ada "] * 3


def test_corrected_session_is_reported(store, tmp_path, run_cli):
    source = write_manifest(tmp_path / "source", [(0, 1, "ada", "left")])
    store.enrol(source.parent / "0-1.png", "ada", "left", session="1", sample="4")
    assert store.ingest(source).outdated == []
    source.write_text("path,subject,hand,session,sample\n0-1.png,ada,left,2,4\n")
    summary = store.ingest(source)
    [outcome] = summary.outdated
    assert (summary.skipped, outcome.outdated_fields) == (1, ("session",))
    assert (
        outcome.reason == "enrolled already with session='1', not '2'; `relabel` with `to_session` changes it"
    )
    assert "`to_sample`" in store.enrol(source.parent / "0-1.png", "ada", "left", sample="5").reason
    result = run_cli("ingest", source, "--store", store.directory)
    assert result.exit_code == 0
    assert "session='1', not '2'" in result.stdout
    assert "--to-session" in result.stderr


def test_resumed_ingest_enrols_both_unknown_palms_and_no_third(store, tmp_path):
    rows = [
        *create_rows(0, "ada", "unknown", [1, 2]),
        *create_unrelated_rows(15),
        *create_rows(1, "ada", "unknown", [1, 2]),
        (2, 1, "ada", "unknown"),
    ]
    outcomes = store.enrol_all(read_captures(tmp_path / "source", rows))
    assert next(outcomes).status == "added"
    outcomes.close()
    assert 0 < store.info().templates < 19
    for _ in range(2):
        summary = store.ingest(tmp_path / "source/labels.csv")
        assert [outcome.path for outcome in summary.problems] == ["2-1.png"]
        assert store.info().templates == 19


def test_ingest_checks_templates_of_concurrent_writer(store, tmp_path):
    rows = [*create_unrelated_rows(16), *[(palm, 1, f"s{palm}", "left") for palm in range(4)]]
    outcomes = store.enrol_all(read_captures(tmp_path / "source", rows))
    next(outcomes)
    store.enrol(generate_palm_image(0, 2), "intruder", "left")
    store.enrol(generate_palm_image(9), "s1", "left")
    store.enrol(tmp_path / "source/2-1.png", "s2", "left")
    results = [(outcome.status, outcome.conflict and outcome.conflict.code) for outcome in outcomes]
    assert results[-4:] == [
        ("held_back", "duplicate_palm"),
        ("held_back", "palm_mismatch"),
        ("skipped", None),
        ("added", None),
    ]


def test_ingest_checks_concurrent_relabel(store, tmp_path):
    store.enrol(generate_palm_image(0, 2), "ada", "left")
    rows = [*create_unrelated_rows(16), (0, 1, "ada", "left")]
    outcomes = store.enrol_all(read_captures(tmp_path / "source", rows))
    next(outcomes)
    store.relabel("ada", to_subject="bob")
    assert list(outcomes)[-1].conflict.subject == "bob"


@pytest.mark.parametrize("force", [False, True])
def test_dry_run_predicts_outcomes_and_writes_nothing(store, tmp_path, force):
    store.enrol(generate_palm_image(2, 2), "di", "left")
    captures = read_captures(tmp_path / "source", [*MISFILED_ROWS, MISFILED_ROWS[1]])
    audit_lines = store.audit_log.path.read_text()
    predicted = list(store.enrol_all(captures, force=force, dry_run=True))
    assert (store.info().templates, store.audit_log.path.read_text()) == (1, audit_lines)
    assert predicted == list(store.enrol_all(captures, force=force))


def test_preview_predicts_outcomes_in_new_store(store, tmp_path):
    captures = read_captures(tmp_path / "source", MISFILED_ROWS)
    assert list(preview_enrolment(captures)) == list(store.enrol_all(captures))


def test_cli_check_creates_no_store(run_cli, tmp_path):
    arguments = "ingest", write_manifest(tmp_path / "source", MISFILED_ROWS), "--store", tmp_path / "store"
    result = run_cli(*arguments, "--dry-run", "--check")
    assert result.exit_code == 1
    assert "1-9.png" in result.stdout
    assert "3 added, 0 enrolled already, 1 held back" in result.stdout
    assert run_cli(*arguments, "--check").exit_code == 2
    assert not (tmp_path / "store").exists()


def test_cli_check_uses_existing_store(store, run_cli, tmp_path):
    store.enrol(generate_palm_image(2, 2), "di", "left")
    source = write_manifest(tmp_path / "source", MISFILED_ROWS)
    result = run_cli(
        "ingest", source, "--store", store.directory, "--dry-run", "--check", "--format", "jsonl"
    )
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert statuses == ["held_back", "added", "added", "held_back"]
    assert store.info().templates == 1
