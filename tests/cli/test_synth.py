"""The `synth` command."""

import csv

import cv2
import numpy as np

from graphstore.synthetic import generate_palm_image


def test_synth_writes_labelled_images(run_cli, tmp_path):
    assert run_cli("synth", tmp_path, "--subjects", 2, "--samples", 1).exit_code == 0
    assert len((tmp_path / "manifest.csv").read_text().splitlines()) == 1 + 8
    *_, last_row = csv.DictReader((tmp_path / "session2.csv").read_text().splitlines())
    assert (last_row["subject"], last_row["hand"], last_row["session"]) == ("002", "right", "2")
    image = cv2.imread(str(tmp_path / last_row["path"]), cv2.IMREAD_GRAYSCALE)
    assert np.array_equal(image, generate_palm_image(3, session=2))
