"""Cohorts: templates of other palms from the same sensor, which show how alike unrelated palms are."""

import zlib
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Floats, Ints, Mask
from ..model.label import PalmLabel
from ..model.template import Template
from ..model.types import Hand, ImageKind
from .calibration import Calibration
from .decision import DEFAULT_FMR, compute_threshold

# What cohort selection needs of a template: hashes of its subject and of its sensor, its hand and its kind.
COHORT_KEY_DTYPE = np.dtype([("subject", "<u4"), ("sensor", "<u2"), ("hand", "u1"), ("kind", "u1")])
CohortKeys = NDArray[Any]

COHORT_SIZE = 40
# Members are taken from this many templates before the reference in enrolment order, and as many after it.
SEARCH_RADIUS = 512
# A smaller cohort gives at least `SMALL_COHORT_SCALE`, which is the median scale of the worst known sensor.
MIN_COHORT_SIZE = 10
SMALL_COHORT_SCALE = 1.25
# Fewer similarities than this are ignored.
MIN_SAMPLE_SIZE = 3
# The mean between these quantiles rises with both the location and the spread of a distribution.
LOWER_QUANTILE, UPPER_QUANTILE = 0.5, 0.9
# Members that match are taken for mislabelled mates, up to this count or fraction of the cohort.
MAX_MATE_COUNT, MAX_MATE_FRACTION = 2, 0.25


def hash_subject(subject: str) -> int:
    """Return the `subject` field of a cohort key."""
    return zlib.crc32(subject.encode())


def create_cohort_keys(labelled_templates: Iterable[tuple[PalmLabel, Template]]) -> CohortKeys:
    """Return the cohort key of each template. A hash collision only changes which members are selected."""
    keys = [
        (
            hash_subject(label.subject),
            _hash_sensor(template),
            get_args(Hand).index(label.hand),
            get_args(ImageKind).index(template.kind),
        )
        for label, template in labelled_templates
    ]
    return np.array(keys, COHORT_KEY_DTYPE)


def has_kind(keys: CohortKeys, kind: ImageKind) -> Mask:
    """Return which of `keys` are those of an image of `kind`."""
    return np.asarray(keys["kind"] == get_args(ImageKind).index(kind))


def select_cohort(keys: CohortKeys, position: int, excluded_subjects: Ints) -> Ints:
    """Return the indices in `keys` of one template of each of the palms enrolled nearest to `position`.

    Templates that are close in enrolment order were probably captured with the sensor in the same state.

    Args:
        keys: The gallery's keys, in enrolment order.
        position: The index in `keys` of the template whose sensor the members must have.
        excluded_subjects: The subject hashes that members must not have.
    """
    start = max(position - SEARCH_RADIUS, 0)
    window = keys[start : position + SEARCH_RADIUS]
    is_excluded = (window["subject"][:, None] == excluded_subjects).any(1)
    indices = start + np.flatnonzero((window["sensor"] == keys["sensor"][position]) & ~is_excluded)
    indices = indices[np.argsort(np.abs(indices - position), kind="stable")]
    palms = keys["subject"][indices].astype(np.int64) * len(get_args(Hand)) + keys["hand"][indices]
    _, first_indices = np.unique(palms, return_index=True)
    return indices[np.sort(first_indices)[:COHORT_SIZE]]


def estimate_scale(similarities: Floats, calibration: Calibration) -> float:
    """Return the scale of a cohort's `similarities` relative to the impostors that `calibration` describes.

    Both are measured from the calibration's lowest knot. The result is 1 for a sample too small to tell.
    """
    ordered = np.sort(similarities)
    mate_count = np.count_nonzero(ordered >= calibration.compute_similarity(compute_threshold(DEFAULT_FMR)))
    if mate_count <= max(MAX_MATE_COUNT, MAX_MATE_FRACTION * len(ordered)):
        ordered = ordered[: len(ordered) - mate_count]
    if len(ordered) < MIN_SAMPLE_SIZE:
        return 1.0
    start = int(LOWER_QUANTILE * len(ordered))
    observed = ordered[start : max(int(UPPER_QUANTILE * len(ordered)), start + 1)].mean()
    scores = -10 * np.log10(1 - np.linspace(LOWER_QUANTILE, UPPER_QUANTILE))
    expected = np.interp(scores, calibration.levels, calibration.similarities).mean()
    origin = calibration.similarities[0]
    return float((observed - origin) / (expected - origin))


def combine_scales(probe_scales: Floats, reference_scales: Floats, cohort_sizes: Ints) -> Floats:
    """Return the impostor scale of each pair, which is at least 1. The arguments are broadcast."""
    min_scales = np.where(cohort_sizes < MIN_COHORT_SIZE, SMALL_COHORT_SCALE, 1.0)
    return np.asarray(np.maximum((probe_scales + reference_scales) / 2, min_scales))


def normalise_scores(scores: Floats, scales: Floats, calibration: Calibration) -> Floats:
    """Invert `scale_threshold`: return the score of the FMR that `scores` have at these impostor `scales`."""
    origin = calibration.similarities[0]
    similarities = origin + (calibration.compute_similarities(scores) - origin) / scales
    return np.where((scales > 1) & np.isfinite(scores), calibration.compute_scores(similarities), scores)


def scale_threshold(threshold: float, scale: float, calibration: Calibration) -> float:
    """Return the score with the rate of `threshold` among impostors of this `scale`. It is never lower."""
    if scale <= 1:
        return threshold
    origin = calibration.similarities[0]
    similarity = origin + scale * (calibration.compute_similarity(threshold) - origin)
    return float(calibration.compute_scores(np.array(similarity)))


def _hash_sensor(template: Template) -> int:
    """Hash the kind and the image size. Crops from one sensor may differ in size, so theirs is left out."""
    placement = template.graph.placement
    image_size = placement.image_size if placement and template.kind != "crop" else None
    return zlib.crc32(f"{template.kind} {image_size}".encode()) & 0xFFFF
