"""Rendering of one near-infrared image of a generated palm."""

from dataclasses import dataclass

import cv2
import numpy as np

from .._utils.arrays import Bytes, Floats, Ints
from .._utils.jit import kernel
from ..model.types import ImageKind
from .anatomy import LAYER_SIGMAS, POINT_SPACING, Points, generate_anatomy
from .outline import generate_hand_outline


@dataclass(frozen=True)
class Sensor:
    """The geometry of one kind of image, and its variation between sessions."""

    shape: tuple[int, int]
    centre: complex  # the palm's centre, in image pixels
    transform: complex  # image pixels per canonical pixel, and the rotation from fingers up
    shift_std: float  # in canonical pixels
    rotation_std: float  # in degrees
    scale_std: float  # of the logarithm of the scale


SENSORS: dict[ImageKind, Sensor] = {
    "crop": Sensor((128, 128), 64 + 64j, 0.8, shift_std=2.0, rotation_std=1.5, scale_std=0.01),
    "frame": Sensor((288, 352), 190 + 144j, -1.5j, shift_std=2.5, rotation_std=2.0, scale_std=0.01),
    "hand": Sensor((576, 768), 480 + 288j, -1.55j, shift_std=6.0, rotation_std=6.0, scale_std=0.03),
}
BACKGROUND_LEVEL = 0.06
SKIN_LEVEL = 0.57
NOISE_STD = 1.3  # in 8-bit grey levels
DOCK_COLUMN = 315  # a frame's dock occludes the wrist from this column on


def generate_palm_image(
    palm: int, session: int = 1, sample: int = 1, seed: int = 0, kind: ImageKind = "crop"
) -> Bytes:
    """Return a uint8 grey image that is determined by the arguments, which must not be negative.

    Even values of `palm` are left hands. Pose, skin deformation, vein contrast and illumination vary with
    `session`, and less with `sample`.
    """
    sensor = SENSORS[kind]
    # The seeds differ in their first element, since trailing zeros do not change a seed.
    palm_rng = np.random.default_rng([1, seed, palm])
    session_rng = np.random.default_rng([2, seed, palm, session])
    sample_rng = np.random.default_rng([3, seed, palm, session, sample])

    def sample_variation(*shape: int) -> Floats:
        variation = 0.9 * session_rng.standard_normal(shape) + 0.4 * sample_rng.standard_normal(shape)
        return np.clip(variation, -2, 2)

    dx, dy, rotation, log_scale = sample_variation(4)
    transform = sensor.transform * np.exp(
        sensor.scale_std * log_scale + 1j * np.radians(sensor.rotation_std * rotation)
    )

    def project_points(points: Points) -> Points:
        mirrored = -points.conj() if palm % 2 else points
        return np.asarray(sensor.centre + transform * (mirrored + sensor.shift_std * complex(dx, dy)))

    anatomy = generate_anatomy(palm_rng)
    wave_vectors = palm_rng.normal(0, 0.025, (4, 2))
    displacements = _compute_deformation(anatomy.points, wave_vectors, 0.5 * sample_variation(4, 4))
    points = project_points(anatomy.points + displacements)
    curve_gains = 1 + 0.15 * sample_variation(anatomy.curve_ids[-1] + 1)
    absorptions = anatomy.absorptions * curve_gains[anatomy.curve_ids]
    absorption_map = _render_absorption(points, anatomy.layers, absorptions, sensor.shape, abs(transform))

    height, width = sensor.shape
    gains = 1 + 0.05 * sample_variation(1) + 0.03 * sample_variation(3, 3)
    illumination = (SKIN_LEVEL * gains).astype(np.float32)
    image = cv2.resize(illumination, (width, height), interpolation=cv2.INTER_CUBIC) * (1 - absorption_map)
    # Blood perfusion adds a texture that differs in each session.
    perfusion_shape = [int(size / abs(sensor.transform) / 4) for size in sensor.shape]
    perfusion = 0.004 * sample_variation(*perfusion_shape).astype(np.float32)
    image += cv2.resize(perfusion, (width, height), interpolation=cv2.INTER_CUBIC)
    if kind != "crop":
        polygons = [project_points(polygon) for polygon in generate_hand_outline(palm_rng, session_rng)]
        reflectance = _render_reflectance(polygons, sensor.shape)
        if kind == "frame":
            reflectance[:, DOCK_COLUMN:] = 0
        image = BACKGROUND_LEVEL + (image - BACKGROUND_LEVEL) * reflectance
    noisy_image = 255 * image + NOISE_STD * sample_rng.standard_normal(sensor.shape, np.float32)
    return np.asarray(np.clip(noisy_image + 0.5, 0, 255), np.uint8)


def _compute_deformation(points: Points, wave_vectors: Floats, amplitudes: Floats) -> Points:
    """Return each point's displacement under a sum of low-frequency plane waves."""
    phases = (points.view(np.float64).reshape(-1, 2) @ wave_vectors.T).astype(np.float32)
    displacements = np.sin(phases) @ amplitudes[:, :2] + np.cos(phases) @ amplitudes[:, 2:]
    return np.asarray(displacements.ravel().view(np.complex128))


def _render_absorption(
    points: Points, layers: Ints, absorptions: Floats, shape: tuple[int, int], scale: float
) -> Floats:
    """Return the fraction of light that is absorbed at each pixel."""
    sigmas = scale * np.array(LAYER_SIGMAS)
    # Normalised so that a blurred curve has its points' absorption on its centreline.
    weights = absorptions * (POINT_SPACING * scale * np.sqrt(2 * np.pi) * sigmas)[layers]
    images = _splat_points(points, layers, weights, *shape)
    return np.asarray(sum(_blur_image(image, sigma) for image, sigma in zip(images, sigmas, strict=True)))


@kernel
def _splat_points(points: Points, layers: Ints, weights: Floats, height: int, width: int) -> Floats:
    """Return one image per layer, with each point's weight distributed bilinearly over four pixels."""
    images = np.zeros((len(LAYER_SIGMAS), height, width), np.float32)
    for k in range(len(points)):
        x, y = points[k].real, points[k].imag
        if 0 <= x < width - 1 and 0 <= y < height - 1:
            for row in (int(y), int(y) + 1):
                for column in (int(x), int(x) + 1):
                    images[layers[k], row, column] += weights[k] * (1 - abs(x - column)) * (1 - abs(y - row))
    return images


def _render_reflectance(polygons: list[Points], shape: tuple[int, int]) -> Floats:
    """Return the hand's reflectance: 0 outside the outline, and attenuated near it."""
    mask = np.zeros(shape, np.float32)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.rint(polygon.view(np.float64)).astype(np.int32).reshape(-1, 2)], (1,))
    smooth_mask = np.clip(6 * (_blur_image(mask, 4) - 0.5) + 0.5, 0, 1)
    return np.asarray(smooth_mask * (0.3 + 0.7 * _blur_image(smooth_mask, 10)))


def _blur_image(image: Floats, sigma: float) -> Floats:
    size = 2 * int(3 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(image, (size, size), sigma))
