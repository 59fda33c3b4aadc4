"""Error rates, confidence intervals and their formatting."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore._utils.rate_formatting import format_measured_rate
from graphstore.evaluation.rates import Bootstrap, ErrorTradeoff, Trials, compute_eer

TIED_SCORES = st.lists(st.sampled_from([-np.inf, *range(8)]), min_size=1, max_size=25)
TRUE_EER = 0.0668  # of `generate_normal_trials`


def create_trials(scores, subject_count=10):
    subjects = np.arange(len(scores)) % subject_count
    return Trials(np.array(scores, np.float32), subjects, subjects)


def generate_normal_trials(rng, subject_count):
    """Return unit-variance genuine and impostor trials whose means differ by 3, with a subject effect."""
    subjects = np.repeat(np.arange(subject_count), 10)
    subject_effects = rng.normal(size=subject_count)[subjects]
    genuine_scores = 3 + 0.6 * subject_effects + 0.8 * rng.normal(size=len(subjects))
    probe_subjects, reference_subjects = np.nonzero(~np.eye(subject_count, dtype=bool))
    impostor_scores = rng.normal(size=len(probe_subjects))
    return Trials(genuine_scores, subjects, subjects), Trials(
        impostor_scores, probe_subjects, reference_subjects
    )


@settings(max_examples=300, derandomize=True, deadline=None)
@given(TIED_SCORES, TIED_SCORES)
def test_eer_equals_exhaustive_threshold_search(genuine, impostor):
    error_rates = []
    for threshold in sorted({*genuine, *impostor, np.inf}, reverse=True):
        fnmr = Fraction(sum(score < threshold for score in genuine), len(genuine))
        fmr = Fraction(sum(score >= threshold for score in impostor), len(impostor))
        error_rates.append((fnmr, fmr))
    expected = float(sum(min(error_rates, key=lambda rates: abs(rates[0] - rates[1]))) / 2)
    assert compute_eer(np.array(genuine, float), np.array(impostor, float)) == pytest.approx(expected)


def test_tradeoff_gives_rates_at_threshold_and_target_fmr():
    genuine = create_trials([-np.inf, 500, 899, 950, 989, 990, 1500, 2000])
    tradeoff = ErrorTradeoff(genuine, create_trials(range(1000)), Bootstrap(10, 0), threshold=950)
    assert [rate.value for rate in tradeoff.estimate_threshold_errors()] == [0.05, 3 / 8]
    # An FMR of 0.1% corresponds to one impostor trial, which is too few to report.
    points = tradeoff.estimate_operating_points((0.1, 0.01, 0.001))
    assert [(point.at, point.missed.value) for point in points] == [(0.1, 3 / 8), (0.01, 5 / 8)]


def test_interval_is_wider_if_errors_share_a_subject():
    subjects = np.repeat(np.arange(20), 20)
    clustered_rate = Bootstrap(20, 0).estimate_rate(subjects == 0, subjects)
    uniform_rate = Bootstrap(20, 0).estimate_rate(np.arange(400) % 20 == 0, subjects)
    assert clustered_rate.value == uniform_rate.value == 0.05
    assert clustered_rate.low == 0 and clustered_rate.high >= 0.1
    assert uniform_rate.high == pytest.approx(0.05)


def test_zero_errors_are_bounded_by_rule_of_three():
    eer = ErrorTradeoff(create_trials([9] * 300), create_trials([1] * 900), Bootstrap(10, 0)).estimate_eer()
    assert (eer.value, eer.low, eer.high) == (0, 0, 0.01)


def test_eer_interval_has_nominal_coverage():
    rng = np.random.default_rng(0)
    eers = [
        ErrorTradeoff(*generate_normal_trials(rng, 40), Bootstrap(40, seed)).estimate_eer()
        for seed in range(60)
    ]
    assert 51 <= sum(eer.low <= TRUE_EER <= eer.high for eer in eers) < 60


def test_subsampled_bootstrap_approximates_exact_interval():
    trials = generate_normal_trials(np.random.default_rng(0), 150)
    expected = ErrorTradeoff(*trials, Bootstrap(150, 0)).estimate_eer()
    eer = ErrorTradeoff(*trials, Bootstrap(150, 0, exact_trial_count=1000)).estimate_eer()
    assert eer.to_dict() == pytest.approx(expected.to_dict(), rel=0.05)


@pytest.mark.parametrize(
    ("rate", "trial_count", "expected"),
    [
        (0, 9, "0%"),
        (1 / 3, 12, "33%"),
        (0.0004, 540, "<0.1%"),
        (0.00123456, 10**7, "0.123%"),
        (0.9999, 540, "99.9%"),
    ],
)
def test_formatted_precision_depends_on_trial_count(rate, trial_count, expected):
    assert format_measured_rate(rate, trial_count) == expected
