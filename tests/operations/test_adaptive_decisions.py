"""A store's decisions on marked sensors, and its reports of their patterns."""

import json

import pytest
from PIL import Image

from graphstore import HeldBack, Store, evaluate

from support.database import execute_cypher
from support.marked_palms import extract_marked, generate_marked_image

PALM_COUNT = 14
IMPOSTORS = range(PALM_COUNT, PALM_COUNT + 4)


def enrol_palms(store, palms, mark=None, **options):
    for palm in palms:
        store.enrol(extract_marked(palm, 1, mark), str(palm), "left", **options)


def write_manifest(directory, mark, sessions):
    lines = ["path,subject,hand,session"]
    for session in sessions:
        for palm in range(PALM_COUNT):
            Image.fromarray(generate_marked_image(palm, session, mark)).save(
                directory / f"{palm}-{session}.png"
            )
            lines.append(f"{palm}-{session}.png,{palm},left,{session}")
    (directory / "manifest.csv").write_text("\n".join(lines))
    return directory / "manifest.csv"


def assert_decisions_are_correct(store, mark):
    for palm in range(3):
        probe = extract_marked(palm, 2, mark)
        assert store.identify(probe).match.subject == str(palm)
        assert store.verify(probe, str(palm))
    for palm in IMPOSTORS:
        probe = extract_marked(palm, 1, mark)
        assert store.identify(probe).decision == "no_match"
        assert not store.verify(probe, "0")


def test_marked_store_decides_correctly_and_checks_labels(store):
    enrol_palms(store, range(PALM_COUNT), "caption")
    assert_decisions_are_correct(store, "caption")
    assert store.identify(extract_marked(0, 2)).match.subject == "0"  # the mark was wiped off
    assert store.dedupe() == []
    with pytest.raises(HeldBack, match="already enrolled"):
        store.enrol(extract_marked(0, 2, "caption"), "alias", "left")
    with pytest.raises(HeldBack):
        store.enrol(extract_marked(IMPOSTORS[0], 1, "caption"), "0", "left")
    store.enrol(extract_marked(0, 2, "caption"), "alias", "left", force=True)
    assert [{conflict.subject, conflict.other_subject} for conflict in store.dedupe()] == [{"0", "alias"}]


def test_single_marked_enrolment_does_not_admit_marked_impostors(store):
    enrol_palms(store, range(1, PALM_COUNT))
    enrol_palms(store, [0], "caption")
    assert_decisions_are_correct(store, "caption")


def test_crops_stored_without_placement_are_protected(store):
    enrol_palms(store, range(PALM_COUNT), "caption")
    execute_cypher(store, "MATCH (t:Template) REMOVE t.placement")
    assert store.template(next(iter(store.entries())).template).template.graph.placement.image_size is None
    assert_decisions_are_correct(store, "caption")
    assert [pattern.kind for pattern in store.find_sensor_patterns()] == ["mark"]


def test_small_store_has_stricter_threshold(store):
    enrol_palms(store, [0])
    answer = store.verify(extract_marked(0, 2), "0")
    assert answer and answer.threshold == pytest.approx(70, abs=1)
    enrol_palms(store, range(1, PALM_COUNT))
    assert 50 <= store.verify(extract_marked(0, 2), "0").threshold < 60


def test_archive_keeps_placement_and_overlay(store, reset_server, tmp_path):
    template = extract_marked(0, 1, "grid", kind="frame")
    template_id = store.enrol(template, "ada").template
    store.export(tmp_path / "backup.palms")
    with Store.open(tmp_path / "restored", create=True, uri=reset_server()) as new_store:
        new_store.restore(tmp_path / "backup.palms")
        restored = new_store.template(template_id).template
    assert restored.graph.placement == template.graph.placement
    assert restored.overlay_xy.tolist() == template.overlay_xy.tolist()


def test_ingest_info_and_show_report_pattern(store, tmp_path, caplog, run_cli):
    assert store.ingest(write_manifest(tmp_path, "scratches", [1])).added == PALM_COUNT
    assert f"Sensor pattern: {PALM_COUNT} of {PALM_COUNT} sampled palms" in caplog.text
    result = run_cli("info", "--store", store.directory, "--format", "jsonl")
    assert json.loads(result.stdout)["sensor_patterns"] == 1
    assert "Clean the sensor" in result.stderr
    for arguments in ["--sensor-patterns"], ["--subject", "0"]:
        run_cli("show", *arguments, "--store", store.directory, "--out", tmp_path / "figure.svg")
        assert (tmp_path / "figure.svg").read_text().count("fill: #d55e00") > 50


def test_evaluate_discounts_and_reports_pattern(tmp_path):
    report = evaluate(write_manifest(tmp_path, "caption", [1, 2]))
    assert [pattern["kind"] for pattern in report["sensor_patterns"]] == ["mark"]
    assert any("Sensor pattern" in warning for warning in report["warnings"])
    rates = report["verification"]["default"]
    assert (rates["fmr"]["value"], rates["fnmr"]["value"]) == (0, 0)
