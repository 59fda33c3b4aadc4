"""Correcting labels."""

import pytest

from graphstore import InputError, generate_palm_image

from support.database import execute_cypher
from support.user_data import add_user_data, dump_user_data


def list_palms(store):
    return sorted({(entry.subject, entry.hand) for entry in store.entries()})


def count_genuine_comparisons(store):
    return store.query("MATCH (c:Comparison {genuine: true}) RETURN count(c) AS count")[0]["count"]


def test_relabel_changes_subject_hand_and_template(populated_store):
    assert populated_store.relabel("001", to_subject="Ada") == 4
    assert populated_store.relabel("Ada", "left", to_hand="unknown") == 2
    match = populated_store.identify(generate_palm_image(0, 2)).match
    assert (match.subject, match.hand) == ("Ada", "unknown")
    assert populated_store.relabel(template=match.template, to_subject="Bo", to_hand="left") == 1
    assert populated_store.template(match.template).label.subject == "Bo"
    info = populated_store.info()
    assert (info.subjects, info.palms, populated_store.check()) == (7, 13, [])


def test_relabel_changes_session_and_sample(populated_store):
    first, *_ = populated_store.entries("001")
    assert populated_store.relabel(template=first.template, to_session="9", to_sample="x") == 1
    assert populated_store.relabel("001", session="1", to_session="2") == 3
    entries = list(populated_store.entries("001"))
    assert [entry.session for entry in entries] == ["9", "2", "2", "2"]
    assert (entries[0].sample, entries[0].source) == ("x", first.source)


def test_label_in_use_requires_merge_and_comparisons_follow(populated_store):
    populated_store.record_mcs()
    palms = list_palms(populated_store)
    for change in {"to_subject": "002"}, {"to_hand": "unknown"}:
        with pytest.raises(InputError, match="merge=True") as raised:
            populated_store.relabel("001", **change)
        assert "merge" in raised.value.parameters
    assert (list_palms(populated_store), count_genuine_comparisons(populated_store)) == (palms, 12)
    populated_store.relabel(template=next(populated_store.entries()).template, to_subject="alone")
    assert count_genuine_comparisons(populated_store) == 11
    populated_store.relabel("alone", to_subject="001", merge=True)
    assert (list_palms(populated_store), count_genuine_comparisons(populated_store)) == (palms, 12)


def test_joining_different_palms_requires_force(populated_store):
    palms = list_palms(populated_store)
    template_id = next(populated_store.entries("001")).template
    for arguments in {"subject": "001"}, {"template": template_id}:
        with pytest.raises(InputError, match="force=True"):
            populated_store.relabel(**arguments, to_subject="002", merge=True)
    with pytest.raises(InputError, match="force=True"):
        populated_store.relabel("001", to_hand="left", merge=True)
    with pytest.raises(InputError, match="force=True"):
        populated_store.relabel("001", "left", to_subject="002", to_hand="unknown")
    assert list_palms(populated_store) == palms
    assert populated_store.relabel("001", to_subject="002", merge=True, force=True) == 4


def test_rename_and_merge_keep_user_data(populated_store):
    expected = add_user_data(populated_store)
    populated_store.relabel("002", to_subject="Ada")
    assert dump_user_data(populated_store) == expected
    populated_store.relabel("Ada", "left", to_hand="unknown")
    populated_store.relabel("Ada", "unknown", to_hand="left")
    assert dump_user_data(populated_store) == expected
    populated_store.enrol(generate_palm_image(2, 2), "Bo", "left", force=True)
    populated_store.relabel("Ada", to_subject="Bo", merge=True)
    assert dump_user_data(populated_store) == expected
    assert populated_store.query("MATCH (s {age: 41}) RETURN s.id AS id") == [{"id": "Bo"}]


def test_moving_last_template_keeps_subject_with_user_data(store):
    template_id = store.enrol(generate_palm_image(0), "ada").template
    execute_cypher(store, "MATCH (s:Subject) SET s.age = 41")
    store.relabel(template=template_id, to_subject="bo")
    assert store.query("MATCH (s:Subject) RETURN s.id AS id, s.age AS age ORDER BY id") == [
        {"id": "ada", "age": 41},
        {"id": "bo", "age": None},
    ]


@pytest.mark.parametrize("element", ["s", "link", "p"])
def test_merge_with_conflicting_values_is_refused(store, element):
    store.enrol(generate_palm_image(0), "ada", "left")
    store.enrol(generate_palm_image(0, 2), "bo", "left", force=True)
    execute_cypher(store, f"MATCH (s:Subject)-[link]->(p) SET {element}.note = s.id")
    with pytest.raises(InputError, match="'note'") as raised:
        store.relabel("ada", to_subject="bo", merge=True, force=True)
    assert raised.value.code == "merge_conflict"
    assert list_palms(store) == [("ada", "left"), ("bo", "left")]
