"""Accuracy on casia-hands under image distortions.

    python -m benchmarks.robustness DATA [--subjects N]

Only the probes are distorted, except in the last rows. There the references are too, which tests the
calibration on graphs that are sparser or denser than those it was fitted on.
"""

from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from graphstore._utils.arrays import Floats
from graphstore.matching.decision import compute_threshold

from .datasets import Datasets, compute_score_matrix, create_dataset_parser
from .harness import print_row


def rotate_image(pixels: Floats, rng: Generator, scale: float = 1.0) -> Floats:
    """Rotate by a random angle and scale, on a canvas that holds the whole result."""
    height, width = pixels.shape
    size = round(np.hypot(height, width) * max(scale, 0.8))
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), scale)
    matrix[:, 2] += (size - width) / 2, (size - height) / 2
    return cv2.warpAffine(pixels, matrix, (size, size))


def warp_perspective(pixels: Floats, rng: Generator) -> Floats:
    """Move each corner by up to 7% of the image size."""
    size = pixels.shape[::-1]
    corners = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.float32(size)
    moved_corners = np.float32(corners + rng.uniform(-0.07, 0.07, (4, 2)) * size)
    matrix = cv2.getPerspectiveTransform(corners, moved_corners)
    return cv2.warpPerspective(pixels, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def apply_gain_gradient(pixels: Floats, rng: Generator) -> Floats:
    """Multiply by a gain that runs from 0.6 to 1.4 in a random direction."""
    y, x = np.indices(pixels.shape) / np.array(pixels.shape)[:, None, None] - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    return pixels * (1 + 0.8 * (x * np.cos(angle) + y * np.sin(angle)))


def add_offset_gradient(pixels: Floats, _rng: Generator) -> Floats:
    """Add an offset that runs from 0 to 0.3 across the image, background included."""
    return pixels + np.linspace(0, 0.3, pixels.shape[1])


def blur_image(pixels: Floats, _rng: Generator, sigma: float = 3) -> Floats:
    """Apply a Gaussian blur of `sigma` pixels."""
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def add_noise(pixels: Floats, rng: Generator, std: float = 5) -> Floats:
    """Add Gaussian noise of `std` 8-bit grey levels."""
    return pixels + rng.normal(0, std / 255, pixels.shape)


def overexpose_image(pixels: Floats, _rng: Generator) -> Floats:
    """Saturate the brightest 6% of the image."""
    return pixels / np.quantile(pixels, 0.94)


def apply_combined_distortion(pixels: Floats, rng: Generator) -> Floats:
    """Apply perspective, blur, a gain gradient and noise, in that order."""
    for transform in warp_perspective, blur_image, apply_gain_gradient, add_noise:
        pixels = transform(pixels, rng)
    return pixels


PROBE_TRANSFORMS = {
    "undistorted": None,
    "rotated by any angle": rotate_image,
    "rotated, at half the size": partial(rotate_image, scale=0.5),
    "rotated, at twice the size": partial(rotate_image, scale=2.0),
    "perspective": warp_perspective,
    "blur (sigma 3 px)": blur_image,
    "noise (5 grey levels)": add_noise,
    "gain gradient (40% each way)": apply_gain_gradient,
    "perspective, blur, noise and gain gradient": apply_combined_distortion,
    "offset gradient, background included": add_offset_gradient,
}
PROBE_AND_REFERENCE_TRANSFORMS = {
    "both blurred (sigma 6 px): sparse graphs": partial(blur_image, sigma=6),
    "both noisy (12 grey levels): dense graphs": partial(add_noise, std=12),
    "both a quarter overexposed: partial graphs": overexpose_image,
}


def main() -> None:
    """Print one row for each distortion."""
    options = create_dataset_parser(__doc__).parse_args()
    references, probes = Datasets.from_options(options).split_sessions("casia-hands")
    genuine = probes.compute_genuine_mask(references)
    undistorted_templates = references.extract_templates()
    print_row("casia-hands", "rank-1; 1st percentile genuine", "max impostor; FMR at nominal 0.1%")
    for name, transform in (PROBE_TRANSFORMS | PROBE_AND_REFERENCE_TRANSFORMS).items():
        reference_templates = undistorted_templates
        if name in PROBE_AND_REFERENCE_TRANSFORMS:
            reference_templates = references.extract_templates(transform=transform)
        scores = compute_score_matrix(probes.extract_templates(transform=transform), reference_templates)
        is_rank_1 = genuine[np.arange(len(scores)), scores.argmax(1)] & (scores.max(1) > 0)
        print_row(
            name,
            f"{is_rank_1.mean():.1%}; {np.percentile(scores[genuine], 1):.0f}",
            f"{scores[~genuine].max():.0f}; {np.mean(scores[~genuine] >= compute_threshold(1e-3)):.3%}",
        )


if __name__ == "__main__":
    main()
