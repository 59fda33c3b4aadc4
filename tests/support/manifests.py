"""Manifests of generated palms, for tests of the label checks."""

import csv

import cv2
import numpy as np

from graphstore.synthetic import generate_palm_image


def create_rows(palm, subject, hand, samples):
    """Return the manifest rows that label these `samples` of a generated palm with `subject` and `hand`."""
    return [(palm, sample, subject, hand) for sample in samples]


def create_unrelated_rows(count):
    """Return one row for each of `count` palms that no test uses otherwise."""
    return [(100 + index, 1, f"other{index}", "left") for index in range(count)]


def generate_image(palm, sample):
    """Return a capture of `palm`. A pair of palms gives half of each, which matches both."""
    if isinstance(palm, int):
        return generate_palm_image(palm, session=sample)
    first, second = (generate_palm_image(number, session=sample) for number in palm)
    weights = np.clip((np.arange(first.shape[1]) - first.shape[1] / 2) / 8 + 0.5, 0, 1)
    return np.rint(first * (1 - weights) + second * weights).astype(np.uint8)


def write_manifest(directory, rows):
    """Write (palm, sample, subject, hand) rows as images named PALM-SAMPLE.png, and their manifest.

    An image that recurs under a second subject is a copy, named copy-PALM-SAMPLE.png.
    """
    first_subjects = {}
    directory.mkdir(exist_ok=True)
    with (directory / "labels.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "subject", "hand"])
        for palm, sample, subject, hand in rows:
            name = f"{palm}-{sample}.png"
            if first_subjects.setdefault(name, subject) != subject:
                name = f"copy-{name}"
            if not (directory / name).exists():
                cv2.imwrite(str(directory / name), generate_image(palm, sample))
            writer.writerow([name, subject, hand])
    return directory / "labels.csv"
