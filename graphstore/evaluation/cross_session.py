"""The default protocol: each image is compared with every image of an earlier session."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..errors import InputError
from .cohorts import ImpostorScales, estimate_scales, load_cohorts
from .context import EvaluationContext
from .samples import Samples, find_genuine_pairs, find_impostor_pairs

MAX_PAIR_COUNT = 100_000_000


@dataclass(frozen=True, eq=False)
class CrossSessionProtocol:
    """Which images are compared. If no palm has two sessions, every pair of images is."""

    across_sessions: bool
    order: Ints  # a probe is compared with every image whose `order` is lower
    is_enrolled: Mask  # the gallery for identification; the other images are its probes

    @property
    def is_probe(self) -> Mask:
        """Whether each image is compared with an earlier one."""
        return np.asarray(self.order > self.order.min())

    @property
    def is_reference(self) -> Mask:
        """Whether each image is compared with a later one."""
        return np.asarray(self.order < self.order.max())


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """The scores of a protocol's pairs, which verification and identification share."""

    probes: Samples
    references: Samples
    scores: Floats  # (probes, references): -inf outside the protocol and for rejected images
    is_genuine: Mask  # (probes, references)
    is_impostor: Mask  # (probes, references)
    scales: ImpostorScales | None = None  # None if thresholds do not adapt


def plan_protocol(samples: Samples, max_pair_count: int = MAX_PAIR_COUNT) -> CrossSessionProtocol:
    """Return the protocol for `samples`. It depends on the labels alone, so errors precede extraction.

    Raises:
        InputError: There is no genuine or no impostor pair, or there are over `max_pair_count` pairs.
    """
    palm_count = samples.palm_count
    if palm_count < 2 or palm_count == len(samples):
        raise InputError(
            "Evaluation requires at least two palms, and two different images of at least one.",
            code="too_few_samples",
            palm_count=palm_count,
            image_count=len(samples),
        )
    is_first_sample = samples.sample_index == 0
    if np.count_nonzero(is_first_sample) > palm_count:  # some palm has more than one session
        protocol = CrossSessionProtocol(True, samples.session_index, samples.session_index == 0)
    else:
        order = np.argsort(np.argsort(samples.sample_index, kind="stable"))
        protocol = CrossSessionProtocol(False, order, is_first_sample)

    pair_count = int(protocol.is_probe.sum()) * int(protocol.is_reference.sum())
    if pair_count > max_pair_count:
        raise InputError(
            f"{pair_count:,} pairs exceed the limit of {max_pair_count:,}. Evaluate fewer subjects.",
            code="too_many_pairs",
            pair_count=pair_count,
            max_pair_count=max_pair_count,
        )
    return protocol


def score_protocol(
    context: EvaluationContext, samples: Samples, protocol: CrossSessionProtocol
) -> ScoreMatrix:
    """Score every pair of `protocol` once.

    Raises:
        InputError: No impostor pair has two templates.
    """
    probes = samples[protocol.is_probe]
    references = samples[protocol.is_reference]
    pair_mask = np.greater.outer(protocol.order[protocol.is_probe], protocol.order[protocol.is_reference])
    is_genuine = pair_mask & find_genuine_pairs(probes, references)
    is_impostor = pair_mask & find_impostor_pairs(probes, references)
    if not is_impostor.any():
        message = "No impostor pair is left to compare."
        if rejections := samples.list_rejections():
            message += f" The first rejected image is {rejections[0].path}: {rejections[0].reason}"
        raise InputError(message, code="no_impostor_pairs", rejected_count=len(rejections))
    cohorts = load_cohorts(context.profile.scorer, probes, references)
    scores = context.compute_scores(probes, references, pair_mask, cohorts)
    scales = estimate_scales(context, probes, references, cohorts)
    return ScoreMatrix(probes, references, scores, is_genuine, is_impostor, scales)
