"""Images without a palm: random views of pictures, and generated ones. Levels are from 0 to 1."""

import cv2
import numpy as np
from skimage.filters import threshold_otsu

from graphstore.synthetic import generate_palm_image

from .transforms import draw_log_uniform, draw_word, generate_noise, resize_image, rotate_image

IMAGE_SHAPES = ((128, 128), (128, 128), (180, 180), (256, 256), (288, 352), (480, 640))


def generate_view(picture, rng):
    """Return `picture` whole or cropped, at a random rotation and size."""
    if rng.random() < 0.6:
        shape = np.array(picture.shape)
        crop_shape = np.maximum(shape.min() * rng.uniform(0.25, 1) * rng.uniform(0.8, 1, 2), 64).astype(int)
        top, left = rng.integers(np.maximum(shape - crop_shape, 0) + 1)
        picture = picture[top : top + crop_shape[0], left : left + crop_shape[1]]
    picture = resize_image(picture, min(2, draw_log_uniform(rng, 128, 600) / min(picture.shape)))
    if rng.random() < 0.4:
        border_mode = rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT])
        picture = rotate_image(picture, rng.uniform(0, 360), border_mode=border_mode)
    return np.rot90(picture, rng.integers(4))


def generate_blurred_noise(rng):
    """Return smoothed white noise, with a sigma of 0.5 to 20 pixels and any contrast."""
    shape = IMAGE_SHAPES[rng.integers(len(IMAGE_SHAPES))]
    noise = generate_noise(shape, rng, draw_log_uniform(rng, 0.5, 20))
    return rng.uniform(0.35, 0.65) + draw_log_uniform(rng, 0.005, 0.25) * noise


def generate_clouds(rng):
    """Return noise with a power-law spectrum, as natural images have."""
    height, width = IMAGE_SHAPES[rng.integers(len(IMAGE_SHAPES))]
    frequencies = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 1 / width
    spectrum = np.fft.rfft2(generate_noise((height, width), rng)) / frequencies ** rng.uniform(1, 2.4)
    clouds = np.fft.irfft2(spectrum)
    return rng.uniform(0.35, 0.65) + draw_log_uniform(rng, 0.02, 0.25) * clouds / clouds.std()


def generate_document(rng):
    """Return a page of text, possibly ruled, as a camera would see it."""
    height, width = IMAGE_SHAPES[rng.integers(2, len(IMAGE_SHAPES))]
    ink, line_height = np.zeros((height, width), np.uint8), int(rng.uniform(10, height / 7))
    is_ruled = rng.random() < 0.3
    for y in range(line_height, height, line_height):
        text = " ".join(draw_word(rng, rng.integers(2, 9)) for _ in range(rng.integers(3, 20)))
        cv2.putText(ink, text, (8, y), int(rng.integers(8)), line_height / 40, 255, 1, cv2.LINE_AA)
        if is_ruled:
            ink[y] = 160
    page = rng.uniform(0.5, 0.97) * (1 - rng.uniform(0.3, 0.95) * ink / 255)
    page = rotate_image(page, rng.normal(0, 15), border_mode=cv2.BORDER_REFLECT)
    return _photograph_surface(page, rng)


def generate_fabric(rng):
    """Return a woven, knitted or wood-like periodic texture."""
    shape = IMAGE_SHAPES[rng.integers(len(IMAGE_SHAPES))]
    return _photograph_surface(rng.uniform(0.3, 0.7) * (1 + _generate_weave(shape, rng)), rng)


def generate_glove(rng):
    """Return a generated hand in a glove."""
    return add_glove(generate_palm_image(int(rng.integers(1000)), kind="hand") / np.float32(255), rng)


def add_glove(hand, rng):
    """Return a hand on a dark background with its skin replaced by latex, leather or fabric."""
    inside = (hand > threshold_otsu(hand[::4, ::4])).astype(np.float32)
    sigma = len(hand) * rng.uniform(0.02, 0.035)
    weights = cv2.GaussianBlur(inside, (0, 0), sigma)
    shading = cv2.GaussianBlur(hand * inside, (0, 0), sigma) / (weights + 1e-6)
    match rng.integers(3):
        case 0:
            texture = 0
        case 1:
            texture = draw_log_uniform(rng, 0.005, 0.1) * generate_noise(hand.shape, rng, rng.uniform(1, 6))
        case _:
            texture = _generate_weave(hand.shape, rng)
    glove = np.where(inside, rng.uniform(0.7, 1.3) * shading * (1 + texture), hand)
    return _photograph_surface(glove, rng)


def _generate_weave(shape, rng):
    y, x = np.indices(shape)
    period, angle = draw_log_uniform(rng, 4, 30), rng.uniform(0, np.pi)
    distortion = rng.uniform(0, 3) * generate_noise(shape, rng, min(shape) / 16)
    warp = np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period + distortion)
    weft = np.sin(2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / period + distortion)
    return draw_log_uniform(rng, 0.02, 0.25) * (warp + rng.choice([0, 0.5, 1]) * weft)


def _photograph_surface(surface, rng):
    """Add uneven light, defocus and sensor noise."""
    light = cv2.resize(1 + rng.normal(0, 0.08, (3, 3)), surface.shape[::-1], interpolation=cv2.INTER_CUBIC)
    defocused = cv2.GaussianBlur(surface * light, (0, 0), rng.uniform(0.4, 1.5))
    return defocused + rng.uniform(0.5, 3) / 255 * generate_noise(surface.shape, rng)


GENERATORS = {
    "blurred noise": generate_blurred_noise,
    "clouds": generate_clouds,
    "document": generate_document,
    "fabric": generate_fabric,
    "glove": generate_glove,
}
