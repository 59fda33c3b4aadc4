"""The store's search procedure over score matrices."""

from dataclasses import replace

import numpy as np
import pytest

from graphstore import Label, extract
from graphstore.evaluation.cross_session import ScoreMatrix, plan_protocol
from graphstore.evaluation.identification import measure_identification
from graphstore.evaluation.rates import Bootstrap
from graphstore.evaluation.samples import Samples, find_genuine_pairs, find_impostor_pairs, read_samples
from graphstore.evaluation.search import MatrixSearchSpace
from graphstore.matching.identification import SHORTLIST_SIZE, identify_probe
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.collection import Capture

GALLERY_SIZE = SHORTLIST_SIZE + 50


def create_space(labels, scores):
    """Return a space whose narrow search prefers the first templates, and its wide search the last."""
    indices = np.arange(len(labels))
    hands = np.array([label.hand for label in labels])
    gallery = Samples([None] * len(labels), labels, [""] * len(labels), indices, indices, 0 * indices, hands)
    similarities = -indices.astype(np.float32)
    return MatrixSearchSpace(gallery, np.array(scores, np.float32), similarities, lambda: -similarities)


@pytest.mark.parametrize(
    ("candidates", "expected_decision"),
    [
        ([("ada", "left", 100), ("ada", "unknown", 95)], "match"),
        ([("ada", "left", 100), ("ada", "right", 95)], "ambiguous"),
        ([("ada", "left", 100), ("ada", "unknown", 95), ("bob", "left", 90)], "ambiguous"),
        ([("ada", "left", 100), ("ada", "left", 95), ("bob", "left", 50)], "match"),
        ([("ada", "left", 20), ("bob", "left", 10)], "no_match"),
    ],
)
def test_search_applies_store_decision_rule(candidates, expected_decision):
    labels = [Label(subject, hand) for subject, hand, _ in candidates]
    result = identify_probe(create_space(labels, [score for *_, score in candidates]), top=1)
    assert result.decision == expected_decision
    assert (result.candidates[0].subject, result.candidates[0].hand) == ("ada", "left")


@pytest.mark.parametrize(
    ("mate_index", "expected_scored_count"), [(0, SHORTLIST_SIZE), (GALLERY_SIZE - 1, GALLERY_SIZE)]
)
def test_wide_search_runs_only_if_shortlist_has_no_match(mate_index, expected_scored_count):
    scores = np.zeros(GALLERY_SIZE)
    scores[mate_index] = 100
    space = create_space([Label(str(index)) for index in range(GALLERY_SIZE)], scores)
    result = identify_probe(space, top=1)
    assert (result.decision, result.candidates[0].subject) == ("match", str(mate_index))
    assert space.is_scored.sum() == expected_scored_count


def test_open_set_counts_left_and_unknown_candidates_as_match(evaluation_directory):
    paths = [evaluation_directory / f"001/left/session1/{sample}.png" for sample in (1, 2, 3)]
    paths += [evaluation_directory / f"002/left/session1/{sample}.png" for sample in (1, 2)]
    labels = [
        Label("ada", "left", "1"),
        Label("ada", "unknown", "1"),
        Label("ada", "left", "2"),
        Label("bob", "left", "1"),
        Label("bob", "left", "2"),
    ]
    samples, _ = read_samples(
        Capture(str(path), path.name, label) for path, label in zip(paths, labels, strict=True)
    )
    samples = replace(samples, templates=[extract(capture.path) for capture in samples.captures])
    protocol = plan_protocol(samples)
    probes, references = samples[protocol.is_probe], samples[protocol.is_reference]
    scores = np.array([[100, 95, 0], [0, 0, 100]], np.float32)
    matrix = ScoreMatrix(
        probes,
        references,
        scores,
        find_genuine_pairs(probes, references),
        find_impostor_pairs(probes, references),
    )
    _, open_set = measure_identification(matrix, protocol, DEFAULT_PROFILE.descriptor, Bootstrap(2, 0))
    assert (open_set.default.fnir.value, open_set.default.fpir.value) == (0, 0)
