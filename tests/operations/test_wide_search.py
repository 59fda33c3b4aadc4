"""Decisions of a store on turned probes, and on images of another kind than its templates."""

import pytest

from graphstore import HeldBack, generate_palm_image
from graphstore.matching.identification import MAX_UNSELECTED_COUNT

from support.marked_palms import extract_marked
from support.poses import generate_posed_image


def test_turned_probe_is_identified_and_verified(store):
    for palm in range(MAX_UNSELECTED_COUNT + 5):
        store.enrol(extract_marked(palm), str(palm), "left", force=True)
    for palm, degrees in (3, 90), (20, 180), (44, 310):
        image = generate_posed_image(palm, degrees=degrees)
        answer = store.identify(image)
        assert answer.match.subject == str(palm)
        assert answer.match.measures["s_e"] > answer.candidates[1].measures["s_e"]
        assert store.verify(image, str(palm)).match.score == pytest.approx(answer.match.score)
        assert not store.verify(image, "0")


def test_turned_capture_is_enrolled_under_its_palm(populated_store):
    assert populated_store.enrol(generate_posed_image(0, degrees=90), "001", "left").status == "added"


def test_reason_names_kind_that_store_lacks(populated_store):
    hand = generate_palm_image(500, kind="hand")
    for answer in (
        populated_store.identify(hand),
        populated_store.verify(hand, "001"),
        populated_store.verify(hand, "unknown id", conceal_enrolment=True),
    ):
        assert answer.decision == "no_match"
        assert "kind hand, but the store holds only crop templates" in answer.reason
    assert "kind" not in populated_store.identify(generate_palm_image(500)).reason


def test_enrolment_of_kind_that_store_lacks_is_reported(populated_store):
    outcome = populated_store.enrol(generate_palm_image(500, kind="hand"), "new", "left")
    assert outcome.status == "added"
    assert "a duplicate may have been missed" in outcome.reason
    assert populated_store.enrol(generate_palm_image(502), "other", "left").reason is None


def test_duplicate_of_another_kind_is_held_back(populated_store):
    with pytest.raises(HeldBack, match="001") as error:
        populated_store.enrol(generate_palm_image(0, 2, kind="hand"), "new", "left")
    assert error.value.code == "duplicate_palm"
