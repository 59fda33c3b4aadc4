"""Generated sensor marks, to test that they are not taken for evidence of identity."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from .._utils.arrays import Bytes, Floats

MarkName = Literal["dirt", "noise", "scratches", "caption", "grid"]

# Marks are drawn on a square of this many pixels, which is stretched over the image.
CANVAS_SIZE = 512
DIRT_CELL_COUNT, DIRT_STD = 28, 0.009
NOISE_STD = 0.018
SCRATCH_COUNT, SCRATCH_DEPTH, SCRATCH_WIDTH = 9, 0.07, 6
CAPTION_LINES, CAPTION_GAIN = ("GATE 7", "CAM B2"), 0.1
GRID_LINE_COUNT, GRID_DEPTH, GRID_WIDTH = 3, 0.35, 4


def add_sensor_mark(image: Bytes, mark: MarkName, seed: int = 0) -> Bytes:
    """Return a uint8 grey `image` with a mark. It is the same for every image of one size and `seed`."""
    height, width = image.shape
    return np.rint(image * _create_gain(mark, seed, width, height)).clip(0, 255).astype(np.uint8)


@lru_cache(maxsize=4)
def _create_gain(mark: MarkName, seed: int, width: int, height: int) -> Floats:
    rng = np.random.default_rng([4, seed])
    if mark == "noise":
        return rng.normal(1, NOISE_STD, (height, width))
    if mark == "dirt":
        cells = rng.normal(1, DIRT_STD, (DIRT_CELL_COUNT, DIRT_CELL_COUNT))
        return np.asarray(cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC), np.float64)
    canvas = np.zeros((CANVAS_SIZE, CANVAS_SIZE), np.uint8)
    if mark == "scratches":
        for start, end in rng.integers(CANVAS_SIZE, size=(SCRATCH_COUNT, 2, 2)).tolist():
            cv2.line(canvas, start, end, 255, SCRATCH_WIDTH)
        contrast = -SCRATCH_DEPTH
    elif mark == "caption":
        for row, text in enumerate(CAPTION_LINES, 1):
            origin = int(rng.integers(20, 80)), row * CANVAS_SIZE // 3 + int(rng.integers(40))
            cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_DUPLEX, 3.2, 255, 5)
        contrast = CAPTION_GAIN
    else:
        spacing = CANVAS_SIZE // (GRID_LINE_COUNT + 1)
        for position in np.arange(1, GRID_LINE_COUNT + 1) * spacing + rng.integers(-20, 20):
            canvas[position : position + GRID_WIDTH] = canvas[:, position : position + GRID_WIDTH] = 255
        contrast = -GRID_DEPTH
    coverage = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA) / 255
    return np.asarray(1 + contrast * coverage)
