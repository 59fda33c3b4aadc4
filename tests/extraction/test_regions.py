"""Localisation inside margins, under rotation, on clutter and behind windows, with generated palms."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from graphstore import RejectedImage, compare, extract
from graphstore.extraction.roi.localisation import locate_palm, locate_regions
from graphstore.matching.decision import DEFAULT_FMR, compute_threshold
from graphstore.model.graph import ROI_SIZE
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.images import decode_image
from graphstore.synthetic import generate_palm_image

THRESHOLD = compute_threshold(DEFAULT_FMR)
ROI_CENTRE = np.array([(ROI_SIZE - 1) / 2, (ROI_SIZE - 1) / 2, 1])
FILL_LEVELS = [0, 128, 255]


def convert_to_uint8(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def encode_image(image, image_format):
    file = io.BytesIO()
    Image.fromarray(image).save(file, image_format)
    return file.getvalue()


def locate_image(image):
    decoded = decode_image(image)
    return locate_regions(decoded.pixels, colour=decoded.colour)


def assert_same_square(roi, expected_roi, matrix, tolerance):
    """Assert that `matrix` maps the expected square to the ROI's, within `tolerance` units, at any angle."""
    expected = matrix @ np.vstack([expected_roi.roi_to_image, (0, 0, 1)])
    unit = np.hypot(*expected[:, 0])
    assert np.hypot(*((roi.roi_to_image - expected) @ ROI_CENTRE)) < tolerance * unit
    assert np.hypot(*roi.roi_to_image[:, 0]) == pytest.approx(unit, rel=tolerance / ROI_SIZE)


def generate_clutter(seed, shape=(700, 900)):
    """Return an RGB scene of overlapping rectangles and lines."""
    rng = np.random.default_rng(seed)
    scene = np.full((*shape, 3), 150, np.uint8)
    for index in range(120):
        start = rng.integers(shape[::-1])
        end = start + rng.integers(-160, 160, 2)
        colour = rng.integers(20, 250, 3).tolist()
        if index % 2:
            cv2.line(scene, start.tolist(), end.tolist(), colour, 5)
        else:
            cv2.rectangle(scene, start.tolist(), end.tolist(), colour, cv2.FILLED)
    return convert_to_uint8(cv2.GaussianBlur(scene, (0, 0), 1) + rng.normal(0, 1.5, (*shape, 1)))


def compose_hand(palm, scene, degrees, tint=(1, 1, 1)):
    hand = generate_palm_image(palm, session=2, kind="hand")
    matrix = cv2.getRotationMatrix2D((480, 288), degrees, 0.9)
    matrix[:, 2] += np.array(scene.shape[1::-1]) / 2 - (480, 288)
    hand = cv2.warpAffine(hand, matrix, scene.shape[1::-1])
    alpha = cv2.GaussianBlur((hand > 70).astype(np.float32), (0, 0), 1)[..., None]
    return convert_to_uint8(alpha * hand[..., None] * tint + (1 - alpha) * scene)


@pytest.mark.parametrize("kind", ["crop", "hand"])
def test_clear_image_has_no_alternatives(kind):
    assert extract(generate_palm_image(0, kind=kind)).alternatives == ()


@pytest.mark.parametrize("palm", [0, 1])
def test_hand_with_truncated_fingers_gives_hand_and_frame(palm):
    probe = extract(generate_palm_image(palm, session=2, kind="hand")[:, 300:])
    templates = {template.kind: template for template in (probe, *probe.alternatives)}
    assert templates.keys() == {"hand", "frame"}
    assert compare(templates["hand"], generate_palm_image(palm, kind="hand")).score > THRESHOLD


@pytest.mark.parametrize("level", FILL_LEVELS)
@pytest.mark.parametrize("widths", [20, ((0, 0), (33, 0)), ((9, 0), (0, 50))], ids=["four", "one", "two"])
def test_crop_with_plain_margin_gives_identical_roi(level, widths):
    crop = generate_palm_image(2)
    roi = locate_image(np.pad(crop, widths, constant_values=level))[0]
    assert roi.kind == "crop"
    np.testing.assert_array_equal(roi.pixels, locate_image(crop)[0].pixels)


@pytest.mark.parametrize("level", [20, 230])
@pytest.mark.parametrize(("noise_std", "image_format"), [(5, "PNG"), (0, "JPEG")])
def test_noisy_or_compressed_margin_is_removed(level, noise_std, image_format):
    crop = generate_palm_image(2)
    image = convert_to_uint8(np.random.default_rng(0).normal(level, noise_std, (190, 200)))
    image[27:155, 35:163] = crop
    roi = locate_image(encode_image(image, image_format))[0]
    assert_same_square(roi, locate_image(crop)[0], np.array([[1, 0, 35], [0, 1, 27]]), tolerance=2)


def test_crop_in_dark_margin_has_frame_as_alternative():
    assert [roi.kind for roi in locate_image(np.pad(generate_palm_image(2), 40))] == ["crop", "frame"]


@pytest.mark.parametrize("kind", ["crop", "frame"])
@pytest.mark.parametrize("level", FILL_LEVELS)
@pytest.mark.parametrize(("degrees", "padding"), [(17, 0), (205, 0), (50, 100), (290, 100)])
def test_rotated_close_up_gives_same_square(kind, level, degrees, padding):
    image = generate_palm_image(2, kind=kind)
    size = np.array(image.shape[::-1])
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, 1)
    matrix[:, 2] += padding
    roi = locate_image(cv2.warpAffine(image, matrix, (size + 2 * padding).tolist(), borderValue=level))[0]
    assert roi.kind == kind
    assert_same_square(roi, locate_image(image)[0], matrix, tolerance=2 if kind == "crop" else 10)


def test_corners_lost_by_rotation_are_outside_skin():
    matrix = cv2.getRotationMatrix2D((63.5, 63.5), 40, 1)
    roi = locate_image(cv2.warpAffine(generate_palm_image(2), matrix, (128, 128), borderValue=255))[0]
    assert not roi.skin[[3, 3, -4, -4], [3, -4, 3, -4]].any()
    assert roi.skin[30:-30, 30:-30].all()


def test_shade_in_stretched_crop_is_skin():
    crop = generate_palm_image(2).astype(np.float32)
    assert locate_palm((crop - crop.min()) / np.ptp(crop)).skin.mean() > 0.97


@pytest.mark.parametrize("is_colour", [False, True], ids=["grey", "colour"])
@pytest.mark.parametrize(("palm", "degrees"), [(0, 25), (1, 140), (2, 260)])
def test_hand_on_clutter_matches(is_colour, palm, degrees):
    image = compose_hand(
        palm, generate_clutter(palm), degrees, (1.25, 0.92, 0.75) if is_colour else (1, 1, 1)
    )
    probe = extract(image if is_colour else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    assert probe.kind == "hand"
    assert compare(probe, generate_palm_image(palm, kind="hand")).score > THRESHOLD


def test_hand_is_found_in_scene_that_passes_for_close_up():
    pixels = compose_hand(0, generate_clutter(0), 25)[..., 0] / np.float32(255)
    roi = DEFAULT_PROFILE.pipeline.roi
    lax_scene = replace(roi.scene, max_close_up_ratio=np.inf, max_sparse_ratio=np.inf, dense_gradient=np.inf)
    no_silhouette = replace(roi.hand, silhouette=replace(roi.hand.silhouette, min_edge_fraction=np.inf))
    pipeline = replace(DEFAULT_PROFILE.pipeline, roi=replace(roi, scene=lax_scene, hand=no_silhouette))
    assert "hand" not in {region.kind for region in locate_regions(pixels, None, pipeline.roi)}
    assert pipeline.extract(pixels).roi.kind == "hand"


@pytest.mark.parametrize("seed", range(3))
def test_scene_without_hand_is_rejected(seed):
    with pytest.raises(RejectedImage, match=r"^no hand: "):
        extract(generate_clutter(seed))


def test_scene_is_not_read_as_close_up():
    y, x = np.indices((480, 640))
    with pytest.raises(RejectedImage, match=r"^no hand: .* scene") as error:
        locate_image(
            convert_to_uint8(
                110 + 60 * (x > y + 90) + 50 * (np.hypot(x - 90, y - 330) < 170) + 30 * (y < 110)
            )
        )
    assert error.value.code == "hand_not_found"


@pytest.mark.parametrize("is_round", [False, True], ids=["rectangular", "round"])
def test_palm_behind_window_in_lit_box_matches(is_round):
    y, x = np.indices((480, 640))
    box = 240 - np.hypot(x - 250, y - 200) / 6
    box[60:420, 90:560] *= 0.92
    is_window = (
        np.hypot(x - 329.5, y - 249.5) < 95 if is_round else np.maximum(abs(x - 329.5), abs(y - 249.5)) < 90
    )
    palm = np.pad(
        cv2.resize(generate_palm_image(4, session=2), (160, 160)), ((170, 150), (250, 230)), "reflect"
    )
    probe = extract(convert_to_uint8(np.where(is_window, palm, box)))
    assert probe.kind == "frame"
    assert compare(probe, generate_palm_image(4)).score > THRESHOLD


def test_noise_does_not_move_roi_of_hand():
    hand = generate_palm_image(2, kind="hand")
    noisy = convert_to_uint8(hand + np.random.default_rng(0).normal(0, 12, hand.shape))
    assert_same_square(locate_image(noisy)[0], locate_image(hand)[0], np.eye(2, 3), tolerance=3)


def test_colour_thumbnail_is_mirrored_and_absent_for_grey():
    image = np.zeros((60, 80, 3), np.uint8)
    image[:, :40, 0] = 200
    for source in image, encode_image(image, "PNG"), encode_image(image, "TIFF"):
        np.testing.assert_array_equal(decode_image(source, "left-right").colour, image[:, ::-1])
    assert decode_image(encode_image(image[..., 0], "PNG")).colour is None
