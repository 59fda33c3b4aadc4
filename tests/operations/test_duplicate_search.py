"""Duplicates that need more than the upright shortlist: turned copies, and other kinds of image."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from graphstore import HeldBack, extract, generate_palm_image, preview_enrolment, read_source

from support.manifests import create_unrelated_rows, write_manifest
from support.poses import generate_posed_image

# More than either shortlist holds.
UNRELATED_COUNT = 30


@pytest.fixture(scope="module")
def unrelated_manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("images"), create_unrelated_rows(UNRELATED_COUNT))


def create_frame(palm):
    """Return a template of another kind, at a pose that only the wide search reaches."""
    return replace(extract(generate_posed_image(palm, degrees=38)), kind="frame")


def list_duplicates(store):
    return [{conflict.subject, conflict.other_subject} for conflict in store.dedupe()]


def test_turned_copy_is_duplicate(store, unrelated_manifest):
    store.ingest(unrelated_manifest)
    image = generate_palm_image(0)
    store.enrol(image, "ada", "left")
    for turn_count in 1, 2, 3:
        with pytest.raises(HeldBack, match="already enrolled under subject='ada'"):
            store.enrol(np.rot90(image, turn_count), "bob", "left")
    store.enrol(np.rot90(image), "bob", "left", force=True)
    assert list_duplicates(store) == [{"ada", "bob"}]


def test_turned_copy_in_one_source_is_duplicate(tmp_path):
    rows = [*create_unrelated_rows(UNRELATED_COUNT), (0, 1, "ada", "left"), (0, 2, "bob", "left")]
    manifest = write_manifest(tmp_path, rows)
    cv2.imwrite(str(tmp_path / "0-2.png"), np.rot90(generate_palm_image(0, 1)))
    outcomes = preview_enrolment(read_source(manifest, labelled=True).captures)
    assert {outcome.subject for outcome in outcomes if outcome.status == "held_back"} == {"ada", "bob"}


def test_capture_of_rarer_kind_finds_duplicate(store, unrelated_manifest):
    store.ingest(unrelated_manifest)
    with pytest.raises(HeldBack, match="already enrolled under subject='other5'"):
        store.enrol(create_frame(105), "ada", "left")
    store.enrol(create_frame(105), "ada", "left", force=True)
    assert list_duplicates(store) == [{"ada", "other5"}]


def test_source_of_commoner_kind_finds_stored_duplicate(store, unrelated_manifest):
    for palm in 105, 200, 201:
        store.enrol(create_frame(palm), f"frame{palm}", "left")
    [outcome] = store.ingest(unrelated_manifest).problems
    assert (outcome.subject, outcome.conflict.subject) == ("other5", "frame105")
