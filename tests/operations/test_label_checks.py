"""The label checks of enrolment and relabelling."""

import random
from dataclasses import replace

import pytest

from graphstore import HeldBack, InputError, compare, extract, preview_enrolment, read_source
from graphstore.synthetic import generate_palm_image

from support.manifests import create_rows, create_unrelated_rows, generate_image, write_manifest

ADA_ROWS = create_rows(0, "ada", "left", [1, 2, 3])
BOB_ROWS = create_rows(1, "bob", "left", [1, 2, 3])
UNKNOWN_ROWS = create_rows(0, "ada", "unknown", [1, 2, 3])

# The rows that are enrolled, and those that are held back.
VOTES = {
    "misfiled image": ([*ADA_ROWS, *BOB_ROWS], [(1, 9, "ada", "left")]),
    "misfiled copy": ([*ADA_ROWS, *BOB_ROWS], [(1, 1, "ada", "left")]),
    "only image is misfiled": (BOB_ROWS, [(1, 9, "ada", "left")]),
    "owner has one image": ([*ADA_ROWS, BOB_ROWS[0]], [(1, 9, "ada", "left")]),
    "owner is absent": (ADA_ROWS, create_rows(1, "ada", "left", [8, 9])),
    "misfiled majority": ([ADA_ROWS[0], *BOB_ROWS], create_rows(1, "ada", "left", [8, 9])),
    "wrong hand": (ADA_ROWS, [(0, 9, "ada", "right")]),
    "tie in one label": ([(3, 1, "ada", "right")], [(0, 1, "ada", "left"), (1, 1, "ada", "left")]),
    "tie between labels": ([], [*BOB_ROWS, *create_rows(1, "ada", "left", [7, 8, 9])]),
    "minority of a tie": ([], [*ADA_ROWS, *create_rows(1, "ada", "left", [1, 2, 3]), (2, 1, "ada", "left")]),
    "copies add no votes": (ADA_ROWS[:2], [(1, 9, "ada", "left")] * 3),
    "two unknown palms": ([*UNKNOWN_ROWS, (1, 1, "ada", "unknown")], []),
    "third unknown palm": (
        [*UNKNOWN_ROWS, *create_rows(1, "ada", "unknown", [1, 2])],
        [(2, 1, "ada", "unknown")],
    ),
    "tie for second palm": (UNKNOWN_ROWS, [(1, 1, "ada", "unknown"), (2, 1, "ada", "unknown")]),
    "misfiled second palm": ([*UNKNOWN_ROWS, *BOB_ROWS], [(1, 9, "ada", "unknown")]),
    "second palm ties with owner": (UNKNOWN_ROWS, [(1, 9, "ada", "unknown"), BOB_ROWS[0]]),
    "unknown beside both hands": (
        [*ADA_ROWS, *create_rows(1, "ada", "right", [1, 2]), (1, 3, "ada", "unknown")],
        [(2, 1, "ada", "unknown")],
    ),
    "chain": ([(0, 1, "ada", "left"), (2, 1, "ada", "left"), ((0, 2), 2, "ada", "left")], []),
}


@pytest.fixture(scope="module")
def image_directory(tmp_path_factory):
    """A directory for manifests, in which each image is generated once."""
    return tmp_path_factory.mktemp("images")


def list_held_back(outcomes):
    return sorted(
        (outcome.path.removeprefix("copy-"), outcome.subject)
        for outcome in outcomes
        if outcome.status == "held_back"
    )


def list_names(rows):
    return sorted((f"{palm}-{sample}.png", subject) for palm, sample, subject, _ in rows)


def enrol_palms(store, subject, *palms_and_hands):
    for palm, hand in palms_and_hands:
        store.enrol(generate_palm_image(palm), subject, hand, force=True)


@pytest.mark.parametrize("name", VOTES)
def test_vote_is_independent_of_order(image_directory, name):
    accepted, held_back = VOTES[name]
    rows = [*held_back, *accepted]
    for order in rows, rows[::-1], random.Random(0).sample(rows, len(rows)):
        captures = read_source(write_manifest(image_directory, order), labelled=True).captures
        assert list_held_back(preview_enrolment(captures)) == list_names(held_back)


@pytest.mark.parametrize("name", VOTES)
def test_second_ingest_holds_back_same_captures(store, image_directory, name):
    accepted, held_back = VOTES[name]
    source = write_manifest(image_directory, [*held_back, *accepted])
    for _ in range(2):
        assert list_held_back(store.ingest(source).problems) == list_names(held_back)
        assert store.info().templates == len(accepted)
    assert store.dedupe() == []


def test_chain_ends_do_not_match():
    assert compare(generate_image(0, 1), generate_image(2, 1)).score < 30


def test_vote_spans_batches_and_names_conflicting_file(store, image_directory):
    rows = [(1, 9, "ada", "left"), *create_unrelated_rows(40), *BOB_ROWS]
    [outcome] = store.ingest(write_manifest(image_directory, rows)).problems
    conflict = outcome.conflict
    assert (outcome.subject, conflict.code, conflict.subject) == ("ada", "duplicate_palm", "bob")
    assert conflict.path in ("1-1.png", "1-2.png", "1-3.png")
    assert f"file {conflict.path}" in outcome.reason
    assert outcome.reason.endswith("outvoted 3 to 1")
    assert store.identify(generate_palm_image(1, 5)).match.subject == "bob"


def test_stored_template_is_not_outvoted(store, image_directory):
    stored = store.enrol(generate_palm_image(1, 9), "ada", "left")
    summary = store.ingest(write_manifest(image_directory, [*ADA_ROWS, *BOB_ROWS]))
    assert [outcome.conflict.code for outcome in summary.problems] == (
        ["palm_mismatch"] * 3 + ["duplicate_palm"] * 3
    )
    assert all(f"template {stored.template}" in outcome.reason for outcome in summary.problems)


def test_capture_may_match_stored_palm_through_source(store, image_directory):
    store.enrol(generate_palm_image(0), "ada", "left")
    rows = [(2, 1, "ada", "left"), ((0, 2), 2, "ada", "left")]
    assert store.ingest(write_manifest(image_directory, rows)).added == 2


@pytest.mark.parametrize(("stored_quality", "new_quality"), [(0.01, 1), (1, 0.01)])
def test_mismatch_is_held_back_at_any_quality(store, stored_quality, new_quality):
    stored = store.enrol(replace(extract(generate_palm_image(0)), quality=stored_quality), "ada", "left")
    with pytest.raises(HeldBack) as caught:
        store.enrol(replace(extract(generate_palm_image(1)), quality=new_quality), "ada", "left")
    assert caught.value.code == "palm_mismatch"
    expected_details = {
        "subject": "ada",
        "hand": "left",
        "other_subject": "ada",
        "other_hand": "left",
        "other_template": stored.template,
        "score": pytest.approx(15, abs=15),
    }
    assert {name: caught.value.details[name] for name in expected_details} == expected_details


def test_one_palm_cannot_be_both_hands(store):
    store.enrol(generate_palm_image(0), "ada", "left")
    with pytest.raises(HeldBack, match="already enrolled under subject='ada', hand=left"):
        store.enrol(generate_palm_image(0, 2), "ada", "right")
    with pytest.raises(HeldBack, match="same image") as caught:
        store.enrol(generate_palm_image(0), "ada", "right")
    assert caught.value.code == "duplicate_image"


@pytest.mark.parametrize("stored_hand", ["left", "unknown"])
def test_unknown_hand_must_match_existing_subject(store, stored_hand):
    store.enrol(generate_palm_image(0), "ada", stored_hand)
    assert store.enrol(generate_palm_image(0, 2), "ada").status == "added"
    with pytest.raises(HeldBack, match="name the hand") as caught:
        store.enrol(generate_palm_image(1), "ada")
    assert (caught.value.code, caught.value.parameters) == ("hand_required", ("hand", "force"))
    assert store.enrol(generate_palm_image(1), "ada", "right").status == "added"


@pytest.mark.parametrize("second_hand", ["unknown", "right"])
def test_named_hand_cannot_be_third_palm(store, second_hand):
    enrol_palms(store, "ada", (0, "unknown"), (1, second_hand))
    with pytest.raises(HeldBack) as caught:
        store.enrol(generate_palm_image(2), "ada", "left")
    assert caught.value.code == "third_palm"
    assert store.enrol(generate_palm_image(0, 2), "ada", "left").status == "added"


def test_named_hand_cannot_take_both_unknown_palms(store):
    enrol_palms(store, "ada", (0, "unknown"), (1, "unknown"))
    store.enrol(generate_palm_image(0, 2), "ada", "left")
    with pytest.raises(HeldBack) as caught:
        store.enrol(generate_palm_image(1, 2), "ada", "left")
    assert caught.value.code == "palm_mismatch"
    assert store.enrol(generate_palm_image(1, 2), "ada", "right").status == "added"


@pytest.mark.parametrize(
    ("existing", "moved", "to_hand", "is_refused"),
    [
        ([(0, "left")], [(0, "left")], None, False),
        ([(0, "left")], [(1, "right")], None, False),
        ([(0, "left")], [(1, "left")], None, True),
        ([(0, "left")], [(1, "unknown")], None, True),
        ([(0, "unknown")], [(1, "right")], None, True),
        ([(0, "unknown")], [(1, "unknown")], None, True),
        ([(0, "unknown"), (1, "unknown")], [(1, "unknown")], None, False),
        ([(0, "unknown")], [(0, "left"), (1, "right")], None, False),
        ([(0, "left"), (1, "unknown")], [(1, "left")], None, True),
        ([(0, "right")], [(1, "unknown"), (2, "unknown")], "left", True),
    ],
)
def test_merge_refuses_different_palms(store, existing, moved, to_hand, is_refused):
    enrol_palms(store, "ada", *existing)
    for palm, hand in moved:
        store.enrol(generate_palm_image(palm, 2), "bob", hand, force=True)
    if is_refused:
        with pytest.raises(InputError, match="show different palms"):
            store.relabel("bob", to_subject="ada", to_hand=to_hand, merge=True)
    else:
        assert store.relabel("bob", to_subject="ada", to_hand=to_hand, merge=True) == len(moved)


def test_relabel_can_name_one_of_two_unknown_palms(store):
    enrol_palms(store, "ada", (0, "unknown"), (1, "unknown"))
    first, second = (entry.template for entry in store.entries())
    assert store.relabel(template=first, to_hand="left") == 1
    with pytest.raises(InputError, match="show different palms"):
        store.relabel(template=second, to_hand="left")
    assert store.relabel(template=second, to_hand="right") == 1
