"""Generated palms."""

import cv2
import numpy as np
import pytest

from graphstore.synthetic import generate_palm_image


def apply_band_pass(image):
    image = image.astype(np.float32)
    return cv2.GaussianBlur(image, (0, 0), 2) - cv2.GaussianBlur(image, (0, 0), 5)


def compute_correlation(first, second):
    return cv2.matchTemplate(
        apply_band_pass(first), apply_band_pass(second)[12:-12, 12:-12], cv2.TM_CCOEFF_NORMED
    ).max()


@pytest.mark.parametrize(
    ("kind", "shape"), [("crop", (128, 128)), ("frame", (288, 352)), ("hand", (576, 768))]
)
def test_image_is_determined_by_arguments(kind, shape):
    image = generate_palm_image(3, kind=kind)
    assert (image.shape, image.dtype) == (shape, np.uint8)
    assert np.array_equal(image, generate_palm_image(3, kind=kind))
    for change in ({"session": 2}, {"sample": 2}, {"seed": 1}):
        assert not np.array_equal(image, generate_palm_image(3, kind=kind, **change))


def test_genuine_pairs_correlate_more_than_impostor_pairs():
    genuine = [
        compute_correlation(generate_palm_image(palm), generate_palm_image(palm, 2)) for palm in range(30)
    ]
    impostor = [
        compute_correlation(generate_palm_image(palm), generate_palm_image(palm + 1)) for palm in range(30)
    ]
    reseeded = [
        compute_correlation(generate_palm_image(palm), generate_palm_image(palm, seed=1))
        for palm in range(30)
    ]
    assert min(genuine) > max(impostor + reseeded)


def test_no_pattern_is_common_to_all_palms():
    patterns = np.array([apply_band_pass(generate_palm_image(2 * palm)) for palm in range(100)])
    assert patterns.mean(axis=0).std() < 1.3 * patterns.std() / np.sqrt(len(patterns))


@pytest.mark.parametrize("palm", range(6))
def test_hand_has_five_fingers_and_wrist(palm):
    skin = (generate_palm_image(palm, kind="hand") > 50).astype(np.uint8)
    distances = cv2.distanceTransform(skin, cv2.DIST_L2, 5)
    y, x = np.unravel_index(distances.argmax(), distances.shape)
    assert 100 < skin[:, -1].sum() < 250
    cv2.circle(skin, (int(x), int(y)), int(1.45 * distances.max()), 0, -1)
    skin[:, x:] = 0
    areas = cv2.connectedComponentsWithStats(skin)[2][1:, cv2.CC_STAT_AREA]
    assert (areas > 500).sum() == 5
