"""Localisation, quality assessment and extraction of generated palms."""

from dataclasses import dataclass, replace

import cv2
import networkx as nx
import numpy as np
import pytest

from graphstore import RejectedImage, compare, extract, to_networkx
from graphstore.extraction.roi.localisation import locate_palm
from graphstore.extraction.vein_map import VeinMap
from graphstore.matching.decision import DEFAULT_FMR, compute_threshold
from graphstore.model.graph import ROI_SIZE
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.synthetic import generate_palm_image

THRESHOLD = compute_threshold(DEFAULT_FMR)
NOISE = np.random.default_rng(0).normal(size=(128, 128))
KINDS = ["crop", "frame", "hand"]


@dataclass(frozen=True)
class GridDetector:
    """A vein detector that returns grid lines, whatever the ROI."""

    spacing: int

    def detect_veins(self, roi, texture):
        return VeinMap((np.indices(roi.skin.shape) % self.spacing == 1).any(0), {})


def convert_to_uint8(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def rotate_hand(image, degrees, scale=1.0):
    side = round(1000 * max(scale, 1))
    matrix = cv2.getRotationMatrix2D((384, 288), degrees, scale)
    matrix[:, 2] += side / 2 - 384, side / 2 - 288
    return cv2.warpAffine(image, matrix, (side, side))


def add_background_strip(crop):
    return np.hstack([np.full((128, 30), 8), crop[:, 30:]])


def add_sleeve(hand):
    hand = hand.copy()
    hand[100:480, 690:] = 235
    return hand


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [0.75, 1, 2])
def test_kind_is_inferred_at_any_scale(kind, scale):
    for palm in range(3):
        image = cv2.resize(generate_palm_image(palm, kind=kind), None, fx=scale, fy=scale)
        assert extract(image).kind == kind


@pytest.mark.parametrize("kind", KINDS)
def test_genuine_probe_matches_and_impostor_does_not(kind):
    reference = extract(generate_palm_image(1, kind=kind))
    assert compare(generate_palm_image(1, session=2, kind=kind), reference).score > THRESHOLD
    assert compare(generate_palm_image(3, session=2, kind=kind), reference).score < THRESHOLD


@pytest.mark.parametrize("palm", [0, 1], ids=["left", "right"])
@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda hand: rotate_hand(hand, 37), id="rotated"),
        pytest.param(lambda hand: rotate_hand(hand, 160, 0.5), id="half size"),
        pytest.param(lambda hand: rotate_hand(hand, 265, 2), id="double size"),
        pytest.param(lambda hand: np.pad(hand, 900), id="distant"),
        pytest.param(lambda hand: np.where(hand < 60, 230, hand), id="lit background"),
        pytest.param(lambda hand: hand + np.linspace(0, 70, 768), id="gradient"),
        pytest.param(add_sleeve, id="sleeve"),
    ],
)
def test_hand_is_located_in_any_pose_and_background(palm, transform):
    probe = extract(convert_to_uint8(transform(generate_palm_image(palm, session=2, kind="hand"))))
    assert probe.kind == "hand"
    assert compare(probe, generate_palm_image(palm, kind="hand")).score > THRESHOLD


@pytest.mark.parametrize(
    ("kind", "transform"),
    [
        pytest.param("crop", np.asarray, id="crop"),
        pytest.param("frame", np.asarray, id="frame"),
        pytest.param("hand", np.asarray, id="hand"),
        pytest.param("hand", lambda hand: rotate_hand(hand, 265, 2), id="rotated"),
        pytest.param("hand", lambda hand: np.pad(hand, ((900, 300), (500, 1100))), id="distant"),
    ],
)
def test_roi_to_image_transform_reproduces_roi(kind, transform):
    pixels = transform(generate_palm_image(2, kind=kind)) / np.float32(255)
    roi = locate_palm(pixels)
    assert roi.image_size == pixels.shape[::-1]

    def compute_error(shift):
        matrix = roi.roi_to_image + np.column_stack([np.zeros((2, 2)), shift])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(
            pixels, matrix, (ROI_SIZE, ROI_SIZE), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return cv2.GaussianBlur(warped - roi.pixels, (0, 0), 1.5).std()

    assert compute_error((0, 0)) < min(map(compute_error, [(-1, 0), (1, 0), (0, -1), (0, 1)]))


@pytest.mark.parametrize(
    "degrade",
    [
        pytest.param(lambda crop: cv2.GaussianBlur(crop, (0, 0), 2), id="blurred"),
        pytest.param(lambda crop: crop * (255 / np.quantile(crop, 0.8)), id="partly clipped"),
        pytest.param(lambda crop: crop[14:-14], id="not square"),
        pytest.param(add_background_strip, id="partial background"),
    ],
)
def test_degraded_crop_is_accepted_with_lower_quality(degrade):
    crop = generate_palm_image(4, session=2)
    degraded = extract(convert_to_uint8(degrade(crop)))
    assert degraded.kind == "crop"
    assert degraded.quality < extract(crop).quality
    assert compare(degraded, generate_palm_image(4)).score > THRESHOLD


@pytest.mark.parametrize(
    ("image", "prefix", "code"),
    [
        (np.full((128, 128), 128), "blank", "blank_image"),
        (np.zeros((576, 768)), "dark", "dark_image"),
        (generate_palm_image(0) * 0.05, "dark", "dark_image"),
        (generate_palm_image(0, kind="hand") * 0.03, "dark", "dark_image"),
        (generate_palm_image(0) * 4.0, "saturated", "saturated_image"),
        (generate_palm_image(0, kind="hand") * 4.0, "saturated", "saturated_image"),
        (cv2.GaussianBlur(generate_palm_image(0), (0, 0), 10), "blurred", "blurred_image"),
        (128 + 30 * NOISE, "no hand", "noise_image"),
        (np.linspace(90, 160, 128) + 4 * NOISE, "no hand", "noise_image"),
        (np.indices((128, 128)).sum(0) // 6 % 2 * 60 + 100, "no hand", "noise_image"),
        (np.full((50, 900), 128), "no hand", "extreme_aspect_ratio"),
        (generate_palm_image(0)[:30, :30], "too small", "image_too_small"),
    ],
)
def test_unusable_image_is_rejected_with_prefix_and_code(image, prefix, code):
    with pytest.raises(RejectedImage, match=f"^{prefix}: ") as error:
        extract(convert_to_uint8(image))
    assert error.value.code == code


def test_explicit_kind_overrides_inference():
    assert extract(generate_palm_image(0, kind="frame"), kind="crop").kind == "crop"
    with pytest.raises(RejectedImage, match="no fingers"):
        extract(generate_palm_image(0), kind="hand")


def test_default_graph_has_dominant_component():
    for palm in range(5):
        graph = to_networkx(extract(generate_palm_image(palm)).graph)
        assert len(max(nx.connected_components(graph), key=len)) > 0.8 * len(graph) > 80


@pytest.mark.parametrize(
    ("spacing", "reason"), [(200, "fewer than 10 edges"), (3, "more than 2,000 vertices")]
)
def test_implausible_graph_size_is_rejected(spacing, reason):
    pipeline = replace(DEFAULT_PROFILE.pipeline, vein_detector=GridDetector(spacing))
    with pytest.raises(RejectedImage, match=reason):
        pipeline.extract(generate_palm_image(0) / np.float32(255))


def test_noisy_image_has_alternative_that_matches_clean_reference():
    image = generate_palm_image(0, kind="hand")
    noisy = extract(convert_to_uint8(image + np.random.default_rng(0).normal(0, 14, image.shape)))
    [alternative] = noisy.alternatives
    assert len(alternative.graph.edges) > len(noisy.graph.edges)
    assert compare(alternative, generate_palm_image(0, 2, kind="hand")).score > 50
