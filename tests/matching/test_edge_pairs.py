"""The vein paper's registration and similarity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphstore import VeinGraph
from graphstore.matching.edge_pairs import EdgePairMatcher
from graphstore.matching.features import pack_features
from graphstore.matching.mcs import compute_mcs
from graphstore.matching.measures import compute_measures

from support.graph_strategies import deterministic, draw_degenerate_graph
from support.graphs import generate_random_graph


def compute_similarities(matcher, probe, references):
    features = pack_features([matcher.encode_features(reference) for reference in references])
    return matcher.compute_similarities(probe, *features)


@pytest.mark.parametrize("algorithm", [1, 2])
@pytest.mark.parametrize("degrees", [0, 2, -3])
def test_register_inverts_rigid_transform(algorithm, degrees):
    reference = generate_random_graph(1, 100)
    rotated = (reference.xy @ [1, 1j]) * np.exp(1j * np.radians(degrees)) + (14 - 9j)
    probe = VeinGraph.from_chords(np.column_stack((rotated.real, rotated.imag)), reference.edges)
    matcher = EdgePairMatcher(algorithm, epsilon=1, alpha=2)
    registered, inlier_count = matcher.register_and_count(probe, reference)
    assert inlier_count == 100
    assert np.abs(registered - reference.xy).max() < 1
    genuine, impostor = compute_similarities(matcher, probe, [reference, generate_random_graph(2, 100)])
    assert genuine > 0.95 > 0.3 > impostor


def test_only_algorithm_2_shortlists_outranked_long_pairs():
    # Eight short edges, identical but at random positions, and four long edges that are slightly rotated.
    def create_graph(seed, rotation):
        short = np.random.default_rng(seed).integers(0, 150, (8, 2)) @ [1, 1j]
        long = np.array([20 + 20j, 90 + 35j, 25 + 80j, 110 + 120j, 60 + 10j, 75 + 140j, 130 + 15j, 150 + 90j])
        points = np.concatenate((long * np.exp(1j * rotation), np.column_stack((short, short + 3)).ravel()))
        return VeinGraph.from_chords(np.column_stack((points.real, points.imag)), np.arange(24))

    probe, reference = create_graph(1, 0.05), create_graph(2, 0)
    inlier_counts = [
        EdgePairMatcher(algorithm, 0.5, 1).register_and_count(probe, reference)[1] for algorithm in (1, 2)
    ]
    assert inlier_counts[0] < 8 <= inlier_counts[1]


@deterministic
@given(draw_degenerate_graph(), draw_degenerate_graph(), st.sampled_from([1, 2]))
def test_similarity_equals_s_e_under_rigid_registration(probe, reference, algorithm):
    matcher = EdgePairMatcher(algorithm, epsilon=2, alpha=2)
    registered, inlier_count = matcher.register_and_count(probe, reference)
    assert inlier_count <= min(len(probe.xy), len(reference.xy))
    distances = [np.linalg.norm(xy[:, None] - xy, axis=2) for xy in (probe.xy, registered)]
    assert distances[0] == pytest.approx(distances[1], abs=1e-4)
    s_e = compute_measures(compute_mcs(probe, reference, matcher.register(probe, reference), 2))["s_e"]
    assert compute_similarities(matcher, probe, [reference]) == pytest.approx([s_e])
