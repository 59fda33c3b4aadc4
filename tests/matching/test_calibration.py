"""Refitting and serialising a calibration."""

import json

import numpy as np
import pytest

from graphstore import InputError
from graphstore.matching.calibration import Calibration
from graphstore.matching.decision import compute_threshold

# Exact for similarities that are exponential with mean 1.
SLOPE = 10 / np.log(10)
EXPONENTIAL = Calibration((0.0, 40 / SLOPE), (0.0, 40.0), SLOPE, 40.0)


def sample_similarities(count, seed=0):
    return np.random.default_rng(seed).exponential(size=count)


def test_refit_rates_hold_on_new_sample_and_in_tail():
    refitted = EXPONENTIAL.refit(sample_similarities(30_000) + 2)
    scores = refitted.compute_scores(sample_similarities(2_000_000, seed=1) + 2)
    for rate in 1e-1, 1e-2, 1e-3, 1e-4:
        assert np.mean(scores >= compute_threshold(rate)) == pytest.approx(rate, rel=0.4)
    assert refitted.is_extrapolated(31) and not refitted.is_extrapolated(29)
    assert Calibration.from_json(refitted.to_json()) == refitted


def test_small_sample_never_lowers_tail_threshold():
    assert (
        EXPONENTIAL.refit(sample_similarities(2000) / 2).compute_similarity(50)
        >= EXPONENTIAL.compute_similarity(50) - 1e-9
    )


def test_refit_rejects_too_few_pairs():
    with pytest.raises(InputError, match="1,000 pairs"):
        EXPONENTIAL.refit(sample_similarities(999))


def test_json_format_is_stable():
    text = '{"similarities": [1.0, 2.5], "levels": [0.0, 30.0], "slope": 8.5, "measured": 25.0}'
    calibration = Calibration((1.0, 2.5), (0.0, 30.0), slope=8.5, measured=25.0)
    assert calibration.to_json() == text
    assert Calibration.from_json(text) == calibration


def test_refit_of_tied_similarities_round_trips():
    refitted = EXPONENTIAL.refit(np.zeros(1000))
    assert Calibration.from_json(refitted.to_json()) == refitted


@pytest.mark.parametrize("text", ["", "{", "null", "[]", "{}"])
def test_from_json_rejects_malformed_text(text):
    with pytest.raises(InputError, match="Invalid calibration"):
        Calibration.from_json(text)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("similarities", []),
        ("similarities", [2, 1]),
        ("similarities", [1, 2, 3]),
        ("similarities", [0, float("nan")]),
        ("levels", [40, 0]),
        ("levels", ["0", "40"]),
        ("slope", 0),
        ("slope", True),
        ("slope", float("inf")),
        ("measured", None),
    ],
)
def test_from_json_rejects_invalid_field(key, value):
    text = json.dumps(json.loads(EXPONENTIAL.to_json()) | {key: value})
    with pytest.raises(InputError, match=key):
        Calibration.from_json(text)
