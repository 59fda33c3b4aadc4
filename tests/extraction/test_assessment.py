"""`assess`: quality, outline and advice codes of generated palms."""

import pickle

import cv2
import numpy as np
import pytest

from graphstore import RejectedImage, assess, extract, generate_palm_image, get_assessment

KINDS = ["crop", "frame", "hand"]


def convert_to_uint8(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def move_hand(hand, scale=1.0, shift=0):
    matrix = cv2.getRotationMatrix2D((384, 288), 0, scale)
    matrix[1, 2] += shift
    return cv2.warpAffine(hand, matrix, (768, 576), borderValue=int(hand[0, 0]))


def measure_side(assessment):
    return np.hypot(*np.subtract(*assessment.outline[:2]))


@pytest.mark.parametrize("kind", KINDS)
def test_good_capture_has_no_code(kind):
    for palm in range(4):
        image = generate_palm_image(palm, kind=kind)
        assessment = assess(image)
        assert (assessment.usable, assessment.kind, assessment.codes) == (True, kind, ())
        assert assessment.quality == extract(image).quality


def test_outline_of_square_crop_is_the_image():
    assessment = assess(generate_palm_image(0))
    assert assessment.outline == ((0, 0), (128, 0), (128, 128), (0, 128))
    assert assessment.image_size == (128, 128)


def test_outline_of_downsampled_image_is_in_original_pixels():
    hand = generate_palm_image(0, kind="hand")
    large = assess(cv2.resize(hand, None, fx=4, fy=4))
    assert large.image_size == (3072, 2304)
    assert np.abs(np.divide(large.outline, 4) - assess(hand).outline).max() < 10


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("gain", "code"), [(0.2, "too_dark"), (0.04, "too_dark"), (3, "too_bright")])
def test_wrong_exposure_is_first_code(kind, gain, code):
    image = generate_palm_image(1, kind=kind)
    assert assess(convert_to_uint8(image * float(gain))).codes[0] == code


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("relative_sigma", [0.022, 0.05])
def test_blur_is_first_code(kind, relative_sigma):
    image = generate_palm_image(1, kind=kind)
    sigma = relative_sigma * measure_side(assess(image))
    assert assess(cv2.GaussianBlur(image, (0, 0), sigma)).codes[0] == "blurred"


@pytest.mark.parametrize("scale", [0.35, 0.15])
def test_distant_hand_is_too_far(scale):
    assert assess(move_hand(generate_palm_image(1, kind="hand"), scale)).codes[0] == "too_far"


def test_palm_at_border_is_partly_out_of_view():
    hand = generate_palm_image(1, kind="hand")
    centre_y = np.mean(assess(hand).outline, axis=0)[1]
    assert "partly_out_of_view" in assess(move_hand(hand, shift=25 - centre_y)).codes


@pytest.mark.parametrize(
    ("image", "code", "advice"),
    [
        (b"", "unsupported_format", "unreadable"),
        ("missing.png", "unreadable_file", "unreadable"),
        (np.full((128, 128), np.nan), "invalid_pixels", "unreadable"),
        (np.full((20, 20), 0.5), "image_too_small", "too_small"),
        (np.full((128, 128), 0.5), "blank_image", "no_palm"),
        (np.zeros((128, 128)), "dark_image", "too_dark"),
    ],
)
def test_rejected_image_is_a_result(image, code, advice):
    assessment = assess(image)
    assert (assessment.usable, assessment.quality) == (False, 0)
    assert (assessment.code, assessment.codes) == (code, (advice,))
    assert assessment.reason


def test_assessment_of_rejection_survives_pickling():
    image = convert_to_uint8(generate_palm_image(0, kind="hand") * 3.0)
    with pytest.raises(RejectedImage) as caught:
        extract(image)
    assert get_assessment(pickle.loads(pickle.dumps(caught.value))) == assess(image)
