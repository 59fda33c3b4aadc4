"""The search procedure, on an in-memory gallery."""

from typing import NamedTuple

import numpy as np
import pytest

from graphstore.matching.identification import WIDE_BEST_COUNT, WIDE_NEAREST_COUNT, identify_probe


class Candidate(NamedTuple):
    subject: str
    hand: str
    score: float


class InMemorySearchSpace:
    """The index returns the templates in list order, and the wide search in reverse order."""

    def __init__(self, rows, wide_scores=None, threshold_offset=0):
        self.wide_scores = wide_scores or {}
        self.threshold_offset = threshold_offset
        self.wide_keys = []
        self.templates = [Candidate(*row) for row in rows]
        self.template_count = len(rows)
        self.scored_keys = []

    def list_keys(self):
        return np.arange(self.template_count)

    def find_nearest(self, count, wide):
        return self.list_keys()[:: -1 if wide else 1][:count]

    def adapt_threshold(self, threshold, candidate):
        return threshold + self.threshold_offset

    def score_templates(self, keys):
        self.scored_keys += keys.tolist()
        return np.array([self.templates[key].score for key in keys], float)

    def score_widely(self, keys):
        self.wide_keys += keys.tolist()
        return np.array([self.wide_scores.get(key, 0) for key in keys.tolist()], float)

    def resolve_palms(self, keys, scores, palm_count, threshold):
        palms = {}
        for key, score in zip(keys, scores, strict=True):
            subject, hand, _ = self.templates[key]
            palms.setdefault((subject, hand), Candidate(subject, hand, score))
        return list(palms.values())[:palm_count]


def create_impostors(count):
    return [(f"impostor{index}", "left", 5) for index in range(count)]


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], "no_match"),
        ([("ada", "left", 20)], "no_match"),
        ([("ada", "left", 100), ("ada", "unknown", 95)], "match"),
        ([("ada", "left", 100), ("bob", "left", 95)], "ambiguous"),
        ([("ada", "left", 100), ("ada", "unknown", 95), ("bob", "left", 90)], "ambiguous"),
        (
            [("ada", "unknown", 99), ("ada", "left", 98), ("ada", "right", 97), ("bob", "left", 90)],
            "ambiguous",
        ),
    ],
)
def test_decision_considers_palms_beyond_top(rows, expected, exhaustive):
    result = identify_probe(InMemorySearchSpace(rows), top=1, exhaustive=exhaustive)
    assert (result.decision, result.candidates) == (expected, rows[:1])


def test_threshold_depends_on_fpir_and_gallery_size():
    result = identify_probe(InMemorySearchSpace(create_impostors(1000)), top=1, fpir=0.01)
    assert result.threshold == pytest.approx(50)


def test_match_in_shortlist_skips_wide_search():
    space = InMemorySearchSpace([("ada", "left", 100), *create_impostors(299)])
    assert identify_probe(space, top=1).decision == "match"
    assert space.scored_keys == list(range(100))
    assert space.wide_keys == []


def test_wide_search_scores_only_new_templates():
    space = InMemorySearchSpace([*create_impostors(149), ("ada", "left", 100)])
    assert identify_probe(space, top=1).candidates == [("ada", "left", 100)]
    assert sorted(space.scored_keys) == list(range(150))


def test_exhaustive_search_finds_palm_outside_shortlists():
    space = InMemorySearchSpace([*create_impostors(150), ("ada", "left", 100), *create_impostors(150)])
    assert identify_probe(space, top=1).decision == "no_match"
    assert identify_probe(space, top=1, exhaustive=True).decision == "match"


def test_shortlist_grows_when_one_palm_fills_it():
    space = InMemorySearchSpace([("ada", "left", 100)] * 150 + [("bob", "left", 95)])
    assert identify_probe(space, top=1).decision == "ambiguous"


def test_equal_scores_rank_by_key():
    rows = create_impostors(5)
    assert identify_probe(InMemorySearchSpace(rows), top=10).candidates == rows


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("gallery_size", [1, 30, 90, 300])
def test_extra_tries_find_palm_that_first_search_fails(gallery_size, exhaustive):
    rows = [*create_impostors(gallery_size - 1), ("ada", "left", 1)]
    space = InMemorySearchSpace(rows, wide_scores={gallery_size - 1: 90})
    result = identify_probe(space, top=1, exhaustive=exhaustive)
    assert (result.decision, result.candidates) == ("match", [("ada", "left", 90)])
    assert len(space.wide_keys) <= WIDE_NEAREST_COUNT + WIDE_BEST_COUNT


def test_extra_tries_follow_score_that_fails_only_adapted_threshold():
    space = InMemorySearchSpace([("ada", "left", 40)], wide_scores={0: 90}, threshold_offset=20)
    assert identify_probe(space, top=1).candidates == [("ada", "left", 90)]
