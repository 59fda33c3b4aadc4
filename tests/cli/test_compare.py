"""The `compare` command."""

import csv
import json
from itertools import product

import pytest
from PIL import Image

from graphstore import compare
from graphstore.matching.measures import MEASURE_NAMES
from graphstore.synthetic import generate_palm_image, write_collection


@pytest.fixture(scope="module")
def image_directory(tmp_path_factory):
    return write_collection(tmp_path_factory.mktemp("palms"), subjects=2, sessions=2, samples=1).parent


def test_compare_prints_library_result_for_each_pair_in_order(run_cli, image_directory):
    manifests = image_directory / "session2.csv", image_directory / "session1.csv"
    result = run_cli("compare", *manifests, "--format", "jsonl")
    assert result.exit_code == 0
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    palms = ["001/left", "001/right", "002/left", "002/right"]
    assert [(row["probe"], row["reference"]) for row in rows] == [
        (f"{probe}/session2/1.png", f"{reference}/session1/1.png")
        for probe, reference in product(palms, palms)
    ]
    for row in rows[:5]:
        expected = compare(image_directory / row.pop("probe"), image_directory / row.pop("reference"))
        assert row == {"score": expected.score, **expected.measures}


def test_compare_omits_measures_above_1000_pairs_by_default(run_cli, tmp_path):
    manifest = write_collection(tmp_path, subjects=16, sessions=1, samples=1)
    arguments = ("compare", manifest, manifest, "--format", "csv")
    default_rows = list(csv.reader(run_cli(*arguments).stdout.splitlines()))
    full_rows = list(csv.reader(run_cli(*arguments, "--measures").stdout.splitlines()))
    assert full_rows[0] == ["probe", "reference", "score", *MEASURE_NAMES]
    assert default_rows == [row[:3] for row in full_rows]


def test_compare_reports_rejected_image_once_and_omits_its_rows(run_cli, tmp_path):
    valid_path, invalid_path = tmp_path / "valid.png", tmp_path / "corrupt.png"
    Image.fromarray(generate_palm_image(0)).save(valid_path)
    invalid_path.write_text("not an image")
    result = run_cli("compare", tmp_path, tmp_path, "--format", "jsonl")
    assert result.exit_code == 1
    assert result.stderr.count("corrupt.png: not a PNG") == 1
    assert [json.loads(line)["probe"] for line in result.stdout.splitlines()] == [str(valid_path)]
    assert run_cli("compare", valid_path, invalid_path).stdout == ""
    assert run_cli("compare", tmp_path / "missing.png", tmp_path).exit_code == 2
