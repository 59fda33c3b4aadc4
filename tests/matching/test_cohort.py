"""Cohort selection, and thresholds scaled by a cohort's similarities."""

import numpy as np
import pytest

from graphstore.matching.cohort import (
    COHORT_KEY_DTYPE,
    COHORT_SIZE,
    estimate_scale,
    normalise_scores,
    scale_threshold,
    select_cohort,
)
from graphstore.profiles import DEFAULT_PROFILE

CALIBRATION = DEFAULT_PROFILE.scorer.calibration
ORIGIN = CALIBRATION.similarities[0]


def create_impostor_similarities(count, scale=1.0):
    """Return evenly spaced quantiles of the calibration's impostors, stretched by `scale`."""
    scores = -10 * np.log10(1 - (np.arange(count) + 0.5) / count)
    return ORIGIN + scale * (CALIBRATION.compute_similarities(scores) - ORIGIN)


@pytest.mark.parametrize("scale", [0.8, 1, 1.5, 4])
def test_estimate_scale_recovers_scale(scale):
    assert estimate_scale(create_impostor_similarities(40, scale), CALIBRATION) == pytest.approx(
        scale, rel=0.02
    )


@pytest.mark.parametrize(("impostor_count", "mate_count"), [(0, 2), (8, 2), (30, 10)])
def test_estimate_scale_ignores_mislabelled_mates(impostor_count, mate_count):
    similarities = np.append(create_impostor_similarities(impostor_count), [40] * mate_count)
    assert estimate_scale(similarities, CALIBRATION) == pytest.approx(1, abs=0.05)


def test_scale_threshold_never_lowers_threshold():
    assert scale_threshold(50, 0.5, CALIBRATION) == 50


@pytest.mark.parametrize("threshold", [20, 50, 90])
def test_normalise_scores_inverts_scale_threshold(threshold):
    adapted = scale_threshold(threshold, 1.3, CALIBRATION)
    assert adapted > threshold
    assert normalise_scores(np.array(adapted), np.array(1.3), CALIBRATION) == pytest.approx(threshold)


def test_select_cohort_takes_nearest_template_of_each_other_palm_of_the_sensor():
    # (subject, sensor, hand)
    rows = [(1, 0, 0), (1, 0, 0), (2, 9, 0), (3, 0, 0), (3, 0, 1), (4, 0, 0), (4, 0, 1), (5, 0, 0)]
    assert select_cohort(
        np.array([(*row, 0) for row in rows], COHORT_KEY_DTYPE), 3, np.array([3, 5])
    ).tolist() == [1, 5, 6]


def test_select_cohort_limits_size():
    keys = np.array([(subject, 0, 0, 0) for subject in range(5000)], COHORT_KEY_DTYPE)
    indices = select_cohort(keys, 3000, np.array([3000]))
    assert len(indices) == COHORT_SIZE
    assert np.abs(indices - 3000).max() == COHORT_SIZE // 2
