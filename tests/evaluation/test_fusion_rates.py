"""The report's sections on fusion and on quality."""

import numpy as np
import pytest
from PIL import Image

from graphstore import evaluate
from graphstore.evaluation.error_rejection import compute_error_rejection


def get_fusion_rows(report):
    return {row["name"]: row for row in report["fusion"]["rows"]}


def test_fusion_is_measured_beside_single_images(write_manifest):
    report = evaluate(write_manifest(sample_count=3))
    rows = get_fusion_rows(report)
    trial_counts = {name: (row["fnmr"]["trials"], row["fmr"]["trials"]) for name, row in rows.items()}
    assert trial_counts == {
        "1 capture": (24 * 3, 24 * 18),
        "3 captures": (8 * 3, 8 * 18),
        "1 hand": (24, 24 * 3),
        "both hands": (12, 12 * 3),
    }
    assert [row["fmr"]["value"] for row in rows.values()] == [0] * 4
    assert rows["3 captures"]["fnmr"]["value"] == rows["both hands"]["fnmr"]["value"] == 0
    assert report["error_rejection"]["genuine_pairs"] == report["verification"]["genuine_pairs"]


def test_fusion_survives_rejected_capture_but_not_another_person(write_manifest, tmp_path):
    def edit_rows(rows):
        probes = {(int(row["subject"]), row["sample"]): row for row in rows if row["session"] == "2"}
        Image.new("L", (128, 128)).save(tmp_path / "blank.png")
        probes[1, "1"]["path"] = str(tmp_path / "blank.png")
        first, second = probes[2, "1"], probes[3, "1"]
        first["path"], second["path"] = second["path"], first["path"]

    rows = get_fusion_rows(evaluate(write_manifest(hands=["left"], edit_rows=edit_rows)))
    assert list(rows) == ["1 capture", "2 captures"]
    assert rows["1 capture"]["fmr"]["value"] > 0
    assert (rows["2 captures"]["fnmr"]["value"], rows["2 captures"]["fmr"]["value"]) == (0.5, 0)


def test_fusion_is_skipped_with_one_probe_a_subject(write_manifest):
    assert "skipped" in evaluate(write_manifest(sample_count=1, hands=["left"]))["fusion"]


def test_error_rejection_drops_lowest_quality_first():
    qualities = np.arange(100) / 100
    curve = compute_error_rejection(qualities, qualities, np.isin(np.arange(100), [0, 4, 5, 90]), 50)
    assert (curve.misses, curve.removed_at_5_percent, curve.fnmr[0]) == (4, 0.5, 0.04)
    index = curve.rejected_fractions.index(0.05)
    assert (curve.fnmr[index], curve.ideal_fnmr[index]) == (pytest.approx(2 / 95), 0)


def test_error_rejection_gains_nothing_from_constant_quality():
    curve = compute_error_rejection(np.ones(100), np.ones(100), np.arange(100) < 10, 50)
    assert (curve.removed_at_5_percent, set(curve.fnmr)) == (0, {0.1})
