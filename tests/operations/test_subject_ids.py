"""Ids are canonical: NFC, without surrounding whitespace. Earlier releases stored them as given."""

import pytest

from graphstore import Pairs, generate_palm_image

from support.database import execute_cypher

COMPOSED, DECOMPOSED = "Jos\u00e9", "Jose\u0301"


def test_every_entry_point_normalises_ids(store):
    assert store.enrol(generate_palm_image(0), f" {DECOMPOSED} ", session=" 1").subject == COMPOSED
    store.enrol(generate_palm_image(0, 1, 2), COMPOSED, session="1")
    assert {(entry.subject, entry.session) for entry in store.entries(DECOMPOSED)} == {(COMPOSED, "1")}
    assert store.verify(generate_palm_image(0, 2), f"{DECOMPOSED}\t").match.subject == COMPOSED
    assert store.record_mcs(Pairs(subjects=[DECOMPOSED], sessions=["1 "])) == 1
    assert store.relabel(DECOMPOSED, to_subject="004 ") == 2
    assert {entry.subject for entry in store.entries()} == {"004"}
    assert store.delete(" 004") == 2


@pytest.mark.parametrize("stored_id", [DECOMPOSED, f"{COMPOSED}  ", f" {DECOMPOSED}", f"{COMPOSED}\u00a0"])
def test_stored_spelling_stays_reachable(store, stored_id):
    store.enrol(generate_palm_image(0), "placeholder")
    execute_cypher(store, "MATCH (s:Subject) SET s.id = $id", id=stored_id)
    assert store.enrol(generate_palm_image(0, 1, 2), COMPOSED).subject == stored_id
    for spelling in stored_id, COMPOSED:
        assert store.verify(generate_palm_image(0, 2), spelling).match.subject == stored_id
    assert store.check() == []
    assert store.delete(COMPOSED) == 2


def test_check_lists_colliding_ids_and_each_is_reachable(store):
    store.enrol(generate_palm_image(0), "004")
    store.enrol(generate_palm_image(0, 2), "other", force=True)
    execute_cypher(store, "MATCH (s:Subject {id: 'other'}) SET s.id = '004 '")
    [fault] = store.check(repair=True)
    assert (fault.where, fault.repaired) == ("'004', '004 '", False)
    assert [[entry.subject for entry in store.entries(subject)] for subject in ("004", "004 ")] == [
        ["004"],
        ["004 "],
    ]
    assert store.relabel("004 ", to_subject="004", merge=True) == 1
    assert store.check() == []
