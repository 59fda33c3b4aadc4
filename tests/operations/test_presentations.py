"""Enrolment of lists, replacement, and attributes at enrolment."""

import json

import cv2
import numpy as np
import pytest

from graphstore import HeldBack, InputError, RejectedImage, generate_palm_image

from support.manifests import write_manifest
from support.marked_palms import extract_marked as extract_palm

BLANK_IMAGE = np.zeros((200, 200), np.uint8)


def list_ids(store, subject=None):
    return {entry.template for entry in store.entries(subject)}


def write_attribute_manifest(directory, rows):
    """Write (palm, sample, subject, site) rows of left hands."""
    path = write_manifest(directory, [(*row[:3], "left") for row in rows])
    cells = ["attribute.site", *(row[3] for row in rows)]
    path.write_text("\n".join(map(",".join, zip(path.read_text().splitlines(), cells, strict=True))))
    return path


def test_enrol_list_adds_both_hands_with_attributes(store):
    images = [generate_palm_image(0), extract_palm(0, 2), extract_palm(1)]
    hands = ["left", "left", "right"]
    outcomes = store.enrol(images, "ada", hands, attributes={"floor": 3})
    assert [(outcome.status, outcome.hand) for outcome in outcomes] == [("added", hand) for hand in hands]
    assert outcomes[0].assessment.usable
    assert store.subjects.get("ada").attributes == {"floor": 3}
    outcomes = store.enrol(images, "ada", hands, attributes={"floor": 4})
    assert {outcome.code for outcome in outcomes} == {"already_enrolled"}
    assert store.subjects.get("ada").attributes == {"floor": 4}
    for image, hand in ([], "left"), (images * 4, "left"), (images, hands[:2]):
        with pytest.raises(InputError):
            store.enrol(image, "ada", hand)


def test_enrol_list_writes_nothing_if_one_image_is_refused(store):
    with pytest.raises(RejectedImage) as error:
        store.enrol([extract_palm(0), BLANK_IMAGE], "ada", attributes={"site": "north"})
    assert (error.value.details["index"], error.value.details["assessment"]["usable"]) == (1, False)
    assert store.info().subjects == 0


@pytest.mark.parametrize("hand", ["unknown", "left", ["left", "left", "unknown"]])
def test_enrol_list_refuses_two_people(store, hand):
    with pytest.raises(HeldBack) as error:
        store.enrol([extract_palm(0), extract_palm(0, 2), extract_palm(1)], "ada", hand)
    assert (error.value.details["index"], error.value.details["conflict"]) == (2, None)
    assert (store.info().subjects, store.conflicts.list().items) == (0, [])


def test_enrol_list_changes_nothing_if_one_image_is_held_back(store):
    expected_ids = {store.enrol(extract_palm(palm), name, "left").template for palm, name in enumerate("ab")}
    images = [extract_palm(0), extract_palm(0, 2), extract_palm(1, 2)]
    with pytest.raises(HeldBack) as error:
        store.enrol(images, "a", ["left", "left", "right"], attributes={"site": "north"}, replace=True)
    assert (error.value.code, error.value.details["index"]) == ("duplicate_palm", 2)
    assert [conflict.id for conflict in store.conflicts.list().items] == [error.value.details["conflict"]]
    assert (list_ids(store), store.subjects.get("a").attributes) == (expected_ids, {})


def test_replace_deletes_only_matching_palm(store):
    right_id = store.enrol(extract_palm(1), "ada", "right").template
    old_ids = {
        outcome.template for outcome in store.enrol([extract_palm(0), extract_palm(0, 2)], "ada", "left")
    }
    with pytest.raises(HeldBack):
        store.enrol(extract_palm(2), "ada", "left", replace=True)
    with pytest.raises(InputError, match="hand='left'"):
        store.enrol(extract_palm(0, 3), "ada", replace=True)
    assert store.enrol(extract_palm(0), "ada", "left", replace=True).status == "skipped"
    assert list_ids(store) == {right_id, *old_ids}
    new_id = store.enrol(extract_palm(0, 3), "ada", "left", replace=True).template
    assert list_ids(store) == {right_id, new_id}
    assert store.identify(extract_palm(0)).match.template == new_id
    assert store.erasure.is_pending()
    store.erasure.close()  # as closing the store does
    assert not store.erasure.is_pending()
    assert not any(template_id in store.audit_log.path.read_text() for template_id in old_ids)
    forced_id = store.enrol(extract_palm(3), "ada", "left", replace=True, force=True).template
    assert (list_ids(store), store.check()) == ({right_id, forced_id}, [])


def test_replace_keeps_other_palm_of_unknown_hand(store):
    kept_id = store.enrol(extract_palm(1), "ada").template
    store.enrol(extract_palm(0), "ada", force=True)
    new_id = store.enrol(extract_palm(0, 2), "ada", replace=True).template
    assert list_ids(store) == {kept_id, new_id}


def test_enrol_stays_within_where(store):
    store.enrol(extract_palm(0), "ada", "left", where={"site": "north"})
    assert store.subjects.get("ada").attributes == {"site": "north"}
    with pytest.raises(HeldBack) as error:
        store.enrol(extract_palm(1), "ada", "right", where={"site": "south"})
    assert error.value.code == "subject_outside_where"
    with pytest.raises(InputError, match="outside"):
        store.enrol(extract_palm(1), "ada", "right", where={"site": "north"}, attributes={"site": None})
    assert (store.info().templates, store.conflicts.list().items) == (1, [])


def test_ingest_sets_attributes_of_added_and_skipped_images_only(store, tmp_path):
    rows = [(0, 1, "ada", "north"), (0, 2, "ada", ""), (1, 1, "bob", ""), (0, 3, "bob", "south")]
    store.ingest(write_attribute_manifest(tmp_path, rows))
    assert [subject.attributes for subject in store.subjects.list().items] == [{"site": "north"}, {}]
    manifest = write_attribute_manifest(tmp_path, [(0, 1, "ada", ""), (1, 1, "bob", "007")])
    store.ingest(manifest, dry_run=True)
    assert store.subjects.get("bob").attributes == {}
    assert store.ingest(manifest).skipped == 2
    assert [subject.attributes["site"] for subject in store.subjects.list().items] == ["north", "007"]


def test_ingest_command_rejects_manifests_that_disagree(store, tmp_path, run_cli):
    sources = [
        write_attribute_manifest(tmp_path / site, [(0, sample, "ada", site)])
        for sample, site in enumerate(["north", "south"], 1)
    ]
    result = run_cli("ingest", *sources, "--store", store.directory)
    assert (result.exit_code, store.info().subjects) == (2, 0)
    assert "two values of the attribute 'site'" in result.stderr


def test_ingest_command_fuses_and_replaces(store, tmp_path, run_cli):
    def ingest(images, *arguments):
        paths = [tmp_path / f"{index}.png" for index in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            cv2.imwrite(str(path), image)
        result = run_cli(
            "ingest", *paths, "--subject", "ada", "--store", store.directory, "--format", "jsonl", *arguments
        )
        return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()]

    images, hands = [generate_palm_image(0), generate_palm_image(1)], ["--hand", "left", "--hand", "RIGHT"]
    assert ingest(images, *hands) == (2, [])
    exit_code, [row] = ingest([images[0], BLANK_IMAGE], *hands, "--fuse")
    assert (exit_code, row["status"], row["hand"]) == (1, "refused", "right")
    assert row["code"] == row["assessment"]["code"]
    exit_code, rows = ingest(images, *hands, "--fuse", "--attribute", "site=north")
    assert (exit_code, [row["hand"] for row in rows]) == (0, ["left", "right"])
    _, [row] = ingest([generate_palm_image(0, 2)], "--hand", "left", "--replace")
    assert list_ids(store) == {rows[1]["template"], row["template"]}
    assert store.subjects.get("ada").attributes == {"site": "north"}
