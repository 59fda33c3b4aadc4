"""Each extractor gives its recorded template. A change that fails here needs a new version."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import graphstore

from compatibility.contents import describe_template

DATA_DIRECTORY = Path(__file__).with_name("data")
RELEASED_TEMPLATES, GOLDEN_TEMPLATES = (
    [json.loads(line) for line in (DATA_DIRECTORY / name).read_text().splitlines()]
    for name in ("templates.jsonl", "templates-2.jsonl")
)

# Another CPU's rounding may move a point by one quantisation step, or flip a pixel at a threshold and with it
# a few vertices and edges. The threshold of the paper profile is the more sensitive.
MAX_POINT_DISTANCE = 1 / 8  # along each axis
MIN_AGREEMENT = {"default/2": 0.95, "paper/2": 0.85}


def compute_agreement(points, expected_points):
    """Return the fraction of points that have a counterpart in the other set, in the worse direction."""
    distances = (
        KDTree(expected_points).query(points, p=np.inf)[0],
        KDTree(points).query(expected_points, p=np.inf)[0],
    )
    return min(np.mean(direction <= MAX_POINT_DISTANCE) for direction in distances)


def get_edge_endpoints(template):
    return np.array(template["xy"])[template["edges"]].reshape(-1, 4)


@pytest.mark.parametrize(
    "expected", GOLDEN_TEMPLATES, ids=lambda golden: f"{golden['extractor']}-{golden['kind']}"
)
def test_extract_reproduces_golden_template(expected):
    actual = describe_template(graphstore.extract(DATA_DIRECTORY / expected["image"], expected["profile"]))

    for key in "extractor", "kind", "sha256":
        assert actual[key] == expected[key]
    assert actual["quality"] == pytest.approx(expected["quality"], abs=0.005)
    min_agreement = MIN_AGREEMENT[expected["extractor"]]
    assert compute_agreement(actual["xy"], expected["xy"]) >= min_agreement
    assert compute_agreement(get_edge_endpoints(actual), get_edge_endpoints(expected)) >= min_agreement
    assert compute_agreement(np.vstack(actual["paths"]), np.vstack(expected["paths"])) >= min_agreement
    np.testing.assert_allclose(actual["descriptor"], expected["descriptor"], rtol=0, atol=1)


@pytest.mark.parametrize(
    "released", RELEASED_TEMPLATES, ids=lambda golden: f"{golden['extractor']}-{golden['kind']}"
)
def test_released_template_matches_new_template_of_its_image(released):
    paths = [np.array(path, np.float32) for path in released["paths"]]
    graph = graphstore.VeinGraph(
        np.array(released["xy"], np.float32),
        np.array(released["edges"], np.int32),
        np.vstack(paths),
        np.cumsum([0, *map(len, paths)], dtype=np.int32),
    )
    descriptor = np.array(released["descriptor"], np.int8)
    keys = "quality", "kind", "extractor", "sha256"
    template = graphstore.Template(graph, descriptor, **{key: released[key] for key in keys})
    assert graphstore.compare(DATA_DIRECTORY / released["image"], template, released["profile"]).score > 150
