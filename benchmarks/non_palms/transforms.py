"""Random alterations of float32 grey images with levels from 0 to 1. Each takes (image, rng)."""

from typing import get_args

import cv2
import numpy as np

from graphstore.synthetic.marks import MarkName, add_sensor_mark

# Lengths are in pixels of an image with this short side.
REFERENCE_SIDE = 128


def draw_log_uniform(rng, low, high):
    """Return a random number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def quantise_image(image):
    """Return `image` as an 8-bit file would store it."""
    return np.ascontiguousarray(np.rint(np.clip(image, 0, 1) * 255) / 255, np.float32)


def generate_noise(shape, rng, sigma=0.0):
    """Return Gaussian noise of unit variance, smoothed by `sigma` pixels."""
    noise = rng.standard_normal(shape, np.float32)
    if sigma:
        noise = cv2.GaussianBlur(noise, (0, 0), sigma)
    return (noise - noise.mean()) / noise.std()


def rotate_image(image, degrees, scale=1.0, border_mode=cv2.BORDER_CONSTANT):
    """Return `image` rotated and scaled about its centre, at its original size."""
    height, width = image.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, scale)
    return cv2.warpAffine(image, matrix, (width, height), borderMode=border_mode)


def resize_image(image, scale):
    """Return `image` resized by `scale`."""
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation)


def add_noise(image, rng):
    """Add white noise of up to 10 grey levels to a crop, and up to 20 to a larger image."""
    max_std = np.interp(min(image.shape), (REFERENCE_SIDE, 4 * REFERENCE_SIDE), (10, 20))
    return image + max_std * rng.uniform(0.25, 1) / 255 * generate_noise(image.shape, rng)


def add_blur(image, rng):
    """Blur by 0.5 to 2 pixels of a crop."""
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2) * (min(image.shape) / REFERENCE_SIDE) ** 0.5)


def change_pose(image, rng):
    """Rotate by any angle and scale by up to 15%, with a black, reflected or replicated border."""
    border_mode = rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE])
    return rotate_image(image, rng.uniform(0, 360), rng.uniform(0.9, 1.15), border_mode)


def add_margin(image, rng):
    """Add a plain margin of any level, up to a quarter of the short side wide."""
    return np.pad(image, round(rng.uniform(0.03, 0.25) * min(image.shape)), constant_values=rng.random())


def change_resolution(image, rng):
    """Resize to between half and twice the size."""
    return resize_image(image, draw_log_uniform(rng, 0.5, 2))


def change_lighting(image, rng):
    """Apply a gamma, an exposure, a gradient and a vignette."""
    y, x = np.meshgrid(*(np.linspace(-0.5, 0.5, side) for side in image.shape), indexing="ij")
    gain = 1 + rng.uniform(-0.5, 0.5) * x + rng.uniform(-0.5, 0.5) * y - rng.uniform(0, 0.9) * (x**2 + y**2)
    lit = image.clip(0) ** draw_log_uniform(rng, 0.5, 1.8) * gain
    return lit * rng.uniform(0.35, 1.0) / np.quantile(lit[::4, ::4], 0.95)


def overexpose_image(image, rng):
    """Clip 2% to 25% of the pixels to white."""
    return image / np.quantile(image[::4, ::4], rng.uniform(0.75, 0.98))


def change_framing(image, rng):
    """Cut off up to a quarter of the height or the width, or replace it with a dark background."""
    image = np.rot90(image, rng.integers(4))
    row_count = round(len(image) * rng.uniform(0.05, 0.25))
    if rng.random() < 0.6:
        return image[row_count:]
    return np.vstack([np.full_like(image[:row_count], rng.uniform(0, 0.08)), image[row_count:]])


def enhance_contrast(image, rng):
    """Stretch or equalise the histogram, or sharpen, as some sensors' software does."""
    levels = np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
    match rng.integers(4):
        case 0:
            return cv2.normalize(levels, None, 0, 255, cv2.NORM_MINMAX) / 255
        case 1:
            return cv2.equalizeHist(levels) / 255
        case 2:
            return cv2.createCLAHE(rng.uniform(1, 3), (8, 8)).apply(levels) / 255
    return image + rng.uniform(0.5, 2) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 3)))


def compress_image(image, rng):
    """Encode as JPEG at a quality of 40 to 90."""
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 91))]
    _, data = cv2.imencode(".jpg", np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8), options)
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) / 255


def add_dirt(image, rng):
    """Multiply by fixed-pattern noise, or by the mottle of a dirty window."""
    if rng.random() < 0.4:
        return image * (1 + rng.uniform(0.01, 0.03) * generate_noise(image.shape, rng))
    sigma = rng.uniform(1, 3) * min(image.shape) / REFERENCE_SIDE
    return image * (1 + rng.uniform(0.005, 0.015) * generate_noise(image.shape, rng, sigma))


def add_overlay(image, rng):
    """Draw scratches, a caption or a positioning guide."""
    size, side = np.array(image.shape[::-1]), min(image.shape)
    mask, thickness = np.zeros(image.shape, np.uint8), max(1, round(side / REFERENCE_SIDE))
    centre = (size * rng.uniform(0.45, 0.55, 2)).astype(int)
    style = rng.choice(["scratches", "caption", "guide"])
    if style == "scratches":
        for start, end in (rng.random((rng.integers(3, 12), 2, 2)) * size).astype(int):
            cv2.line(mask, start, end, 255, thickness, cv2.LINE_AA)
        darkening = rng.uniform(0.05, 0.15) * cv2.GaussianBlur(mask / 255, (0, 0), 0.6 * thickness)
        return image * (1 - darkening)
    if style == "caption":
        for origin in (rng.uniform((0, 0.2), (0.3, 0.9), (2, 2)) * size).astype(int):
            font_scale = rng.uniform(0.5, 1) * side / REFERENCE_SIDE
            cv2.putText(mask, draw_word(rng, 7), origin, cv2.FONT_HERSHEY_SIMPLEX, font_scale, 255, thickness)
        return image + rng.uniform(0.05, 0.15) * mask / 255 * (1 - image)
    half_side = int(side * rng.uniform(0.25, 0.42))
    cv2.rectangle(mask, centre - half_side, centre + half_side, 255, thickness)
    cv2.circle(mask, centre, int(side * rng.uniform(0.1, 0.3)), 255, thickness, cv2.LINE_AA)
    cv2.drawMarker(mask, centre, 255, cv2.MARKER_CROSS, int(side * rng.uniform(0.5, 2)), thickness)
    return image * (1 - rng.uniform(0.15, 0.38) * mask / 255)


def add_generated_mark(image, rng):
    """Add one of the marks that `graphstore.synthetic` generates."""
    levels = np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
    return add_sensor_mark(levels, str(rng.choice(get_args(MarkName))), int(rng.integers(1000))) / 255


def draw_word(rng, length):
    """Return `length` random letters and digits."""
    return "".join(rng.choice(list("ABCDEGHKMNRSTUVWXaeghkmnorstuy023458"), length))


def simulate_other_sensor(pixels, roi, rng):
    """Return the palm at `roi` in `pixels` as another sensor and its software may have cropped it."""
    side = int(rng.choice([128, 150, 180, 224]))
    roi_side = len(roi.pixels)
    # The ROI of a hand or a frame includes the palm's boundary, which other programs' crops exclude.
    is_crop = roi.kind == "crop"
    scale = rng.uniform(0.65, 1) if is_crop else rng.uniform(0.45, 0.85)
    degrees = 0 if is_crop else rng.uniform(0, 360)
    to_roi = cv2.getRotationMatrix2D((0, 0), degrees, scale * roi_side / side)
    centre = roi_side * (0.5 + (1 - scale) * rng.uniform(-0.2, 0.2, 2))
    to_roi[:, 2] = centre - to_roi[:, :2] @ (side / 2, side / 2)
    to_image = roi.roi_to_image @ np.vstack([to_roi, (0, 0, 1)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(pixels, to_image, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)
    # Wavelength and optics change the contrast of veins and creases relative to the shading.
    shading = cv2.GaussianBlur(crop, (0, 0), rng.uniform(3, 10))
    crop = shading + draw_log_uniform(rng, 0.6, 2) * (crop - shading)
    crop = np.rot90(crop, rng.integers(4)) + rng.uniform(0, 1) / 255 * generate_noise(crop.shape, rng)
    if rng.random() < 0.3:
        crop = change_lighting(crop, rng)
    if rng.random() < 0.35:
        return enhance_contrast(crop, rng)
    return PALM_ALTERATIONS[rng.choice(list(PALM_ALTERATIONS))](quantise_image(crop), rng)


# What another sensor or a poor capture may do to a palm, which must still be accepted.
PALM_ALTERATIONS = {
    "noise": add_noise,
    "blur": add_blur,
    "pose": change_pose,
    "margin": add_margin,
    "resolution": change_resolution,
    "lighting": change_lighting,
    "overexposure": overexpose_image,
    "framing": change_framing,
    "contrast": enhance_contrast,
    "jpeg": compress_image,
    "dirt": add_dirt,
    "overlay": add_overlay,
    "mark": add_generated_mark,
}
