"""The cohorts and impostor scales that a store would use if it held an evaluation's references."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..matching.adaptive_scorer import AdaptiveScorer
from ..matching.calibration import Calibration
from ..matching.cohort import (
    CohortKeys,
    combine_scales,
    create_cohort_keys,
    normalise_scores,
    scale_threshold,
    select_cohort,
)
from ..matching.features import PackedFeatures, pack_features
from ..matching.scorer import Scorer
from ..model.graph import VeinGraph
from .context import EvaluationContext
from .samples import Samples


@dataclass(frozen=True, eq=False)
class ImpostorScales:
    """The impostor scale of each probe and each reference of a score matrix."""

    calibration: Calibration
    probe_scales: Floats
    reference_scales: Floats
    cohort_sizes: Ints  # of the references

    def select(self, rows: Mask | slice, columns: Mask | slice) -> ImpostorScales:
        """Return the scales of a submatrix."""
        return ImpostorScales(
            self.calibration,
            self.probe_scales[rows],
            self.reference_scales[columns],
            self.cohort_sizes[columns],
        )

    def adapt_threshold(self, row: int, column: int, threshold: float) -> float:
        """Return `threshold` adapted to one pair."""
        return scale_threshold(
            threshold, float(self._combine(np.array(row), np.array(column))), self.calibration
        )

    def normalise_scores(self, scores: Floats, threshold: float) -> Floats:
        """Return `scores` changed so that they reach `threshold` only if they reach the adapted one."""
        rows, columns = np.nonzero(scores >= threshold)
        normalised = scores.copy()
        scales = self._combine(rows, columns)
        normalised[rows, columns] = normalise_scores(scores[rows, columns], scales, self.calibration)
        return normalised

    def _combine(self, rows: Ints, columns: Ints) -> Floats:
        return combine_scales(
            self.probe_scales[rows], self.reference_scales[columns], self.cohort_sizes[columns]
        )


def load_cohorts(scorer: Scorer, samples: Samples, gallery: Samples) -> dict[int, PackedFeatures]:
    """Return the cohort in `gallery` of each image of `samples` that has a template, by its index."""
    gallery_keys = _create_keys(gallery)
    features = [scorer.encode_features(template.graph) for template in gallery.index_templates().values()]
    keys = _create_keys(samples)[["subject", "sensor"]].tolist()
    cohorts = {}
    for subject, sensor in set(keys):
        # The cohort is that of the subject's own reference from this sensor, or of the closest substitute.
        position = np.argmax(2 * (gallery_keys["sensor"] == sensor) + (gallery_keys["subject"] == subject))
        indices = select_cohort(gallery_keys, int(position), np.array([subject]))
        cohorts[subject, sensor] = pack_features([features[index] for index in indices])
    return {index: cohorts[key] for index, key in zip(samples.index_templates(), keys, strict=True)}


def estimate_scales(
    context: EvaluationContext, probes: Samples, references: Samples, cohorts: Mapping[int, PackedFeatures]
) -> ImpostorScales | None:
    """Return the scales, or None if the profile does not adapt. `cohorts` are those of the `probes`."""
    scorer = context.profile.scorer
    if not scorer.is_adaptive:
        return None
    reference_cohorts = load_cohorts(scorer, references, references)
    cohort_sizes = np.zeros(len(references), int)
    cohort_sizes[list(reference_cohorts)] = [len(cohort.spans) for cohort in reference_cohorts.values()]

    def estimate_image_scales(stage: str, samples: Samples, cohorts: Mapping[int, PackedFeatures]) -> Floats:
        templates = samples.index_templates()
        jobs = [(template.graph, cohorts[index]) for index, template in templates.items()]
        scales = np.ones(len(samples))
        scales[list(templates)] = list(context.map_jobs(stage, partial(_estimate_scale, scorer), jobs))
        return scales

    probe_scales = estimate_image_scales("Normalising probes", probes, cohorts)
    reference_scales = estimate_image_scales("Normalising references", references, reference_cohorts)
    return ImpostorScales(scorer.calibration, probe_scales, reference_scales, cohort_sizes)


def _estimate_scale(scorer: Scorer, job: tuple[VeinGraph, PackedFeatures]) -> float:
    return AdaptiveScorer(scorer, *job).estimate_probe_scale()


def _create_keys(samples: Samples) -> CohortKeys:
    templates = samples.index_templates()
    return create_cohort_keys((samples.labels[index], template) for index, template in templates.items())
