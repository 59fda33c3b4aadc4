"""Fit the shipped calibrations, and test each sensor on a calibration fitted without it.

    python -m benchmarks.calibration DATA [--profiles NAME ...] [--subjects N]

A calibration is the upper envelope of the datasets' impostor quantiles. It is fitted on the odd subjects, and
on same-hand pairs (left against left), which are more similar than opposite-hand pairs.
"""

from collections.abc import Sequence

import numpy as np

from graphstore import Profile
from graphstore._utils.arrays import Floats
from graphstore.matching.calibration import KNOT_SCORES, MIN_TAIL_PAIR_COUNT, Calibration
from graphstore.matching.decision import compute_threshold
from graphstore.profiles import PROFILES

from .datasets import Datasets, compute_similarity_matrix, create_dataset_parser, sample_pairs
from .harness import add_subset_option, print_row

DATASETS_BY_SENSOR = {
    "PolyU": ("polyu-roi", "polyu-frames"),
    "CASIA": ("casia-hands",),
    "Tongji": ("tongji-prints",),
}
MAX_PAIR_COUNTS = {"default": 700_000, "paper": 60_000}  # per dataset
# A new sensor may be worse than every known one, so a score of 30 requires the quantile measured for 31.5.
SAFETY_FACTOR = 1.05
MIN_EXPECTED_ERROR_COUNT = 3


def compute_impostor_similarities(datasets: Datasets, name: str, profile: Profile) -> tuple[Floats, Floats]:
    """Return same-hand impostor similarities for training (odd subjects) and for testing (all)."""
    references, probes = datasets.split_sessions(name)
    impostor = (probes.hands[:, None] == references.hands) & ~probes.compute_genuine_mask(references)
    odd_pairs = (probes.subjects[:, None] % 2 == 1) & (references.subjects % 2 == 1)
    training_mask = sample_pairs(impostor & odd_pairs, MAX_PAIR_COUNTS[profile.name])
    test_mask = sample_pairs(impostor, MAX_PAIR_COUNTS[profile.name])
    similarities = compute_similarity_matrix(
        probes.extract_templates(profile),
        references.extract_templates(profile),
        training_mask | test_mask,
        profile,
    )
    return similarities[training_mask], similarities[test_mask]


def fit_upper_envelope(samples: Sequence[Floats]) -> Calibration:
    """Return the calibration whose knot at each score is the highest quantile of any large enough sample."""
    max_scores = [10 * np.log10(len(sample) / MIN_TAIL_PAIR_COUNT) for sample in samples]
    scores = KNOT_SCORES[max(max_scores) >= KNOT_SCORES]
    knots = []
    for score in scores:
        probability = 1 - 10 ** (-SAFETY_FACTOR * score / 10)
        # A sample with a tenth of the required pairs is noisy, but may still raise the knot.
        quantiles = [
            np.quantile(sample, probability)
            for sample, max_score in zip(samples, max_scores, strict=True)
            if score <= max_score + 10
        ]
        knots.append(max(quantiles))
    knots, unique_indices = np.unique(np.round(knots, 3), return_index=True)
    scores = scores[unique_indices]
    slope = 10 / (knots[-1] - np.interp(scores[-1] - 10, scores, knots))
    return Calibration(
        tuple(knots.tolist()), tuple(scores.tolist()), round(float(slope), 1), float(scores[-1])
    )


def report_rate_ratios(
    calibration: Calibration, name: str, similarities: Floats, fmrs: Sequence[float]
) -> None:
    """Print the measured FMR over each nominal one that `similarities` is large enough to measure."""
    scores = calibration.compute_scores(similarities)
    ratios = [
        f"{np.mean(scores >= compute_threshold(fmr)) / fmr:.2f}x"
        for fmr in fmrs
        if fmr * len(scores) >= MIN_EXPECTED_ERROR_COUNT
    ]
    print_row(f"{name}, {len(scores):,} pairs", ", ".join(ratios))


def report_profile(datasets: Datasets, profile: Profile) -> None:
    """Print the fitted calibration, its leave-one-sensor-out errors, and those of the shipped one."""
    training, test = {}, {}
    for names in DATASETS_BY_SENSOR.values():
        for name in names:
            training[name], test[name] = compute_impostor_similarities(datasets, name, profile)
    print(f"{profile.name}: {fit_upper_envelope(list(training.values())).to_json()}")
    print("Fitted without the sensor: measured over nominal FMR, at 1% and 0.1%")
    for held_out_names in DATASETS_BY_SENSOR.values():
        calibration = fit_upper_envelope([training[name] for name in training if name not in held_out_names])
        for name in held_out_names:
            report_rate_ratios(calibration, name, test[name], (1e-2, 1e-3))
    print("As shipped: the same at 1%, 0.1%, 0.01% and 0.001%")
    for name, similarities in test.items():
        report_rate_ratios(profile.scorer.calibration, name, similarities, (1e-2, 1e-3, 1e-4, 1e-5))


def main() -> None:
    """Report on each selected profile."""
    parser = create_dataset_parser(__doc__)
    add_subset_option(parser, "--profiles", PROFILES)
    options = parser.parse_args()
    for profile_name in options.profiles:
        report_profile(Datasets.from_options(options), PROFILES[profile_name])


if __name__ == "__main__":
    main()
