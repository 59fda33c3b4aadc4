"""The vote, on random clusters without images."""

from collections import defaultdict
from itertools import combinations
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore.operations.label_vote import run_vote
from graphstore.operations.palm_clustering import PalmCluster

# (subject, palm, hand, number of captures). A subject has one cluster per palm.
SOURCES = st.lists(
    st.tuples(
        st.sampled_from("abc"),
        st.integers(0, 3),
        st.sampled_from(["left", "right", "unknown"]),
        st.integers(1, 3),
    ),
    max_size=8,
    unique_by=lambda claim: claim[:2],
)


def find_accepted(claims, stored_claims=()):
    """Return the `claims` that a vote accepts, given those that are stored."""
    clusters = {}
    for claim in [*claims, *stored_claims]:
        subject, _, hand, count = claim
        entries = [SimpleNamespace(subject=subject, hand=hand)] * count
        clusters[claim] = (
            PalmCluster(hand, [], entries) if claim in stored_claims else PalmCluster(hand, entries, [])
        )
    rivals = defaultdict(list)
    for first, second in combinations(claims, 2):
        if first[1] == second[1]:
            rivals[clusters[first]].append(clusters[second])
            rivals[clusters[second]].append(clusters[first])
    rejections = run_vote(list(clusters.values()), rivals)
    return {claim for claim in claims if clusters[claim] not in rejections}


@settings(max_examples=500, deadline=None)
@given(SOURCES)
def test_vote_is_consistent_order_independent_and_idempotent(claims):
    accepted = find_accepted(claims)
    assert accepted == find_accepted(claims[::-1])

    stored_palms = {palm for _, palm, _, _ in accepted}
    assert len(stored_palms) == len(accepted)
    for subject in "abc":
        hands = [hand for owner, _, hand, _ in accepted if owner == subject]
        assert len(hands) <= 2
        assert hands not in (["left", "left"], ["right", "right"])

    # A duplicate of a stored palm is rejected before the vote.
    remaining = [claim for claim in claims if claim[1] not in stored_palms]
    assert find_accepted(remaining, accepted) == set()
