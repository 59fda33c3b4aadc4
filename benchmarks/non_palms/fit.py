"""The fit of the palm check's model: sparse logistic regression on smooth hinges of linear forms."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from graphstore._utils.arrays import Floats, Mask
from graphstore.extraction.palm_check import LinearForm, PalmModel, apply_hinge

from .samples import UNALTERED, Sample

PENALTY_COUNT = 6
# The model is pruned to each of these numbers of weights in turn, and refitted.
WEIGHT_COUNTS = (240, 180, 140, 110, 92, 80)
# The first fit, of all weights, also has a penalty that drives all weights of a weak feature to 0.
GROUP_LASSO_STRENGTH = 3e-4
GROUP_LASSO_SMOOTHING = 1e-3
L2_STRENGTH = 3e-5
MAX_ITERATION_COUNT = 100
UNALTERED_WEIGHT = 2
# A dataset's unaltered and altered palms each weigh as much as this many, so that none dominates.
DATASET_SAMPLE_COUNT = 1750
MAX_SAMPLE_WEIGHT = 4
MIN_VARIANCE = 3e-3  # a sample whose label is more certain than this adds little to the Hessian
MIN_FEATURE_STD = 1e-3  # a feature can be constant in a small sample
SIGNIFICANT_DIGITS = 4


def fit_model(samples: Sequence[Sample], start_count: int = 1) -> PalmModel:
    """Return the model with the lowest loss on `samples` from `start_count` random initialisations."""
    # Any region of a non-palm can make it acceptable, whereas a palm needs only its first.
    pairs = [
        (sample, row)
        for sample in samples
        if sample.is_located
        for row in sample.regions[: 1 if sample.is_palm else None]
    ]
    samples, rows = zip(*pairs, strict=True)
    names = list(rows[0])
    features = np.array([[row[name] for name in names] for row in rows])
    mean, std = features.mean(0), np.maximum(features.std(0), MIN_FEATURE_STD)
    design = np.column_stack([(features - mean) / std, np.ones(len(rows))]).astype(np.float32)
    targets = np.array([not sample.is_palm for sample in samples], np.float32)
    sample_weights = _compute_sample_weights(samples)

    fits = [_fit_and_prune(design, targets, sample_weights, seed) for seed in range(start_count)]
    _, coefficients = min(fits, key=lambda fit: fit[0])
    baseline, *penalties = (_create_form(row, names, mean, std) for row in coefficients)
    return PalmModel(baseline, tuple(penalties))


def _compute_sample_weights(samples: Sequence[Sample]) -> Floats:
    group_sizes = Counter((sample.source, sample.variant == UNALTERED) for sample in samples)
    weights = np.ones(len(samples), np.float32)
    for index, sample in enumerate(samples):
        is_unaltered = sample.variant == UNALTERED
        if sample.is_palm:
            max_weight = MAX_SAMPLE_WEIGHT if is_unaltered else 1
            weights[index] = min(max_weight, DATASET_SAMPLE_COUNT / group_sizes[sample.source, is_unaltered])
        if is_unaltered:
            weights[index] *= UNALTERED_WEIGHT
    return weights / weights.sum()


def _fit_and_prune(
    design: Floats, targets: Floats, sample_weights: Floats, seed: int
) -> tuple[float, Floats]:
    """Return the loss and the coefficients: a row for each form, with the bias last."""
    coefficients = np.random.default_rng(seed).normal(0, 0.1, (1 + PENALTY_COUNT, design.shape[1]))
    for weight_count in (None, *WEIGHT_COUNTS):
        if weight_count is not None:
            coefficients = _prune_weights(coefficients, weight_count, design, sample_weights)
        lasso_strength = GROUP_LASSO_STRENGTH if weight_count is None else 0
        result = minimize(
            _compute_loss,
            coefficients.ravel(),
            args=(coefficients != 0, lasso_strength, design, targets, sample_weights),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": MAX_ITERATION_COUNT},
        )
        coefficients = result.x.reshape(coefficients.shape)
    return result.fun, coefficients


def _prune_weights(coefficients: Floats, weight_count: int, design: Floats, sample_weights: Floats) -> Floats:
    """Return `coefficients` with `weight_count` non-zero weights.

    Each step removes the weight that the others can best replace, by the loss's Gauss-Newton Hessian.
    """
    log_odds, slopes = _evaluate_model(coefficients, design)
    variances = expit(log_odds) * expit(-log_odds)
    is_uncertain = variances > MIN_VARIANCE
    forms, columns = np.nonzero(coefficients)
    scaled_slopes = (slopes * np.sqrt(sample_weights * variances))[:, is_uncertain]
    jacobian = scaled_slopes[forms] * design[is_uncertain].T[columns]
    inverse = np.linalg.inv(jacobian @ jacobian.T + 2 * L2_STRENGTH * np.eye(len(forms)))

    values = coefficients[forms, columns]
    is_bias = columns == design.shape[1] - 1
    candidates = np.flatnonzero(~is_bias)
    while len(candidates) > weight_count:
        weakest = candidates[np.argmin(values[candidates] ** 2 / inverse.diagonal()[candidates])]
        direction = inverse[weakest] / inverse[weakest, weakest]
        values -= values[weakest] * direction
        inverse -= np.outer(direction, inverse[weakest])
        candidates = candidates[candidates != weakest]
    kept = np.union1d(candidates, np.flatnonzero(is_bias))
    pruned = np.zeros_like(coefficients)
    pruned[forms[kept], columns[kept]] = values[kept]
    return pruned


def _evaluate_model(coefficients: Floats, design: Floats) -> tuple[Floats, Floats]:
    """Return each sample's log odds, and their (forms, samples) derivatives by each form's value."""
    values = coefficients.astype(np.float32) @ design.T
    hinges = apply_hinge(values[1:])
    slopes = np.vstack([np.ones_like(values[0]), hinges / (2 * hinges - values[1:])])
    return values[0] + hinges.sum(0), slopes


def _compute_loss(
    flat_coefficients: Floats,
    is_free: Mask,
    lasso_strength: float,
    design: Floats,
    targets: Floats,
    sample_weights: Floats,
) -> tuple[float, Floats]:
    """Return the weighted cross-entropy with the penalties on the weights, and its gradient."""
    coefficients = flat_coefficients.reshape(is_free.shape)
    log_odds, slopes = _evaluate_model(coefficients, design)
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    loss = float(sample_weights @ (softplus - targets * log_odds))
    gradient = ((slopes * (sample_weights * (expit(log_odds) - targets))) @ design).astype(np.float64)

    weights = coefficients[:, :-1]
    feature_norms = np.sqrt((weights**2).sum(0) + GROUP_LASSO_SMOOTHING)
    loss += lasso_strength * feature_norms.sum() + L2_STRENGTH * (weights**2).sum()
    gradient[:, :-1] += lasso_strength * weights / feature_norms + 2 * L2_STRENGTH * weights
    return loss, (gradient * is_free).ravel()


def _create_form(coefficients: Floats, names: Sequence[str], mean: Floats, std: Floats) -> LinearForm:
    """Convert coefficients of standardised features to rounded ones of the features themselves."""
    weights = np.array([_round_number(weight) for weight in coefficients[:-1] / std])
    bias = _round_number(coefficients[-1] - weights @ mean)
    return LinearForm(
        bias, {name: float(weight) for name, weight in zip(names, weights, strict=True) if weight}
    )


def _round_number(value: float) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")
