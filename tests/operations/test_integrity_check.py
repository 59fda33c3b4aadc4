"""What `check` finds and repairs."""

import pytest

from graphstore import generate_palm_image

from support.database import execute_cypher
from support.user_data import add_user_data, dump_user_data


def test_check_repairs_edits_made_in_cypher(populated_store):
    populated_store.record_mcs()
    expected = populated_store.identify(generate_palm_image(0, 2))
    statements = (
        "MATCH (v:Vertex) WITH v LIMIT 1 SET v.degree = 99",
        "MATCH (:Subject {id: '005'})-->(p:Palm {hand: 'left'}) SET p.hand = 'port'",
        "MATCH (:Subject {id: '006'})-->(p:Palm {hand: 'left'}) SET p.hand = 'right'",
        "MATCH (c:Comparison) WITH c LIMIT 1 SET c.genuine = NOT c.genuine",
        "MATCH (s:Store) SET s.last_seq = -99",
        "MATCH (:Comparison {genuine: false})-[r:PROBE]->() WITH r SKIP 3 LIMIT 1 DELETE r",
        "CREATE (:Vertex {index: 0, x: 1.0, y: 1.0, degree: 0})",
    )
    execute_cypher(populated_store, *statements)
    assert len(populated_store.check()) == len(statements)
    assert all(fault.repaired for fault in populated_store.check(repair=True))
    assert populated_store.check() == []
    assert populated_store.identify(generate_palm_image(0, 2)).match == expected.match
    assert populated_store.info().templates == 24


@pytest.mark.parametrize("node", ["s", "p", "t", "v"])
def test_template_damaged_in_cypher_never_matches_and_can_be_enrolled_again(
    populated_store, palm_directory, node
):
    probe = generate_palm_image(0, 2)
    assert populated_store.identify(probe)
    execute_cypher(
        populated_store,
        f"MATCH (s:Subject {{id: '001'}})-->(p)-->(t)-->(v:Vertex {{index: 3}}) DETACH DELETE {node}",
    )
    answer = populated_store.identify(probe)
    assert (answer.decision, len(answer.candidates)) == ("no_match", 5)
    assert {fault.repaired for fault in populated_store.check(repair=True)} == {True}
    assert populated_store.check() == []
    assert populated_store.info().pending_erasure
    assert populated_store.ingest(palm_directory / "session1.csv").added == 4
    assert populated_store.identify(probe).match.subject == "001"


def test_user_data_is_no_fault_and_survives_repair(populated_store):
    expected = add_user_data(populated_store)
    assert populated_store.check(repair=True) == []
    assert dump_user_data(populated_store) == expected
    assert populated_store.info().templates == 24
    assert populated_store.identify(generate_palm_image(0, 2))
    assert populated_store.clear_mcs() == 24
    assert len(populated_store.query("MATCH (c:Comparison) RETURN c")) == 1
