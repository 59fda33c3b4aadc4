"""The rejection of an ROI that is well exposed and textured, but is not a palm."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from .._utils.arrays import Floats
from ..model.graph import ROI_SIZE
from .filters import blur_image
from .line_statistics import compute_edge_fraction, compute_line_statistics
from .quality import TextureStatistics, compute_area_fraction
from .rejection import Rejection
from .roi.region import Roi

# The corners of an ROI often show a margin, a finger or the fill of a rotation, so they are not measured.
MASK_SIDE = ROI_SIZE // 2
DISC_RADIUS = 42
DISC = np.hypot(*(np.indices((MASK_SIDE, MASK_SIDE)) - (MASK_SIDE - 1) / 2)) < DISC_RADIUS
SHADING_OFFSET = 1e-4  # added before a logarithm
STRONG_EDGE_GRADIENT = 0.035  # of the fine band


@dataclass(frozen=True)
class LinearForm:
    """A weighted sum of features, by the names that `compute_palm_features` gives them."""

    bias: float
    weights: Mapping[str, float] = field(hash=False)

    def compute_value(self, features: Mapping[str, float]) -> float:
        """Return `bias` plus the weighted sum of `features`."""
        return self.bias + sum(weight * features[name] for name, weight in self.weights.items())


@dataclass(frozen=True)
class PalmModel:
    """A logistic model of "not a palm": a linear form plus smooth hinges of others.

    The log odds are convex in the features, so the accepted region is convex: it includes every
    interpolation between the features of accepted palms, whichever sensors they are from.
    """

    baseline: LinearForm
    penalties: tuple[LinearForm, ...]

    def compute_log_odds(self, features: Mapping[str, float]) -> float:
        """Return the log odds that `features` are not those of a palm."""
        penalty = sum(apply_hinge(form.compute_value(features)) for form in self.penalties)
        return self.baseline.compute_value(features) + penalty


@dataclass(frozen=True)
class PalmCheckParameters:
    """A model and its thresholds. They affect acceptance and quality, but no graph or descriptor."""

    model: PalmModel
    # Above 0, since the model knows few sensors and must also accept the palms of others.
    max_log_odds: float = 1.0
    # Quality falls linearly from its full value at these log odds to 0 at `max_log_odds`.
    full_quality_log_odds: float = -1.0


def apply_hinge(value: float) -> float:
    """Return a smooth max(value, 0). It also accepts arrays."""
    hinge: float = (value + (value * value + 1) ** 0.5) / 2
    return hinge


def check_palm(roi: Roi, texture: TextureStatistics, parameters: PalmCheckParameters) -> float:
    """Return the confidence that `roi` shows a palm, 0 to 1.

    Raises:
        RejectedImage: It shows something else.
    """
    confidence = compute_palm_confidence(compute_palm_features(roi, texture), parameters)
    if confidence == 0:
        raise Rejection.NOT_A_PALM.create_error()
    return confidence


def compute_palm_confidence(features: Mapping[str, float], parameters: PalmCheckParameters) -> float:
    """Return the confidence that `features` are those of a palm, from 0, which means rejection, to 1."""
    log_odds = parameters.model.compute_log_odds(features)
    return float(np.interp(log_odds, (parameters.full_quality_log_odds, parameters.max_log_odds), (1, 0)))


def compute_palm_features(roi: Roi, texture: TextureStatistics) -> dict[str, float]:
    """Return the model's inputs by name. They are almost invariant to exposure and rotation."""
    mask = (texture.interior & DISC).astype(np.float32)
    small_mask = np.ascontiguousarray(mask[::2, ::2])
    levels = _build_scale_space(texture)
    fine_band = levels[0] - levels[2]
    bands = {
        "fine": (fine_band, mask),
        "vein": (levels[1][::2, ::2] - levels[3], small_mask),
        "broad": (levels[2][::2, ::2] - levels[4], small_mask),
    }
    features: dict[str, float] = {}
    for band_name, (band, band_mask) in bands.items():
        statistics = compute_line_statistics(band, band_mask)
        features |= {f"{band_name}_{name}": value for name, value in statistics._asdict().items()}

    shading = cv2.meanStdDev(levels[4], mask=small_mask.astype(np.uint8))[1].item() + SHADING_OFFSET
    return features | {
        "outline_confidence": roi.confidence if roi.kind == "hand" else 0.0,
        "skin_fraction": compute_area_fraction(texture.interior),
        "clarity": math.log(texture.clarity),
        "low_band_ratio": math.log(texture.low_band_ratio),
        "shading": math.log(shading),
        "strong_edge_fraction": compute_edge_fraction(fine_band, mask, STRONG_EDGE_GRADIENT) ** 0.5,
        # Stretching a palm's contrast strengthens its edges, but its shading just as much.
        "step_edge_fraction": compute_edge_fraction(fine_band, mask, shading) ** 0.5,
    }


def _build_scale_space(texture: TextureStatistics) -> list[Floats]:
    """Return brightness smoothed by 1, 2 and 4 ROI units at half resolution, and by 8 and 16 at a quarter.

    The mean is added before the logarithm, which would otherwise amplify the dark areas of an image whose
    contrast was stretched.
    """
    brightness = cv2.exp(texture.log_image)
    mean_brightness = cv2.mean(brightness, texture.interior.view(np.uint8))[0]
    levels: list[Floats] = [np.asarray(cv2.log(brightness + np.float32(mean_brightness)), np.float32)]
    # Variances add, so smoothing a level by sqrt(3) times its sigma doubles its sigma.
    for sigma in (0.5, 1):
        levels.append(blur_image(levels[-1], sigma * 3**0.5))
    levels.append(blur_image(levels[-1][::2, ::2], 3**0.5))
    levels.append(blur_image(levels[-1], 2 * 3**0.5))
    return levels
