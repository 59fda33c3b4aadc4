"""Thresholds and decision rules."""

from types import SimpleNamespace

import pytest

from graphstore import InputError
from graphstore.matching.decision import compute_threshold, decide_identification, decide_verification

THRESHOLD = 50


def create_candidates(rows):
    return [SimpleNamespace(subject=subject, hand=hand, score=score) for subject, hand, score in rows]


def test_threshold_increases_with_comparison_count():
    assert compute_threshold(1e-3) == compute_threshold(1e-3, 0) == pytest.approx(30)
    assert compute_threshold(1e-3, 1000) == pytest.approx(60)


@pytest.mark.parametrize("rate", [0, 1, -0.1, 5, float("nan")])
def test_compute_threshold_rejects_invalid_rate(rate):
    with pytest.raises(InputError, match="fraction"):
        compute_threshold(rate)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], "no_match"),
        ([("ada", "left", 49.9)], "no_match"),
        ([("ada", "left", 50)], "match"),
        ([("ada", "left", 100), ("ada", "right", 99)], "match"),
    ],
)
def test_decide_verification(rows, expected):
    assert decide_verification(create_candidates(rows), THRESHOLD) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], "no_match"),
        ([("ada", "left", 49), ("bob", "left", 48)], "no_match"),
        ([("ada", "left", 51), ("bob", "left", 49)], "match"),
        ([("ada", "left", 51), ("bob", "left", 50)], "ambiguous"),
        ([("ada", "left", 200), ("bob", "left", 120)], "match"),
        ([("ada", "left", 200), ("bob", "left", 121)], "ambiguous"),
        ([("ada", "left", 100), ("ada", "unknown", 95)], "match"),
        ([("ada", "left", 100), ("ada", "right", 95)], "ambiguous"),
        ([("ada", "left", 100), ("ada", "unknown", 95), ("bob", "left", 90)], "ambiguous"),
    ],
)
def test_decide_identification(rows, expected):
    assert decide_identification(create_candidates(rows), THRESHOLD) == expected
