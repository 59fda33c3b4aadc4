"""The cross-session protocol and the report files."""

import json
import os
import re
import shutil
import stat

import numpy as np
import pytest

from graphstore import InputError, compare, evaluate
from graphstore.evaluation.cross_session import plan_protocol
from graphstore.evaluation.rates import compute_eer
from graphstore.evaluation.samples import read_samples
from graphstore.evaluation.schema import Report
from graphstore.sources.captures import read_source

REPORT_KEYS = """eer across_sessions warnings format version profile extractor seed defaults_tuned_on source
    layout notes manifest_sha256 images subjects palms sessions refused duplicates sensor_patterns
    failure_to_enrol verification identification open_set worst_pairs fusion error_rejection"""


def get_pair_counts(report):
    return report["verification"]["genuine_pairs"], report["verification"]["impostor_pairs"]


def get_rank_1_rate(report):
    return report["identification"]["ranks"]["system"][0]["found"]["value"]


def test_evaluate_writes_private_report_and_consistent_scores(write_manifest, tmp_path):
    directory = tmp_path / "out"
    report = evaluate(write_manifest(), directory, profile="paper")
    assert report == json.loads((directory / "report.json").read_text())
    assert list(report) == REPORT_KEYS.split()
    assert Report.model_validate(report).to_dict() == report
    assert get_pair_counts(report) == (8 * 2 * 2, 16 * 16 - 32)
    assert report["across_sessions"] and not report["warnings"]
    assert [point["at"] for point in report["verification"]["fnmr_at_fmr"]] == [0.1]

    labels, scores = np.loadtxt(directory / "scores/bob.txt").T
    genuine_scores, impostor_scores = scores[labels == 1], scores[labels == -1]
    np.testing.assert_array_equal(genuine_scores, np.loadtxt(directory / "scores/genuine.txt"))
    np.testing.assert_array_equal(impostor_scores, np.loadtxt(directory / "scores/impostor.txt"))
    assert report["eer"] == compute_eer(genuine_scores, impostor_scores)
    worst_pair = report["worst_pairs"]["genuine"][0]
    comparison = compare(worst_pair["probe"], worst_pair["reference"], "paper")
    assert worst_pair["score"] == genuine_scores.min() == pytest.approx(comparison.score, abs=1e-3)

    page = (directory / "report.html").read_text()
    assert report["manifest_sha256"] in page and report["defaults_tuned_on"] in page
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (directory, *directory.rglob("*")))


def test_three_sessions_give_only_cross_session_pairs(write_manifest):
    report = evaluate(write_manifest(session_count=3))
    assert get_pair_counts(report) == (8 * 3 * 4, 3 * 16 * 16 - 96)
    assert (report["identification"]["templates"], report["identification"]["probes"]) == (16, 32)
    assert (report["open_set"]["mated_probes"], report["open_set"]["stranger_probes"]) == (16, 16)
    assert report["eer"] < 0.05


def test_date_sessions_are_numbered_per_subject(write_manifest):
    def set_dates(rows):
        for row in rows:
            row["session"] = f"2024-0{int(row['subject'])}-0{row['session']}"

    expected = evaluate(write_manifest())["identification"]
    assert evaluate(write_manifest(edit_rows=set_dates))["identification"] == expected


def test_single_session_warning_precedes_rates(write_manifest, tmp_path):
    report = evaluate(write_manifest(session_count=1, sample_count=3), tmp_path / "out")
    assert get_pair_counts(report) == (8 * 3, 24 * 23 // 2 - 24)
    assert not report["across_sessions"]
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("figures are optimistic") < page.index("Equal error rate")


def test_rejected_images_count_as_errors_and_duplicates_are_dropped(write_manifest, tmp_path):
    invalid_path, duplicate_path = tmp_path / "<script>invalid.png", tmp_path / "duplicate.png"
    invalid_path.write_text("not an image")

    def add_bad_files(rows):
        rows[2]["path"] = str(invalid_path)  # a probe, in session 2
        shutil.copy(rows[0]["path"], duplicate_path)
        rows.append(rows[0] | {"path": str(duplicate_path), "session": "2"})

    report = evaluate(write_manifest(edit_rows=add_bad_files), tmp_path / "out")
    assert get_pair_counts(report) == (32, 224 - 14)
    assert [row["path"] for row in report["duplicates"]] == [str(duplicate_path)]
    assert [row["path"] for row in report["refused"]] == [str(invalid_path)]
    assert report["failure_to_enrol"]["value"] == 1 / 32
    assert report["eer"] >= 2 / 32 / 2
    assert report["verification"]["default"]["fnmr"]["value"] >= 2 / 32
    assert get_rank_1_rate(report) == 15 / 16
    assert list(np.loadtxt(tmp_path / "out/scores/genuine.txt")).count(-1) == 2
    assert "<script>" not in (tmp_path / "out/report.html").read_text()


def test_open_set_gallery_of_rejected_images_misses_every_probe(write_manifest):
    def remove_first_subject_references(rows):
        for row in rows:
            if (row["subject"], row["session"]) == ("001", "1"):
                row["path"] += ".missing.png"

    report = evaluate(write_manifest(subject_count=2, edit_rows=remove_first_subject_references))
    rates = report["open_set"]["default"]
    assert (rates["fpir"]["value"], rates["fnir"]["value"]) == (0, 1)


def test_swapped_labels_appear_in_worst_pairs(write_manifest):
    def swap_paths(rows):
        rows[2]["path"], rows[10]["path"] = rows[10]["path"], rows[2]["path"]

    report = evaluate(write_manifest(edit_rows=swap_paths))
    assert get_rank_1_rate(report) == 14 / 16
    for pairs in report["worst_pairs"].values():
        probes = {"/".join(pair["probe"].split("/")[-4:]) for pair in pairs[:2]}
        assert probes == {"001/left/session2/1.png", "002/left/session2/1.png"}


def test_unknown_hand_is_no_impostor_to_its_subject(write_manifest):
    def unlabel_one_reference(rows):
        rows[1]["hand"] = "unknown"

    report = evaluate(write_manifest(edit_rows=unlabel_one_reference))
    assert "not labelled" in report["warnings"][0]
    # The unknown hand is neither genuine nor an impostor for its subject's four probes.
    assert sum(get_pair_counts(report)) == 16 * 16 - 4
    assert report["verification"]["default"]["fmr"]["value"] == 0


def test_source_path_may_hold_invalid_utf8(write_manifest, tmp_path):
    manifest = write_manifest(subject_count=1).rename(tmp_path / os.fsdecode(b"caf\xe9.csv"))
    assert "caf" in evaluate(manifest, tmp_path / "out")["source"]


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ({"subject_count": 1, "hands": ["left"]}, "two palms"),
        ({"session_count": 1, "sample_count": 1}, "two different images"),
        ({"edit_rows": lambda rows: rows[0].update(session="")}, "session is missing for 1 image"),
    ],
)
def test_evaluate_rejects_unusable_collection(write_manifest, subset, message):
    with pytest.raises(InputError, match=message):
        evaluate(write_manifest(**subset))


def test_evaluate_rejects_negative_seed(write_manifest):
    with pytest.raises(InputError, match="`seed`"):
        evaluate(write_manifest(), seed=-1)


def test_plan_protocol_enforces_pair_limit(write_manifest):
    samples, _ = read_samples(read_source(write_manifest(), labelled=True).captures)
    assert plan_protocol(samples, max_pair_count=256).across_sessions
    with pytest.raises(InputError, match="256 pairs exceed the limit of 255"):
        plan_protocol(samples, max_pair_count=255)
