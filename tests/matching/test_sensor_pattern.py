"""Learning, discounting and reporting the patterns that several palms share."""

from dataclasses import replace

import numpy as np
import pytest

from graphstore import Label
from graphstore.matching.adaptive_scorer import AdaptiveScorer
from graphstore.matching.pattern_detection import HALF_SAMPLE_SIZE, detect_patterns, select_sample
from graphstore.profiles import DEFAULT_PROFILE, PAPER_PROFILE

from support.marked_palms import extract_marked, generate_marked_image

SCORER = DEFAULT_PROFILE.scorer


def pack_palms(palms, mark):
    return SCORER.pack_references(extract_marked(palm, 1, mark).graph for palm in palms)


def detect(templates):
    return detect_patterns([str(index) for index in range(len(templates))], templates)


@pytest.mark.parametrize("mark", ["scratches", "caption"])
def test_learned_pattern_separates_mate_from_impostors(mark):
    scorer = AdaptiveScorer(SCORER, extract_marked(0, 2, mark).graph, pack_palms(range(4, 18), mark))
    mate_score, *impostor_scores = scorer.score_references(pack_palms(range(4), mark))
    assert mate_score > 150
    assert max(impostor_scores) < 30


def test_pattern_is_not_discounted_after_it_was_wiped_off():
    probe, references = extract_marked(0, 2).graph, pack_palms(range(4), "caption")
    scores = AdaptiveScorer(SCORER, probe, pack_palms(range(4, 18), "caption")).score_references(references)
    np.testing.assert_array_equal(scores, SCORER.score_references(probe, references))
    assert scores[0] > 100


def test_pattern_is_learned_from_references_without_placement():
    graphs = [replace(extract_marked(palm, 1, "caption").graph, placement=None) for palm in range(20)]
    probe, references = extract_marked(0, 2, "caption").graph, SCORER.pack_references(graphs[:4])
    assert SCORER.score_references(replace(probe, placement=None), references)[1:].max() > 50
    scorer = AdaptiveScorer(SCORER, probe, SCORER.pack_references(graphs[4:]))
    mate_score, *impostor_scores = scorer.score_claim(references, min_score=np.inf)
    assert mate_score > 80
    assert max(impostor_scores) < 40


def test_cohort_raises_threshold_for_pattern_of_too_few_palms():
    probe, *graphs = (replace(extract_marked(palm, 1, "caption").graph, placement=None) for palm in range(12))
    reference, cohort = SCORER.pack_references(graphs[:1]), SCORER.pack_references(graphs[1:])
    scorer = AdaptiveScorer(SCORER, probe, cohort)
    [score] = scorer.score_references(reference)
    assert score > 50
    assert scorer.estimate_pair_scale(reference, cohort, score, 50) > 2


def test_paper_profile_does_not_adapt():
    graph = extract_marked(0).graph
    features = PAPER_PROFILE.scorer.pack_references([graph])
    assert (
        AdaptiveScorer(PAPER_PROFILE.scorer, graph, features).estimate_pair_scale(features, features, 60, 50)
        == 1
    )


def test_clean_palms_have_no_pattern():
    assert detect([extract_marked(palm) for palm in range(18)]) == []


def test_each_sensor_has_its_own_pattern():
    marks = ["scratches"] * 6 + ["caption"] * 5 + ["grid"] * 3 + [None] * 4
    patterns = detect([extract_marked(palm, 1, mark) for palm, mark in enumerate(marks)])
    sizes = sorted((pattern.kind, len(pattern.templates)) for pattern in patterns)
    # A clean palm may join a mark's group by chance.
    assert sizes == [("mark", 5), ("mark", pytest.approx(6, abs=1)), ("overlay", 3)]


def test_one_subject_makes_no_pattern():
    templates = [extract_marked(palm, 1, "caption") for palm in range(8)]
    assert detect_patterns(["ada"] * 8, templates) == []


@pytest.mark.parametrize("mark", ["scratches", "grid"])
def test_pattern_positions_are_on_the_mark(mark):
    [pattern] = detect([extract_marked(palm, 1, mark) for palm in range(8)])
    is_marked = generate_marked_image(0, 1, mark) != generate_marked_image(0)
    columns, rows = (
        ((pattern.compute_positions() + 0.5) * len(is_marked)).astype(int).clip(0, len(is_marked) - 1).T
    )
    assert is_marked[rows, columns].mean() > max(0.7, 3 * is_marked.mean())
    assert len(pattern.locate_in(extract_marked(9))) == 0


def test_sample_has_newest_palms_and_some_of_all_others():
    indices = select_sample([Label(str(index // 2)) for index in range(1000)])
    assert indices[-HALF_SAMPLE_SIZE:] == list(range(1000 - 2 * HALF_SAMPLE_SIZE + 1, 1000, 2))
    assert (indices[0], len(set(indices))) == (1, 2 * HALF_SAMPLE_SIZE)
