"""The distinction of a close-up, which shows one surface of skin, from a scene with several objects."""

from enum import Enum, auto

import cv2
import numpy as np

from ..._utils.arrays import Floats, Mask
from ..filters import EPSILON, compute_percentile
from .parameters import RoiParameters, SceneParameters
from .region import Placement
from .view import View


class Subject(Enum):
    """What the square of a close-up shows."""

    SKIN = auto()
    UNCERTAIN = auto()
    SCENE = auto()


def classify_subject(view: View, close_up: Placement, parameters: RoiParameters) -> Subject:
    """Return what `close_up` shows. Objects have step edges, whereas skin has only lines and shading."""
    scene = parameters.scene
    levels = cv2.medianBlur(_sample_square(view.preview, close_up, scene.grid_size), scene.median_size)
    boundary_width = scene.frame_boundary_width if close_up.kind == "frame" else scene.crop_boundary_width
    footprint = np.ones((2 * boundary_width + 1,) * 2, np.uint8)
    skin = cv2.erode(_sample_square(close_up.skin.view(np.uint8), close_up, scene.grid_size), footprint) > 0
    if not skin.any():
        return Subject.UNCERTAIN
    gradient = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    gradients = np.sort(gradient[skin])
    typical_gradient = gradients[len(gradients) // 2] + scene.gradient_offset * levels.max() + EPSILON
    edge_gradient = gradients[int(len(gradients) * scene.edge_percentile / 100)]
    edge_ratio = edge_gradient / typical_gradient
    # Dense clutter has a low ratio too, but only contrast stretching gives skin such gradients.
    is_dense = edge_gradient > scene.dense_gradient * levels.max() and edge_ratio > scene.min_dense_ratio
    sparse_ratio = gradients[int(len(gradients) * scene.sparse_percentile / 100)] / typical_gradient
    has_edges = is_dense or sparse_ratio > scene.max_sparse_ratio or edge_ratio > scene.max_close_up_ratio
    has_several_colours = _compute_chroma_spread(view, close_up, skin, scene) > scene.max_chroma_spread
    if not has_edges:
        return Subject.UNCERTAIN if has_several_colours else Subject.SKIN
    if _has_dominant_surface(gradient < scene.surface_edge_ratio * typical_gradient, skin, scene):
        return Subject.UNCERTAIN
    return Subject.SCENE if has_several_colours or edge_ratio > scene.min_scene_ratio else Subject.UNCERTAIN


def _compute_chroma_spread(view: View, close_up: Placement, skin: Mask, parameters: SceneParameters) -> float:
    """Return a high percentile of the chromaticity's distance from its mean over `skin`."""
    if view.colour is None:
        return 0.0
    colour = cv2.resize(view.colour, view.preview.shape[::-1], interpolation=cv2.INTER_NEAREST)
    rgb = _sample_square(colour, close_up, len(skin))[skin][:: parameters.chroma_stride].astype(np.float32)
    chromaticities = rgb / (rgb.sum(1, keepdims=True) + parameters.chroma_offset)
    chromaticities -= chromaticities.mean(1, keepdims=True)
    distances = np.linalg.norm(chromaticities - chromaticities.mean(0), axis=1)
    return compute_percentile(distances, parameters.chroma_percentile)


def _sample_square(image: cv2.typing.MatLike, placement: Placement, size: int) -> Floats:
    """Return the upright square of `placement` at `size` x `size` pixels, without what is outside `image`."""
    half_side = placement.y_axis[1] / 2
    left, top = np.rint(placement.centre - half_side + 0.5).clip(0).astype(int)
    right, bottom = np.rint(placement.centre + half_side + 0.5).astype(int)
    return np.asarray(cv2.resize(image[top:bottom, left:right], (size, size)))


def _has_dominant_surface(is_smooth: Mask, skin: Mask, parameters: SceneParameters) -> bool:
    """Return whether one smooth surface covers most of the skin and most of the square's centre."""
    labels = np.asarray(
        cv2.connectedComponents((is_smooth & skin).view(np.uint8), connectivity=4)[1], np.int32
    )
    areas = np.bincount(labels.ravel(), minlength=2)
    surface = labels == areas[1:].argmax() + 1
    centre = (slice(len(skin) // 4, -len(skin) // 4),) * 2
    return bool(min(surface[skin].mean(), surface[centre].mean()) > parameters.min_surface_fraction)
