"""Finds faults in a store's graphs, labels and index, and repairs those that need no judgement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

from .._utils.progress import Progress
from ..errors import InputError
from ..index.cache import IndexCache
from ..index.cache_verifier import CacheVerifier
from ..index.synchronizer import IndexSynchronizer
from ..profiles import Profile
from ..storage.connection import Database
from ..storage.repository import integrity, labels, listing, metadata, subjects, templates
from .deletion import delete_entries

MAX_REPORTED_ID_COUNT = 5


@dataclass(frozen=True)
class Fault:
    """One kind of fault, and how often it occurs."""

    problem: str
    where: str  # the first few ids, or a directory
    count: int
    remedy: str
    repaired: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore check` prints."""
        return {
            "problem": self.problem,
            "where": self.where,
            "count": self.count,
            "remedy": self.remedy,
            "repaired": self.repaired,
        }


def check_store(
    database: Database, profile: Profile, synchronizer: IndexSynchronizer, repair: bool, progress: Progress
) -> list[Fault]:
    """Return the store's faults. Writers wait meanwhile, so that no change is seen half applied."""
    with database.directory.lock_for_writing():
        return [
            *_check_graphs_and_index(database, profile, synchronizer, repair, progress),
            *_check_rules(database, integrity.LABEL_RULES, repair),
            *_check_duplicate_palms(database, repair),
            *_check_rules(database, integrity.SUBGRAPH_RULES, repair),
            *_check_subject_ids(database),
        ]


def _check_rules(
    database: Database, rules: Sequence[integrity.IntegrityRule], repair: bool
) -> Iterator[Fault]:
    for rule in rules:
        if violations := integrity.find_violations(database, rule):
            is_repaired = repair and rule.repair_query is not None
            if is_repaired:
                for batch in batched(violations, integrity.REPAIR_BATCH_SIZE, strict=False):
                    work = partial(integrity.repair_violations, rule=rule, violations=batch)
                    database.execute_write(work, check_free_space=False)
            yield _create_fault(
                rule.problem, [violation.id for violation in violations], rule.remedy, is_repaired
            )


def _check_duplicate_palms(database: Database, repair: bool) -> Iterator[Fault]:
    duplicates = integrity.find_duplicate_palms(database)
    remedy, is_repaired = "merge them", repair
    for duplicate in duplicates if repair else ():
        try:
            database.execute_write(
                partial(labels.merge_palms, source=duplicate.source, target=duplicate.target)
            )
        except InputError as error:  # their user data conflicts
            remedy, is_repaired = f"merge them. {error}", False
    if duplicates:
        ids = [duplicate.subject for duplicate in duplicates]
        yield _create_fault("second palm with the same subject and hand", ids, remedy, is_repaired)


def _check_subject_ids(database: Database) -> Iterator[Fault]:
    for group in subjects.find_colliding_subjects(database):
        yield Fault(
            "subject ids that collide: they differ only in Unicode form or surrounding whitespace",
            ", ".join(map(ascii, group)),
            len(group),
            "relabel one, merging them if they are one person",
        )


def _check_graphs_and_index(
    database: Database, profile: Profile, synchronizer: IndexSynchronizer, repair: bool, progress: Progress
) -> Iterator[Fault]:
    ids_by_seq = listing.list_owned_templates(database)
    cache = IndexCache(database.data_path)
    verifier = CacheVerifier(
        cache, synchronizer.compute_cache_key(metadata.read_metadata(database)), profile.scorer
    )
    damaged_ids, incompatible_ids, inconsistent_ids = [], [], []
    done = 0
    for page in templates.fetch_template_pages(database, list(ids_by_seq)):
        intact_seqs = {stored.seq for stored in page.templates}
        damaged_ids += [ids_by_seq[seq] for seq in page.requested_seqs if seq not in intact_seqs]
        incompatible_ids += [
            stored.id for stored in page.templates if not profile.is_compatible(stored.template)
        ]
        for stored in integrity.find_wrong_derived_properties(database, page.templates):
            inconsistent_ids.append(stored.id)
            if repair:
                database.execute_write(partial(integrity.reset_derived_properties, stored=stored))
        verifier.verify_templates(
            [stored for stored in page.templates if profile.is_compatible(stored.template)]
        )
        done += len(page.requested_seqs)
        progress(done, len(ids_by_seq))

    if damaged_ids:
        if repair:
            entries = listing.find_metadata(database, ids=damaged_ids)
            database.execute_write(partial(delete_entries, entries=entries), check_free_space=False)
        remedy = "remove it, and enrol its image again"
        yield _create_fault("graph that differs from its checksum", damaged_ids, remedy, repair)
    if inconsistent_ids:
        yield _create_fault(
            "graph with a wrong degree, length or slope", inconsistent_ids, "recompute them", repair
        )
    if incompatible_ids:
        remedy = "delete it, and enrol its image again"
        yield _create_fault("template from another extractor", incompatible_ids, remedy, False)
    if verifier.problem:
        if repair:
            synchronizer.clear_cache()
        yield Fault(verifier.problem, str(cache.directory), 1, "rebuild it from Neo4j", repair)
    if repair or not verifier.problem:
        synchronizer.get_snapshot()  # a missing or stale index is no fault, and catches up here


def _create_fault(problem: str, ids: Sequence[object], remedy: str, is_repaired: bool) -> Fault:
    reported_ids = [str(node_id) for node_id in ids if node_id is not None][:MAX_REPORTED_ID_COUNT]
    return Fault(problem, ", ".join(reported_ids), len(ids), remedy, is_repaired)
