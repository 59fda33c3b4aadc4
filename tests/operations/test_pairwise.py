"""Extraction and comparison without a store."""

import numpy as np
import pytest
from PIL import Image

from graphstore import InputError, RejectedImage, compare, extract
from graphstore.matching.measures import MEASURE_NAMES
from graphstore.synthetic import generate_palm_image


@pytest.mark.parametrize("profile", ["default", "paper"])
def test_genuine_score_exceeds_impostor_score(profile):
    reference = extract(generate_palm_image(0), profile)
    genuine = compare(generate_palm_image(0, sample=2), reference, profile)
    impostor = compare(generate_palm_image(2, sample=2), reference, profile)
    assert genuine.score > impostor.score
    assert tuple(genuine.measures) == MEASURE_NAMES
    assert genuine.mcs.reference is reference.graph


def test_extract_accepts_path_bytes_and_array(tmp_path):
    pixels, path = generate_palm_image(0), tmp_path / "palm.png"
    Image.fromarray(pixels).save(path)
    expected = extract(pixels).graph.path_xy
    for image in path, path.read_bytes():
        np.testing.assert_array_equal(extract(image).graph.path_xy, expected)


def test_compare_rejects_template_of_other_extractor():
    with pytest.raises(InputError, match="cannot be compared"):
        compare(extract(generate_palm_image(0), "paper"), generate_palm_image(0))


def test_extract_rejects_unknown_profile():
    with pytest.raises(InputError, match="`profile` must be default or paper"):
        extract(generate_palm_image(0), "best")


def test_extract_rejects_blank_image():
    with pytest.raises(RejectedImage):
        extract(np.zeros((128, 128), np.uint8))
