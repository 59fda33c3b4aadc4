"""Runs BGM on pairs of stored templates, and stores each mcs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched

from .._utils.progress import Progress
from ..errors import InputError
from ..matching.scorer import Scorer
from ..model.label import normalize_text
from ..model.template import StoredTemplate
from ..operations.batch_jobs import map_batches
from ..profiles import Profile
from ..storage.comparison_records import compare_pairs
from ..storage.connection import Database
from ..storage.repository import comparisons, listing, metadata, subjects, templates
from ..storage.repository.comparisons import ComparisonRecord
from ..storage.repository.mcs_statistics import get_mcs_stats_query
from ..storage.user_queries import RecordStream
from ..storage.worker_database import export_database
from .pairs import Pairs, TemplatePair

MAX_CACHED_TEMPLATE_COUNT = 8192  # at about 20 kB each
# The size of one mcs vertex in Neo4j, with its relationship to the comparison and about one edge.
MCS_VERTEX_BYTES = 250

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordingPlan:
    """The comparisons still to record. `str` describes them."""

    genuine: list[TemplatePair]
    impostors: list[TemplatePair]
    recorded_count: int  # of the comparisons already stored that pass the filters

    def __str__(self) -> str:
        pairs = self.genuine + self.impostors
        if not pairs and not self.recorded_count:
            return (
                "Nothing to record: no palm has two templates that pass the filters. Request impostor pairs."
            )
        if not pairs:
            return f"Nothing to record: {self.recorded_count:,} comparisons are already stored."
        vertex_count = sum(min(pair.probe.vertices, pair.reference.vertices) for pair in pairs)
        return (
            f"To record: {len(self.genuine):,} genuine and {len(self.impostors):,} impostor comparisons, "
            f"at most {vertex_count:,} mcs vertices, taking up to about "
            f"{vertex_count * MCS_VERTEX_BYTES / 1e6:,.1f} MB. {self.recorded_count:,} are already stored."
        )


def plan_recording(database: Database, pairs: Pairs) -> RecordingPlan:
    """Return what `record_comparisons` would write. After an interruption, it is the remainder."""
    entries = {entry.template: entry for entry in listing.stream_all_metadata(database)}
    sessions = {normalize_text(session) for session in pairs.sessions}
    stored_sessions = {entry.session for entry in entries.values() if entry.session}
    pairs = replace(
        pairs,
        subjects=list(subjects.resolve_subjects(database, pairs.subjects).values()),
        sessions=[session for session in stored_sessions if normalize_text(session) in sessions],
    )
    for name, requested, stored in (
        ("subject", pairs.subjects, {entry.subject for entry in entries.values()}),
        ("session", sorted(sessions), set(map(normalize_text, stored_sessions))),
    ):
        if missing := [value for value in requested if value not in stored]:
            raise InputError(f"This store has no {name} {missing[0]!r}.", code="not_found")
    recorded = []
    for ids in comparisons.list_compared_pairs(database):
        if all(template_id in entries for template_id in ids):
            pair = TemplatePair(*sorted(map(entries.__getitem__, ids), key=lambda entry: entry.seq))
            if pairs.allows_pair(pair):
                recorded.append(pair)
    return RecordingPlan(*pairs.sample_pairs(entries.values(), recorded), len(recorded))


def record_comparisons(
    database: Database,
    profile: Profile,
    scorer: Scorer,
    pairs: Pairs,
    progress: Progress,
    scheduler: str | None = None,
) -> int:
    """Record the missing pairs, each atomically, and return how many were added.

    The workers, which are those of `scheduler` if it is given, fetch and compare. This process writes.
    """
    comparer = _PairComparer(database if scheduler is None else export_database(database), profile, scorer)
    plan = plan_recording(database, pairs)
    logger.info("%s", plan)
    planned = sorted((pair.reference.seq, pair.probe.seq) for pair in plan.genuine + plan.impostors)
    batches = batched(planned, comparisons.WRITE_BATCH_SIZE, strict=False)
    added_count = done = 0
    for records in map_batches(_PairComparer.compare_batch, comparer, batches, scheduler):
        added_count += database.execute_write(partial(comparisons.write_comparisons, records=records))
        done = min(done + comparisons.WRITE_BATCH_SIZE, len(planned))
        progress(done, len(planned))
    return added_count


def clear_comparisons(database: Database) -> int:
    """Delete every comparison, each atomically, and return how many there were."""
    total_count = 0
    while count := database.execute_write(comparisons.delete_comparison_batch, check_free_space=False):
        total_count += count
    return total_count


def stream_statistics(database: Database, summary: bool) -> RecordStream:
    """Return the rows of `mcs stats`. Raises InputError if no comparison is recorded."""
    if not metadata.count_nodes(database).comparison_count:
        raise InputError("No comparisons are recorded. Record some first.", code="no_comparisons")
    return RecordStream(database, get_mcs_stats_query(summary), {}, timeout=None)


@dataclass(frozen=True)
class _PairComparer:
    """Compares pairs of stored templates. It is thread-safe."""

    database: Database
    profile: Profile
    scorer: Scorer
    _cache: dict[int, StoredTemplate] = field(default_factory=dict)  # by seq

    def compare_batch(self, pairs: Sequence[tuple[int, int]]) -> list[ComparisonRecord]:
        """Return the record of each (reference, probe) pair of seqs, unless one was deleted meanwhile."""
        fetched = self._fetch_templates({seq for pair in pairs for seq in pair})
        template_pairs = [
            (fetched[probe], fetched[reference])
            for reference, probe in pairs
            if probe in fetched and reference in fetched
        ]
        return compare_pairs(self.scorer, template_pairs)

    def _fetch_templates(self, seqs: set[int]) -> dict[int, StoredTemplate]:
        fetched = {seq: stored for seq in seqs if (stored := self._cache.get(seq))}
        for stored in templates.fetch_templates(self.database, sorted(seqs - fetched.keys())):
            self.profile.require_compatible(stored.template, stored.id)
            fetched[stored.seq] = stored
        if len(self._cache) > MAX_CACHED_TEMPLATE_COUNT:
            self._cache.clear()
        self._cache.update(fetched)
        return fetched
