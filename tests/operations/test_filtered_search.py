"""Identification among the subjects that `where` selects."""

import json

import pytest

from graphstore import InputError, generate_palm_image
from graphstore.matching.decision import DEFAULT_FPIR, compute_threshold

from support.database import execute_cypher
from support.polling import wait_until

NORTH = {"site": "north"}


@pytest.fixture
def sited_store(populated_store):
    populated_store.subjects.set_attributes("001", NORTH)
    populated_store.subjects.set_attributes("002", {"site": "south", "floor": 3})
    return populated_store


@pytest.mark.parametrize("exhaustive", [False, True])
def test_where_selects_candidates(sited_store, exhaustive):
    answer = sited_store.identify(generate_palm_image(0, 2), where=NORTH, exhaustive=exhaustive)
    assert answer.match.subject == "001"
    assert [candidate.subject for candidate in answer.candidates] == ["001", "001"]
    outsider = sited_store.identify(generate_palm_image(2, 2), where=NORTH, exhaustive=exhaustive)
    assert outsider.decision == "no_match"
    assert {candidate.subject for candidate in outsider.candidates} == {"001"}


def test_threshold_follows_filtered_size(sited_store):
    probe = generate_palm_image(0, 2)
    threshold = sited_store.identify(probe, where=NORTH).threshold
    lowest_threshold = compute_threshold(DEFAULT_FPIR, len(list(sited_store.entries("001"))))
    assert lowest_threshold <= threshold < sited_store.identify(probe).threshold


def test_where_that_selects_nobody_says_so(sited_store):
    answer = sited_store.identify(generate_palm_image(0, 2), where=NORTH | {"floor": 3})
    assert (answer.decision, answer.reason, answer.candidates) == (
        "no_match",
        "no subject matches `where`",
        [],
    )
    with pytest.raises(InputError, match="attribute name"):
        sited_store.identify(generate_palm_image(0, 2), where={"a`b": 1})


def test_filter_follows_attributes_and_enrolments(sited_store):
    assert not sited_store.identify(generate_palm_image(2, 2), where=NORTH)
    sited_store.subjects.set_attributes("002", NORTH)
    assert sited_store.identify(generate_palm_image(2, 2), where=NORTH).match.subject == "002"
    outcome = sited_store.enrol(generate_palm_image(2, 3), "002", "left")
    assert sited_store.identify(generate_palm_image(2, 3), where=NORTH).match.template == outcome.template


def test_filter_follows_edit_in_cypher(sited_store):
    assert sited_store.identify(generate_palm_image(0, 2), where=NORTH)
    execute_cypher(sited_store, "MATCH (s:Subject) SET s.site = CASE s.id WHEN '002' THEN 'north' END")
    assert not sited_store.identify(generate_palm_image(0, 2), where=NORTH)
    wait_until(lambda: sited_store.identify(generate_palm_image(2, 2), where=NORTH))


def test_identify_command_takes_where(sited_store, palm_directory, run_cli):
    probe = palm_directory / "002/left/session2/1.png"
    arguments = "identify", probe, "--store", sited_store.directory, "--format", "jsonl", "--where"
    assert json.loads(run_cli(*arguments, "floor=3").stdout)["decision"] == "match"
    assert json.loads(run_cli(*arguments, "site=north").stdout)["decision"] == "no_match"
