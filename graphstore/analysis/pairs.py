"""Selection of the pairs of stored templates to compare."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isqrt
from typing import NamedTuple

from ..errors import InputError
from ..model.label import may_share_palm
from ..model.template import TemplateMetadata
from ..model.types import Hand

# Sampling stops after this many draws, plus this many per requested pair, since filters may allow no pair.
BASE_DRAW_COUNT, DRAW_COUNT_PER_PAIR = 100_000, 200


class TemplatePair(NamedTuple):
    """Two stored templates. The probe was enrolled later."""

    reference: TemplateMetadata
    probe: TemplateMetadata

    @property
    def is_genuine(self) -> bool:
        """Whether both templates have the same subject and hand."""
        return _get_palm(self.reference) == _get_palm(self.probe)


@dataclass(frozen=True)
class Pairs:
    """A selection of pairs. A filter applies to both templates of a pair, and an empty one allows all."""

    subjects: Sequence[str] = ()
    hand: Hand | None = None
    sessions: Sequence[str] = ()
    same_session: bool | None = None  # True or False keeps only the pairs within, or across, sessions
    per_palm: int = 15  # the maximum number of genuine pairs of one palm
    impostors: int | None = None  # None: as many as there are genuine pairs
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.subjects, str) or isinstance(self.sessions, str):
            raise InputError("`subjects` and `sessions` must be lists of text, such as ['007'].")
        if min(self.per_palm, self.impostors or 0) < 0:
            raise InputError(
                "`per_palm` and `impostors` cannot be negative.", parameters=["per_palm", "impostors"]
            )

    def sample_pairs(
        self, entries: Iterable[TemplateMetadata], recorded: Iterable[TemplatePair]
    ) -> tuple[list[TemplatePair], list[TemplatePair]]:
        """Return the genuine and impostor pairs still to record. `recorded` ones count toward the quotas."""
        recorded_pairs = set(filter(self.allows_pair, recorded))
        recorded_by_palm = Counter(_get_palm(pair.probe) for pair in recorded_pairs if pair.is_genuine)
        allowed = sorted(filter(self._allows_template, entries), key=lambda entry: entry.seq)
        entries_by_palm = defaultdict(list)
        for entry in allowed:
            entries_by_palm[_get_palm(entry)].append(entry)

        def is_new(pair: TemplatePair) -> bool:
            return self.allows_pair(pair) and pair not in recorded_pairs

        def is_new_impostor(pair: TemplatePair) -> bool:
            return not may_share_palm(*pair) and is_new(pair)

        genuine = []
        for palm, palm_entries in entries_by_palm.items():
            genuine += _draw_pairs(
                palm_entries, self.per_palm - recorded_by_palm[palm], is_new, f"{self.seed} {palm}"
            )
        impostor_quota = len(genuine) + recorded_by_palm.total() if self.impostors is None else self.impostors
        recorded_impostor_count = len(recorded_pairs) - recorded_by_palm.total()
        return genuine, _draw_pairs(
            allowed, impostor_quota - recorded_impostor_count, is_new_impostor, str(self.seed)
        )

    def allows_pair(self, pair: TemplatePair) -> bool:
        """Return whether `pair` passes every filter."""
        sessions = pair.reference.session, pair.probe.session
        is_same_session = None if None in sessions else sessions[0] == sessions[1]
        return self.same_session in (None, is_same_session) and all(map(self._allows_template, pair))

    def _allows_template(self, entry: TemplateMetadata) -> bool:
        return (
            (not self.subjects or entry.subject in self.subjects)
            and (not self.sessions or entry.session in self.sessions)
            and self.hand in (None, entry.hand)
        )


def _get_palm(entry: TemplateMetadata) -> tuple[str, Hand]:
    return entry.subject, entry.hand


def _draw_pairs(
    entries: Sequence[TemplateMetadata], count: int, is_eligible: Callable[[TemplatePair], bool], seed: str
) -> list[TemplatePair]:
    if count <= 0:
        return []
    draws = islice(_shuffle_pairs(entries, seed), BASE_DRAW_COUNT + DRAW_COUNT_PER_PAIR * count)
    return list(islice(filter(is_eligible, draws), count))


def _shuffle_pairs(entries: Sequence[TemplateMetadata], seed: str) -> Iterator[TemplatePair]:
    """Yield every pair once, by a lazy Fisher-Yates shuffle, since there may be billions."""
    rng = random.Random(seed)
    swapped: dict[int, int] = {}
    for last in reversed(range(len(entries) * (len(entries) - 1) // 2)):
        position = int(rng.random() * (last + 1))
        pair_index, swapped[position] = swapped.get(position, position), swapped.get(last, last)
        probe_index = (1 + isqrt(1 + 8 * pair_index)) // 2
        yield TemplatePair(entries[pair_index - probe_index * (probe_index - 1) // 2], entries[probe_index])
