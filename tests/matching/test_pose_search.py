"""The extra tries: the wide pose search, and a probe's alternative regions."""

from dataclasses import replace

import numpy as np
import pytest

from graphstore import compare, compare_all, extract
from graphstore.matching.adaptive_scorer import create_probe_scorer
from graphstore.matching.identification import MAX_UNSELECTED_COUNT
from graphstore.matching.path_points import project_points, transform_points
from graphstore.matching.paths import encode_graph
from graphstore.profiles import DEFAULT_PROFILE

from support.marked_palms import extract_marked
from support.poses import generate_posed_image

SCORER = DEFAULT_PROFILE.scorer
POSES = [{"degrees": 90}, {"degrees": 180}, {"degrees": 235}, {"scale": 1.4}, {"degrees": 75, "scale": 1.25}]


@pytest.mark.parametrize("pose", POSES, ids=str)
def test_wide_search_matches_mate_that_first_search_fails(pose):
    probe, reference = extract(generate_posed_image(0, **pose)), extract_marked(0)
    assert SCORER.score_pair(probe.graph, reference.graph) < 50
    comparison = compare(probe, reference)
    assert comparison.score > 80
    assert comparison.measures["s_e"] > 1.5 * compare(probe, extract_marked(2)).measures["s_e"]


def test_mcs_of_turned_mate_pairs_vertices_at_same_position():
    probe, reference = extract(generate_posed_image(0, degrees=180)), extract_marked(0)
    mcs = compare(probe, reference).mcs
    offsets = 159 - probe.graph.xy[mcs.probe_index] - reference.graph.xy[mcs.reference_index]
    assert np.median(np.hypot(*(offsets - np.median(offsets, axis=0)).T)) < 10


@pytest.mark.parametrize("mark", [None, "scratches", "caption"])
def test_wide_search_does_not_match_impostors(mark):
    probe, *references = (extract_marked(palm, 1, mark) for palm in range(12))
    features = SCORER.pack_references(reference.graph for reference in references)
    assert create_probe_scorer(SCORER, probe).score_widely(features).max() < 50


def test_compare_all_finds_turned_mate_among_more_references_than_it_widens():
    references = [extract_marked(palm) for palm in range(MAX_UNSELECTED_COUNT + 5)]
    probe = extract(generate_posed_image(7, degrees=90))
    [(_, scores, _)] = compare_all([(0, probe)], references, DEFAULT_PROFILE)
    assert np.flatnonzero(scores > 50).tolist() == [7]
    assert scores[7] == compare(probe, references[7]).score


def test_alternative_region_matches_at_lower_score():
    mate, reference = extract_marked(0, 2), extract_marked(0)
    comparison = compare(replace(extract_marked(2, 2), alternatives=(mate,)), reference)
    direct = compare(mate, reference)
    assert comparison.score == pytest.approx(direct.score - 10 * np.log10(4))
    assert comparison.measures == direct.measures


def test_transform_points_preserves_sensor_positions():
    features = encode_graph(extract_marked(0).graph)
    original = project_points(features, features)
    restored = project_points(transform_points(features, 0.6j, 5 - 3j), features)
    assert restored.shape == original.shape
    np.testing.assert_allclose(restored.mean(1)[:2], original.mean(1)[:2], atol=0.2)
