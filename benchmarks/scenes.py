"""Composites of real hands on pictures of scenes."""

from dataclasses import dataclass

import cv2
import numpy as np

from graphstore._utils.arrays import Bytes, Floats
from graphstore.extraction.roi.localisation import DEFAULT_ROI_PARAMETERS
from graphstore.extraction.roi.placements import list_placements
from graphstore.extraction.roi.view import compose_affines, create_view
from graphstore.model.graph import ROI_SIZE

CANVAS_SIZE = (900, 675)
# The ROI's side over the canvas's height.
MIN_ROI_FRACTION, MAX_ROI_FRACTION = 0.27, 0.55
# The points that stay in view, in ROI sides from its centre: the palm, and the roots of the fingers.
VISIBLE_POINTS = np.array([[-0.5, -0.65], [0.5, -0.65], [-0.45, 0.45], [0.45, 0.45]])
JPEG_QUALITY = 92


@dataclass(frozen=True, eq=False)
class Cutout:
    """A hand that was separated from its plain background."""

    rgb: Floats  # (H, W, 3), with the palm's median grey level at 1
    alpha: Floats  # (H, W)
    roi_to_image: Floats  # (2, 3)


def cut_out_hand(rgb: Bytes) -> Cutout:
    """Return the hand of an (H, W, 3) image with a dark background."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) / np.float32(255)
    view = create_view(grey, rgb, DEFAULT_ROI_PARAMETERS)
    placement = list_placements(view, "hand", DEFAULT_ROI_PARAMETERS)[0]
    roi_to_image = placement.compute_affine(1.0, view.preview_scale)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    level = np.median(cv2.warpAffine(grey, roi_to_image, (ROI_SIZE, ROI_SIZE), flags=flags))

    # The threshold is high enough to leave no dark fringe, which would outline the hand.
    smoothed = cv2.GaussianBlur(grey, (0, 0), 1.2)
    is_skin = (smoothed > 0.4 * level) & (smoothed < 1.7 * level)
    is_skin = cv2.morphologyEx(is_skin.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours = cv2.findContours(is_skin, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask = cv2.drawContours(np.zeros_like(is_skin), [max(contours, key=cv2.contourArea)], -1, 1, cv2.FILLED)
    gaps = cv2.morphologyEx(mask & (smoothed < 0.3 * level), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    mask = cv2.erode(mask - gaps, np.ones((3, 3), np.uint8))
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)
    return Cutout(rgb / np.float32(255 * level), alpha, roi_to_image)


def compose_scene(hand: Cutout, scene: Bytes, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """Return an RGB composite at a random pose and exposure, and the (2, 3) transform of its true ROI."""
    roi_to_canvas = _draw_pose(rng)
    matrix = compose_affines(roi_to_canvas, cv2.invertAffineTransform(hand.roi_to_image))
    alpha = cv2.warpAffine(hand.alpha, matrix, CANVAS_SIZE)[..., None]
    foreground = cv2.warpAffine(hand.rgb, matrix, CANVAS_SIZE, flags=cv2.INTER_CUBIC)
    foreground *= 255 * min(rng.uniform(0.35, 0.7), 1 / np.quantile(hand.rgb[hand.alpha > 0.5][::50], 0.99))

    height, width = scene.shape[:2]
    zoom = max(CANVAS_SIZE[0] / width, CANVAS_SIZE[1] / height) * rng.uniform(1, 1.4)
    offset = rng.random(2) * (CANVAS_SIZE - zoom * np.array([width, height]))
    background = cv2.warpAffine(scene, np.column_stack([zoom * np.eye(2), offset]), CANVAS_SIZE)
    image = np.rint(alpha * foreground + (1 - alpha) * background).clip(0, 255).astype(np.uint8)
    encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), roi_to_canvas


def _draw_pose(rng: np.random.Generator) -> Floats:
    """Return a transform from the ROI to the canvas at any angle. Fingers may leave the canvas."""
    side = CANVAS_SIZE[1] * rng.uniform(MIN_ROI_FRACTION, MAX_ROI_FRACTION)
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), side)[:, :2]
    points = VISIBLE_POINTS @ linear.T
    centre = rng.uniform(-points.min(0), CANVAS_SIZE - points.max(0))
    return np.column_stack([linear / ROI_SIZE, centre - linear @ (0.5, 0.5)])
