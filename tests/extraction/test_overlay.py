"""Removal of overlays, and the placement of the ROI in the sensor's coordinates."""

import cv2
import numpy as np
import pytest

from graphstore import compare, extract
from graphstore.synthetic.outline import generate_hand_outline

from support.marked_palms import extract_marked, generate_marked_image


@pytest.mark.parametrize("kind", ["crop", "frame"])
def test_overlay_is_removed_and_recorded(kind):
    clean, marked = extract_marked(0, kind=kind), extract_marked(0, 1, "grid", kind=kind)
    assert clean.overlay_xy is None
    assert len(marked.overlay_xy) > 200
    assert compare(marked, clean).score > 100


def test_hand_shaped_guide_is_not_taken_for_hand():
    image = generate_marked_image(1, kind="frame")
    silhouette = np.zeros_like(image)
    for polygon in generate_hand_outline(np.random.default_rng(0), np.random.default_rng(0)):
        points = 215 + 144j - 0.55j * polygon
        cv2.fillPoly(silhouette, [np.rint(points.view(float)).astype(np.int32).reshape(-1, 2)], 1)
    guide = cv2.morphologyEx(silhouette, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    template = extract((image * (1 - 0.3 * guide)).astype(np.uint8))
    assert template.kind == "frame"
    assert compare(template, extract_marked(1, 2, kind="frame")).score > 100


def test_placement_of_crop_is_whole_image():
    placement = extract_marked(0).graph.placement
    assert (placement.centre, placement.x_axis) == pytest.approx((0, 1), abs=1e-6)


def test_placement_follows_hand():
    image = generate_marked_image(0, kind="hand")
    upright, rotated = extract(image).graph.placement, extract(np.rot90(image, -1).copy()).graph.placement
    assert (rotated.centre, rotated.x_axis) == pytest.approx(
        (1j * upright.centre, 1j * upright.x_axis), abs=0.02
    )
    assert rotated.image_size == upright.image_size[::-1]
