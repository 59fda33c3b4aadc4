"""The palm images of report.html."""

import cv2
import numpy as np

from graphstore import extract, generate_palm_image
from graphstore.evaluation.thumbnails import render_palm


def test_thumbnail_shows_the_same_region_of_a_rotated_hand(tmp_path):
    image = generate_palm_image(0, kind="hand")
    thumbnails = []
    for index, pixels in enumerate([image, np.rot90(image)]):
        path = tmp_path / f"{index}.png"
        cv2.imwrite(path, pixels)
        jpeg = render_palm(path, extract(path).graph.placement)
        thumbnails.append(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).ravel())
    assert np.corrcoef(thumbnails)[0, 1] > 0.7


def test_removed_file_has_no_thumbnail(tmp_path):
    assert render_palm(tmp_path / "removed.png", None) is None
