"""What a score makes of paths that coincide in sensor coordinates, with no gallery."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from graphstore import compare, extract
from graphstore.profiles import DEFAULT_PROFILE

from support.marked_palms import extract_marked, generate_marked_image

SCORER = DEFAULT_PROFILE.scorer


@pytest.mark.parametrize(
    ("mark", "kind"), [("scratches", "crop"), ("caption", "crop"), ("scratches", "frame")]
)
def test_shared_mark_does_not_make_impostors_match(mark, kind):
    probe, *references = (extract_marked(palm, 1, mark, kind=kind).graph for palm in range(8))
    assert SCORER.score_references(probe, SCORER.pack_references(references)).max() < 50
    # Without its placement, a graph cannot be related to the sensor, so the mark counts.
    assert (
        SCORER.score_references(replace(probe, placement=None), SCORER.pack_references(references)).max() > 50
    )


def test_marked_mates_match():
    assert compare(extract_marked(0, 2, "caption"), extract_marked(0, 1, "caption")).score > 100


def test_mark_is_discounted_across_image_sizes():
    enlarged = cv2.resize(generate_marked_image(1, 1, "caption"), None, fx=2, fy=2)
    assert compare(enlarged, extract_marked(0, 1, "caption")).score < 50


def test_same_image_keeps_its_score():
    graph = extract_marked(0).graph
    assert SCORER.score_pair(graph, graph) == SCORER.score_pair(graph, replace(graph, placement=None)) > 200


@pytest.mark.parametrize("noise_std", [1, 3])
def test_mate_at_zero_displacement_matches(noise_std):
    image = generate_marked_image(0)
    noisy = np.clip(image + np.random.default_rng(0).normal(0, noise_std, image.shape), 0, 255)
    assert compare(extract(noisy.astype(np.uint8)), extract_marked(0)).score > 100


@pytest.mark.parametrize("mark", ["scratches", "caption"])
def test_marked_frame_without_placement_matches_only_its_mate(mark):
    references = [
        replace(extract_marked(palm, 1, mark, kind="frame").graph, placement=None) for palm in range(1, 9)
    ]
    probe = extract_marked(1, 2, mark, kind="frame").graph
    mate_score, *impostor_scores = SCORER.score_references(probe, SCORER.pack_references(references))
    assert max(impostor_scores) < 50 < mate_score
