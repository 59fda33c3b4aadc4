"""The rejection of images that are not palms, and the acceptance of altered generated palms."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

from graphstore import RejectedImage, extract
from graphstore.extraction.line_statistics import compute_edge_fraction, compute_line_statistics
from graphstore.extraction.palm_check import LinearForm, PalmCheckParameters, PalmModel
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.images import read_image
from graphstore.synthetic import generate_palm_image

KINDS = ["crop", "frame", "hand"]
MASK = np.pad(np.ones((70, 70), np.float32), 5)
# The files that scikit-image installs, so that nothing is downloaded.
PICTURE_DIRECTORY = Path(skimage.data.__file__).parent
PICTURE_NAMES = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "horse.png",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "page.png",
    "rocket.jpg",
    "text.png",
]


def generate_noise(shape, sigma, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), sigma)
    return (noise - noise.mean()) / noise.std()


def convert_to_bytes(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def draw_guide(image):
    height, width = image.shape
    mask, thickness = np.zeros_like(image), round(height / 128)
    cv2.circle(mask, (width // 2, height // 2), height // 4, 1, thickness)
    cv2.drawMarker(mask, (width // 2, height // 2), 1, cv2.MARKER_CROSS, width, thickness)
    return image * (1 - 0.3 * mask)


def draw_caption(image):
    height, width = image.shape
    mask, scale = np.zeros_like(image), height / 128
    cv2.putText(mask, "DOOR 7", (width // 6, height // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.7 * scale, 255, 2)
    return image + 0.1 * (mask / 255) * (255 - image)


def compress_image(image):
    _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


def create_constant_pipeline(log_odds):
    model = PalmModel(LinearForm(log_odds, {}), penalties=())
    parameters = PalmCheckParameters(model, max_log_odds=1, full_quality_log_odds=-1)
    return replace(DEFAULT_PROFILE.pipeline, palm_check=parameters)


@pytest.mark.parametrize("profile", ["default", "paper"])
@pytest.mark.parametrize("name", ["coffee.png", "chelsea.png", "astronaut.png"])
def test_cup_cat_and_portrait_are_rejected_as_not_palms(name, profile):
    with pytest.raises(RejectedImage, match=r"^no hand: ") as error:
        extract(PICTURE_DIRECTORY / name, profile=profile)
    assert error.value.code in ("not_a_palm", "hand_not_found")


@pytest.mark.parametrize("name", PICTURE_NAMES)
def test_picture_is_rejected_at_any_rotation_and_kind(name):
    pixels, _ = read_image(PICTURE_DIRECTORY / name)
    for rotation_count, kind in enumerate([None, *KINDS]):
        with pytest.raises(RejectedImage):
            extract(np.rot90(pixels, rotation_count), kind=kind)


@pytest.mark.parametrize("sigma", [1, 2, 3, 4, 6, 10])
@pytest.mark.parametrize("std", [4, 30])
@pytest.mark.parametrize("side", [128, 300])
def test_blurred_noise_is_rejected(sigma, std, side):
    with pytest.raises(RejectedImage):
        extract(convert_to_bytes(128 + std * generate_noise((side, side), sigma)))


def test_text_is_rejected_as_other_texture_and_not_as_blur():
    page = np.full((256, 256), 200, np.uint8)
    cv2.putText(page, "EXIT", (90, 130), cv2.FONT_HERSHEY_SIMPLEX, 1, 120, 2)
    with pytest.raises(RejectedImage) as error:
        extract(page, kind="crop")
    assert error.value.code == "not_skin_texture"


@pytest.mark.parametrize("material", ["smooth", "mottled", "ribbed"])
def test_glove_is_rejected(material):
    hand = generate_palm_image(0, kind="hand")
    texture = {
        "smooth": 0,
        "mottled": 6 * generate_noise(hand.shape, 3),
        "ribbed": 12 * np.sin(np.arange(hand.shape[1]) / 3),
    }[material]
    glove = np.where(hand > 40, 150 + texture, hand) + generate_noise(hand.shape, 0.5, seed=1)
    with pytest.raises(RejectedImage):
        extract(convert_to_bytes(glove))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "alter",
    [
        pytest.param(draw_guide, id="guide"),
        pytest.param(draw_caption, id="caption"),
        pytest.param(lambda image: image * (1 + 0.01 * generate_noise(image.shape, 3)), id="smudge"),
        pytest.param(lambda image: image + 4 * generate_noise(image.shape, 0.1), id="noise"),
        pytest.param(lambda image: cv2.GaussianBlur(image, (0, 0), 1.5), id="blur"),
        pytest.param(lambda image: 0.4 * image, id="dim"),
        pytest.param(lambda image: 255 * (image / 255) ** 1.6, id="gamma"),
        pytest.param(lambda image: cv2.createCLAHE(2).apply(image), id="clahe"),
        pytest.param(lambda image: 2.0 * image - cv2.GaussianBlur(image, (0, 0), 2), id="sharpened"),
        pytest.param(compress_image, id="jpeg"),
    ],
)
def test_altered_palm_is_accepted(kind, alter):
    for palm in range(2):
        assert extract(convert_to_bytes(alter(generate_palm_image(palm, kind=kind)))).kind == kind


@pytest.mark.parametrize("palm", range(3))
def test_hand_with_noise_of_12_grey_levels_is_accepted(palm):
    hand = generate_palm_image(palm, kind="hand")
    assert extract(convert_to_bytes(hand + 12 * generate_noise(hand.shape, 0.1))).kind == "hand"


def test_stretched_crop_with_dark_corner_is_accepted():
    crop = cv2.normalize(generate_palm_image(0), None, 60, 240, cv2.NORM_MINMAX)
    cv2.circle(crop, (0, 0), 20, 30, cv2.FILLED)
    assert extract(crop).kind == "crop"


def test_quality_falls_toward_rejection_threshold():
    pixels = generate_palm_image(0) / np.float32(255)
    certain, borderline = (create_constant_pipeline(log_odds).extract(pixels) for log_odds in (-5, 0.5))
    assert borderline.quality == pytest.approx(certain.quality / 4, abs=1e-3)
    assert np.array_equal(borderline.graph.path_xy, certain.graph.path_xy)
    assert np.array_equal(borderline.descriptor, certain.descriptor)


def generate_stripes():
    stripes = np.exp(-((np.arange(80) % 20 - 10) ** 2) / 8)
    return (stripes - stripes.mean() + 0.02 * generate_noise(MASK.shape, 1.5)).astype(np.float32)


def test_line_statistics_distinguish_dark_lines_from_bright_lines_and_noise():
    noise = generate_noise(MASK.shape, 1.5).astype(np.float32)
    images = -generate_stripes(), generate_stripes(), noise
    dark, bright, random = (compute_line_statistics(image, MASK) for image in images)
    assert dark.darkness == pytest.approx(-bright.darkness)
    assert dark.dark_fraction == pytest.approx(bright.bright_fraction)
    assert dark.dark_continuity > 2 * random.dark_continuity
    assert dark.grid_alignment > 2 * random.grid_alignment
    assert dark.edge_coherence > random.edge_coherence


def test_line_statistics_ignore_contrast_and_transposition():
    noise = generate_noise(MASK.shape, 2).astype(np.float32)
    expected = compute_line_statistics(noise, MASK)
    actual = compute_line_statistics(noise.T / 10, MASK)
    assert actual.contrast == pytest.approx(expected.contrast - np.log(10), abs=1e-3)
    assert actual[1:] == pytest.approx(expected[1:], abs=1e-3)


def test_line_statistics_of_constant_image_are_finite():
    assert np.isfinite(compute_line_statistics(np.zeros_like(MASK), MASK)).all()


def test_edge_fraction_is_area_of_step_edge():
    step = np.zeros_like(MASK)
    step[:, 40:] = 1
    assert compute_edge_fraction(step, MASK, 0.1) == pytest.approx(2 / 70, abs=1e-4)
    assert compute_edge_fraction(step, MASK, 10.0) == pytest.approx(0, abs=1e-4)
