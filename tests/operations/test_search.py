"""Identification and verification through a store."""

import math
import pickle

import pytest

from graphstore import (
    InputError,
    NotFound,
    Store,
    StoreSettings,
    StoreUnavailable,
    compare,
    generate_palm_image,
)
from graphstore.matching.measures import MEASURE_NAMES

from support.database import execute_cypher

UNENROLLED_PALM = 500


def test_identify_verify_and_compare_agree(populated_store, palm_directory):
    probe = palm_directory / "003/right/session2/1.png"
    answer = populated_store.identify(probe, top=3)
    assert (answer.decision, answer.match.subject, answer.match.hand) == ("match", "003", "right")
    assert len({(candidate.subject, candidate.hand) for candidate in answer.candidates}) == 3
    scores = [candidate.score for candidate in answer.candidates]
    assert scores == sorted(scores, reverse=True)
    comparison = compare(probe, palm_directory / populated_store.template(answer.match.template).source)
    assert answer.match.score == comparison.score == populated_store.verify(probe, "003").match.score
    assert answer.match.measures == comparison.measures
    assert list(comparison.measures) == list(MEASURE_NAMES)


def test_impostor_does_not_match(populated_store):
    answer = populated_store.identify(generate_palm_image(UNENROLLED_PALM))
    assert (answer.decision, answer.match, len(answer.candidates)) == ("no_match", None, 5)
    assert not answer
    assert not populated_store.verify(generate_palm_image(0, 2), "002")
    assert not populated_store.verify(generate_palm_image(0, 2), "001", "right")


def test_blank_image_is_rejected(populated_store):
    blank = generate_palm_image(0) * 0
    for answer in populated_store.identify(blank), populated_store.verify(blank, "001"):
        assert (answer.decision, answer.candidates) == ("rejected", [])
        assert answer.reason


def test_verify_raises_for_unknown_subject(populated_store):
    with pytest.raises(NotFound) as raised:
        populated_store.verify(generate_palm_image(0), "nobody")
    assert raised.value.details["subject"] == "nobody"


def test_concealed_verification_never_matches_its_decoy(store):
    probe = generate_palm_image(0, 2)
    assert store.verify(probe, "nobody", conceal_enrolment=True).decision == "no_match"
    store.enrol(generate_palm_image(0), "ada", "left")
    assert store.verify(probe, "ada", conceal_enrolment=True).match.subject == "ada"
    # The only possible decoy is the probe's own palm.
    for subject, hand in ("nobody", None), ("nobody", "left"), ("ada", "right"):
        answer = store.verify(probe, subject, hand, conceal_enrolment=True)
        assert (answer.decision, answer.candidates) == ("no_match", [])
    assert "nobody" not in store.audit_log.path.read_text()


@pytest.mark.parametrize("exhaustive", [False, True])
def test_empty_store_matches_nothing(store, exhaustive):
    assert store.identify(generate_palm_image(0), exhaustive=exhaustive).to_dict()["decision"] == "no_match"


def test_threshold_follows_rate_and_template_count(populated_store):
    probe = generate_palm_image(0, 2)
    assert populated_store.identify(probe).threshold == pytest.approx(30 + 10 * math.log10(24))
    assert populated_store.verify(probe, "001").threshold == pytest.approx(50 + 10 * math.log10(4))
    assert populated_store.identify(probe, fpir=1e-12).extrapolated
    assert not populated_store.identify(probe, fpir=0.5).extrapolated


@pytest.mark.parametrize("arguments", [{"fpir": 0}, {"fpir": 1}, {"fpir": math.nan}, {"top": 0}])
def test_identify_names_invalid_parameter(store, arguments):
    with pytest.raises(InputError) as raised:
        store.identify(generate_palm_image(0), **arguments)
    assert raised.value.parameters == tuple(arguments)


def test_two_close_palms_are_ambiguous_unless_they_may_be_one(store):
    store.enrol(generate_palm_image(0), "ada", "left")
    store.enrol(generate_palm_image(0, 1, 2), "ada", "unknown")
    assert store.identify(generate_palm_image(0, 2), top=1).decision == "match"
    store.enrol(generate_palm_image(0), "bob", "left", force=True)
    answer = store.identify(generate_palm_image(0, 2), top=1)
    assert (answer.decision, answer.match, len(answer.candidates)) == ("ambiguous", None, 1)


def test_shortlist_and_chunked_scan_agree_with_plain_scan(populated_store):
    probes = [generate_palm_image(palm, 2) for palm in range(12)]
    expected = [populated_store.identify(probe, top=1, exhaustive=True).match for probe in probes]
    assert all(expected)
    with Store.open(
        populated_store.directory, settings=StoreSettings(shortlist_size=1, scan_chunk_size=5)
    ) as store:
        for exhaustive in False, True:
            assert [
                answer.match for answer in store.identify_all(probes, top=1, exhaustive=exhaustive)
            ] == expected


def test_shortlist_grows_past_a_palm_with_many_templates(populated_store):
    for sample in range(3, 28):
        populated_store.enrol(generate_palm_image(0, 1, sample), "001", "left")
    with Store.open(populated_store.directory, settings=StoreSettings(shortlist_size=1)) as store:
        assert len(store.identify(generate_palm_image(0, 2), top=2).candidates) == 2


def test_template_of_another_extractor_is_left_out_of_search(populated_store, caplog):
    execute_cypher(
        populated_store, "MATCH (:Subject {id: '001'})-[*2]->(t:Template) SET t.extractor = 'default/0'"
    )
    assert populated_store.identify(generate_palm_image(0, 2)).decision == "no_match"
    assert populated_store.identify(generate_palm_image(2, 2)).match.subject == "002"
    assert populated_store.enrol(generate_palm_image(UNENROLLED_PALM), "new").status == "added"
    with pytest.raises(StoreUnavailable, match="default/0"):
        populated_store.verify(generate_palm_image(0, 2), "001")
    assert [fault.count for fault in populated_store.check()] == [4]

    for path in populated_store.directory.rglob("index.faiss"):
        path.unlink()
    with Store.open(populated_store.directory) as reopened:
        assert reopened.identify(generate_palm_image(2, 2)).match.subject == "002"
    assert "default/0, and is not searched" in caplog.text


def test_deferred_measures_equal_prefetched_ones(populated_store):
    probe = generate_palm_image(0, 2)
    expected = populated_store.identify(probe, prefetch=True).to_dict()
    assert populated_store.identify(probe).to_dict() == expected
    assert pickle.loads(pickle.dumps(populated_store.identify(probe))).to_dict() == expected
    with Store.open(populated_store.directory) as store:
        answer = store.identify(probe)
    assert answer.to_dict() == expected
    answer = populated_store.identify(probe)
    populated_store.delete(answer.candidates[-1].subject, defer=True)
    assert answer.to_dict() == expected


def test_deferred_measures_of_template_deleted_elsewhere_raise(populated_store):
    answer = populated_store.identify(generate_palm_image(0, 2))
    with Store.open(populated_store.directory) as other:
        other.delete(template=answer.candidates[-1].template, defer=True)
    assert answer.match.measures
    with pytest.raises(NotFound, match="deleted since"):
        answer.candidates[-1].to_dict()
