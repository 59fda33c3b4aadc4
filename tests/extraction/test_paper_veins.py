"""The vein paper's vein detector."""

import numpy as np
import pytest

from graphstore.extraction.paper_veins import MatchedFilterVeinDetector, diffuse_image
from graphstore.extraction.roi.region import Roi
from graphstore.model.graph import ROI_SIZE

Y, X = np.mgrid[:ROI_SIZE, :ROI_SIZE] - ROI_SIZE // 2
FULL_MASK = np.ones((ROI_SIZE, ROI_SIZE), bool)
DETECTOR = MatchedFilterVeinDetector()


def compute_stage_images(pixels, skin=FULL_MASK):
    roi = Roi(
        pixels=pixels.astype(np.float32),
        skin=skin,
        clipped=~FULL_MASK,
        flattened=np.zeros(pixels.shape, np.float32),
        kind="crop",
        confidence=1.0,
        roi_to_image=np.eye(2, 3),
        image_size=(ROI_SIZE, ROI_SIZE),
    )
    return DETECTOR.detect_veins(roi, texture=None).stage_images


@pytest.mark.parametrize("degrees", [0, 25, 90, 140])
def test_dark_lines_are_detected_in_any_direction(degrees):
    distances = abs((X * np.sin(np.radians(degrees)) + Y * np.cos(np.radians(degrees))) % 40 - 20)
    noise = np.random.default_rng(0).normal(0, 0.005, X.shape)
    images = compute_stage_images(0.6 - 0.05 * np.exp(-(distances**2) / 18) + noise)
    centre = (abs(X) < 60) & (abs(Y) < 60)
    assert images["vein map"][centre & (distances < 1)].mean() > 0.95
    assert images["vein map"][centre & (distances > 8)].mean() < 0.01
    assert images["threshold"][centre].mean() == pytest.approx(DETECTOR.vein_fraction, abs=0.03)


def test_border_and_background_are_masked():
    veins = compute_stage_images(np.random.default_rng(0).random(X.shape), skin=X < 0)["vein map"]
    margin = DETECTOR.boundary_margin
    assert veins.any()
    assert not veins[-margin <= X].any()
    assert not veins[:margin].any()


@pytest.mark.parametrize("skin", [FULL_MASK, ~FULL_MASK])
def test_blank_image_has_no_veins(skin):
    assert not compute_stage_images(np.full(X.shape, 0.5), skin)["vein map"].any()


def test_diffusion_smooths_noise_and_preserves_edge():
    image = ((X >= 0) + np.random.default_rng(0).normal(0, 0.02, X.shape)).astype(np.float32)
    diffused = diffuse_image(image, step_count=10, conductance=0.05, rate=0.2)
    assert diffused[X < -3].std() < 0.005
    assert diffused[X == 0].mean() - diffused[X == -1].mean() > 0.95
    assert diffused.mean() == pytest.approx(image.mean(), abs=1e-5)
