"""Decisions on several images as one presentation."""

import json

import cv2
import numpy as np
import pytest

from graphstore import MAX_FUSED_IMAGE_COUNT, InputError, assess, generate_palm_image

# Subject 001 has the palms 0 and 1, and subject 002 the palms 2 and 3.
LEFT, RIGHT, OTHER_LEFT, OTHER_RIGHT, UNENROLLED_LEFT, UNENROLLED_RIGHT = 0, 1, 2, 3, 500, 501
BLANK = np.zeros((128, 128), np.uint8)


def generate_burst(palm, count=1):
    return [generate_palm_image(palm, 2, sample) for sample in range(1, count + 1)]


def decide_both_ways(store, images):
    return store.identify(images), store.verify(images, "001")


def test_list_of_one_equals_single_image(populated_store):
    [image] = generate_burst(LEFT)
    for listed, single in zip(
        decide_both_ways(populated_store, [image]), decide_both_ways(populated_store, image), strict=True
    ):
        assert listed.to_dict() == single.to_dict()
        assert (single.code, single.assessments) == (None, [assess(image)])


@pytest.mark.parametrize("palm", [LEFT, UNENROLLED_LEFT])
def test_copies_of_frame_gain_no_score(populated_store, palm):
    [image] = generate_burst(palm)
    for copies, single in zip(
        decide_both_ways(populated_store, [image] * 5), decide_both_ways(populated_store, image), strict=True
    ):
        assert (copies.decision, copies.threshold) == (single.decision, single.threshold)
        assert copies.candidates[0].score == pytest.approx(single.candidates[0].score)


def test_near_identical_frames_are_fused_as_one_palm(populated_store):
    [image] = generate_burst(LEFT)
    noise = np.random.default_rng(0).normal(0, 1, (4, *image.shape))
    frames = list(np.rint(image + noise).astype(np.uint8))
    answer = populated_store.verify(frames, "001")
    scores = [populated_store.verify(frame, "001").match.score for frame in frames]
    assert min(scores) - 10 <= answer.match.score <= max(scores)
    assert len(answer.candidates) == 2  # one burst lists each palm


def test_both_hands_score_higher_than_either(populated_store):
    images = generate_burst(LEFT, 2) + generate_burst(RIGHT, 2)
    best_score = max(populated_store.identify(images[start : start + 2]).match.score for start in (0, 2))
    for answer in decide_both_ways(populated_store, images):
        assert answer.match.subject == "001"
        assert answer.match.score > best_score
        assert answer.match.measures


@pytest.mark.parametrize("palm", [OTHER_LEFT, OTHER_RIGHT, UNENROLLED_LEFT, UNENROLLED_RIGHT])
def test_different_people_do_not_match(populated_store, palm):
    images = generate_burst(LEFT, 4) + generate_burst(palm)
    for answer in decide_both_ways(populated_store, images):
        assert (answer.decision, answer.code) == ("no_match", "different_people")
        assert answer.candidates[0].score < answer.threshold


def test_lax_rate_does_not_admit_second_person(populated_store):
    images = generate_burst(LEFT) + generate_burst(UNENROLLED_RIGHT)
    assert not populated_store.identify(images, fpir=0.99)
    assert not populated_store.verify(images, "001", fmr=0.99)


def test_order_of_images_has_no_effect(populated_store):
    images = generate_burst(LEFT, 3) + generate_burst(RIGHT, 2)
    assert populated_store.identify(images).candidates == populated_store.identify(images[::-1]).candidates


def test_turned_frame_is_matched_by_itself(populated_store):
    first, second = generate_burst(LEFT, 2)
    images = [first, cv2.rotate(second, cv2.ROTATE_90_CLOCKWISE)]
    assert all(decide_both_ways(populated_store, images))


def test_unusable_frames_are_assessed_and_ignored(populated_store):
    [image] = generate_burst(LEFT)
    for answer, single in zip(
        decide_both_ways(populated_store, [BLANK, image, b"text"]),
        decide_both_ways(populated_store, image),
        strict=True,
    ):
        assert answer.match == single.match
        assert [assessment.codes for assessment in answer.assessments] == [("too_dark",), (), ("unreadable",)]


def test_presentation_without_usable_frame_is_rejected(populated_store):
    for answer in decide_both_ways(populated_store, [BLANK, b"text"]):
        assert (answer.decision, answer.code, len(answer.assessments)) == ("rejected", "dark_image", 2)


def test_concealed_claim_reveals_nothing_about_decoy(populated_store):
    images = generate_burst(LEFT) + generate_burst(OTHER_LEFT)
    for index in range(12):
        answer = populated_store.verify(images, f"nobody-{index}", conceal_enrolment=True)
        assert (answer.decision, answer.code, answer.candidates) == ("no_match", "below_threshold", [])


def test_empty_store_has_its_own_code(store):
    assert store.identify(generate_burst(LEFT) + generate_burst(RIGHT)).code == "empty_store"


@pytest.mark.parametrize("count", [0, MAX_FUSED_IMAGE_COUNT + 1])
def test_image_count_is_limited(store, count):
    with pytest.raises(InputError) as caught:
        store.identify([BLANK] * count)
    assert caught.value.code == "invalid_image_count"


def test_presentation_has_one_audit_entry(populated_store):
    entry_count = len(list(populated_store.audit_log.read()))
    populated_store.identify(generate_burst(LEFT, 3))
    assert len(list(populated_store.audit_log.read())) == entry_count + 1


@pytest.mark.parametrize("command", [["identify"], ["verify", "--subject", "001"]])
def test_fuse_option_prints_one_answer(populated_store, palm_directory, run_cli, command):
    paths = [palm_directory / f"001/{hand}/session2/1.png" for hand in ("left", "right")]
    result = run_cli(*command, *paths, "--fuse", "--store", populated_store.directory, "--format", "jsonl")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["decision"], len(answer["assessments"])) == (0, "match", 2)


def test_verify_needs_fuse_option_for_several_images(palm_directory, run_cli):
    result = run_cli("verify", *palm_directory.glob("001/left/session2/*.png"), "--subject", "001")
    assert result.exit_code == 2
    assert "--fuse" in result.stderr
