"""The upgrade of an earlier extractor's templates, from the images that they were extracted from."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

from .._utils.progress import Progress
from ..errors import RejectedImage
from ..index.synchronizer import IndexSynchronizer
from ..matching.scorer import Scorer
from ..model.label import Label
from ..model.template import StoredTemplate, Template
from ..model.types import ImageKind
from ..profiles import Profile
from ..sources.collection import Capture
from ..sources.images import read_file
from ..storage.audit_log import AuditLog
from ..storage.comparison_records import compare_pairs
from ..storage.connection import Database, Transaction
from ..storage.repository import comparisons, listing, metadata, replacement, templates
from .batch_extraction import extract_all

ANNOTATED_REASON = "its vertices or edges, or those of one of its comparisons, have user data"


@dataclass(frozen=True, slots=True)
class KeptTemplate:
    """A template that was not upgraded although its image was found."""

    template: str
    path: str
    reason: str


@dataclass
class ReextractionSummary:
    """The result of `Store.reextract`."""

    upgraded: int = 0
    outdated: int = 0  # the templates of an earlier extractor that remain, `kept` included
    kept: list[KeptTemplate] = field(default_factory=list)


@dataclass(frozen=True)
class Reextractor:
    """Upgrades the templates of one store, and logs each batch."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    audit_log: AuditLog

    def reextract(
        self, captures: Sequence[Capture], kind: ImageKind | None, scheduler: str | None, progress: Progress
    ) -> ReextractionSummary:
        """See `Store.reextract`."""
        earlier_extractors = self.profile.compatible_extractors[:-1]
        ids_by_hash = replacement.list_ids_by_hash(self.database, earlier_extractors)
        matches = _match_captures(captures, ids_by_hash)
        scorer, summary = self.synchronizer.load_scorer(), ReextractionSummary()
        results = extract_all(matches, self.profile, kind, scheduler)
        for done, batch in enumerate(batched(results, templates.WRITE_BATCH_SIZE, strict=False), 1):
            new_templates, paths = {}, {}
            for capture, result in batch:
                for template_id in matches[capture]:
                    paths[template_id] = capture.name
                    if isinstance(result, RejectedImage):
                        summary.kept.append(KeptTemplate(template_id, capture.name, str(result)))
                    else:
                        new_templates[template_id] = result
            # The lock also covers the log, so that an erasure cannot come between a commit and its entry.
            with self.database.directory.lock_for_writing():
                upgraded, annotated_ids = self.database.execute_write(
                    partial(_upgrade_batch, new_templates=new_templates, scorer=scorer)
                )
                self.audit_log.append("reextract", [], [stored.id for stored in upgraded])
            summary.upgraded += len(upgraded)
            summary.kept += [KeptTemplate(id, paths[id], ANNOTATED_REASON) for id in sorted(annotated_ids)]
            progress(min(done * templates.WRITE_BATCH_SIZE, len(matches)), len(matches))
        self.synchronizer.get_snapshot()  # so that the next search does not have to catch up
        remaining_ids = replacement.list_ids_by_hash(self.database, earlier_extractors)
        summary.outdated = sum(map(len, remaining_ids.values()))
        return summary


def _match_captures(
    captures: Sequence[Capture], ids_by_hash: Mapping[str, list[str]]
) -> dict[Capture, list[str]]:
    """Return one capture of each image in `ids_by_hash`, with the ids of its templates."""
    captures_by_hash: dict[str, Capture] = {}
    for capture in captures if ids_by_hash else ():
        with suppress(RejectedImage):  # an unreadable file matches no template
            captures_by_hash.setdefault(hashlib.sha256(read_file(capture.path)).hexdigest(), capture)
    return {
        capture: ids_by_hash[sha256] for sha256, capture in captures_by_hash.items() if sha256 in ids_by_hash
    }


def _upgrade_batch(
    transaction: Transaction, new_templates: Mapping[str, Template], scorer: Scorer
) -> tuple[list[StoredTemplate], set[str]]:
    """Return the upgraded templates, and the ids of those that were kept for their user data."""
    annotated_ids = replacement.find_annotated_ids(transaction, new_templates)
    # Labels are read under the write lock, so an earlier deletion or relabelling is respected.
    entries = listing.find_metadata(transaction, ids=new_templates.keys() - annotated_ids)
    upgraded = [
        StoredTemplate(
            entry.template,
            Label(entry.subject, entry.hand, entry.session, entry.sample),
            entry.source,
            new_templates[entry.template],
        )
        for entry in entries
        if entry.sha256 == new_templates[entry.template].sha256  # unless the file changed meanwhile
    ]
    if upgraded:
        # A new seq makes every index drop the old graph and fetch the new one.
        upgraded = templates.assign_seqs(transaction, upgraded)
        replacement.replace_graphs(transaction, upgraded)
        _recompute_comparisons(transaction, [stored.id for stored in upgraded], scorer)
        metadata.end_import(transaction)  # resuming it would restore comparisons of the old graphs
    return upgraded, annotated_ids


def _recompute_comparisons(transaction: Transaction, ids: Sequence[str], scorer: Scorer) -> None:
    all_pairs = replacement.list_compared_seqs(transaction, ids)
    for seq_pairs in batched(all_pairs, comparisons.WRITE_BATCH_SIZE, strict=False):
        seqs = sorted({seq for pair in seq_pairs for seq in pair})
        by_seq = {stored.seq: stored for stored in templates.fetch_templates(transaction, seqs)}
        pairs = [
            (by_seq[first], by_seq[second]) for first, second in seq_pairs if {first, second} <= by_seq.keys()
        ]
        replacement.replace_comparisons(transaction, compare_pairs(scorer, pairs))
