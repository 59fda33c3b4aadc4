"""Generated collections for the evaluation tests."""

import csv

import pytest

from graphstore.synthetic import write_collection


@pytest.fixture(scope="session")
def evaluation_directory(tmp_path_factory):
    """Generated crops: 10 subjects x 2 hands x 3 sessions x 3 samples."""
    directory = tmp_path_factory.mktemp("evaluation")
    write_collection(directory, subjects=10, sessions=3, samples=3)
    return directory


@pytest.fixture
def write_manifest(evaluation_directory, tmp_path):
    """A function that writes a manifest of a subset of the images. `edit_rows` may modify its rows."""

    def write(subject_count=4, session_count=2, sample_count=2, hands=("left", "right"), edit_rows=None):
        rows = [
            row | {"path": str(evaluation_directory / row["path"])}
            for row in csv.DictReader((evaluation_directory / "manifest.csv").read_text().splitlines())
            if int(row["subject"]) <= subject_count
            and int(row["session"]) <= session_count
            and int(row["sample"]) <= sample_count
            and row["hand"] in hands
        ]
        if edit_rows:
            edit_rows(rows)
        manifest = tmp_path / "subset.csv"
        with manifest.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return manifest

    return write
