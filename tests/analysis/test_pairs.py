"""Sampling pairs of stored templates."""

from itertools import product

import pytest

from graphstore import Pairs, TemplateMetadata


def create_entry(seq, subject, hand, session=None):
    return TemplateMetadata(subject, hand, str(seq), session, None, 1.0, 100, 100, None, seq, str(seq))


ENTRIES = [
    create_entry(seq, subject, hand, session)
    for seq, (subject, hand, session, _) in enumerate(product("abc", ("left", "right"), "12", range(3)))
]


def test_pairs_are_capped_balanced_and_seeded():
    pairs = Pairs(per_palm=4)
    genuine, impostors = pairs.sample_pairs(ENTRIES, [])
    assert len(set(genuine)) == len(genuine) == len(set(impostors)) == len(impostors) == 6 * 4
    assert all(pair.is_genuine for pair in genuine)
    assert not any(pair.is_genuine for pair in impostors)
    assert all(pair.reference.seq < pair.probe.seq for pair in genuine + impostors)
    assert pairs.sample_pairs(ENTRIES[::-1], []) == (genuine, impostors)
    assert Pairs(per_palm=4, seed=1).sample_pairs(ENTRIES, []) != (genuine, impostors)
    assert pairs.sample_pairs(ENTRIES, genuine[::2] + impostors[::2]) == (genuine[1::2], impostors[1::2])


@pytest.mark.parametrize(
    ("filters", "counts"),
    [
        ({}, (6 * 15, 15 * 36)),
        ({"same_session": False}, (6 * 9, 15 * 18)),
        ({"same_session": True}, (6 * 6, 15 * 18)),
        ({"sessions": ["1"], "hand": "left"}, (3 * 3, 3 * 9)),
        ({"subjects": ["b"]}, (2 * 15, 36)),
    ],
)
def test_filters_allow_expected_pair_counts(filters, counts):
    sampled = Pairs(per_palm=99, impostors=9999, **filters).sample_pairs(ENTRIES, [])
    assert tuple(len(set(pairs)) for pairs in sampled) == counts


def test_unknown_hand_is_no_impostor_to_its_own_subject():
    entries = [create_entry(0, "a", "left"), create_entry(1, "a", "unknown")]
    assert Pairs(impostors=5).sample_pairs(entries, []) == ([], [])
