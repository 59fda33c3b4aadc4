"""Deletion, which removes templates from every search and query. An erasure then removes their bytes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

from .._utils.files import remove_temporary_files, write_text_atomic
from ..model.label import may_be_same_hand
from ..model.template import TemplateMetadata
from ..model.template_filter import TemplateFilter
from ..model.types import Hand
from ..storage.audit_log import AuditEntry, AuditLog
from ..storage.connection import Database, Transaction
from ..storage.repository import conflicts, labels, listing, metadata, subjects, templates
from .batch_jobs import group_batches

# Holds the digests of the requests while they are being erased from the database.
REQUESTS_FILE_NAME = "erasing"
# A transaction needs about a megabyte of the heap of Neo4j for each template that it deletes.
MAX_BATCH_SIZE = 128


def delete_templates(database: Database, audit_log: AuditLog, filters: Sequence[TemplateFilter]) -> int:
    """Delete what `filters` select, and return the number of templates deleted.

    A filter that selects nothing raises NotFound before anything is deleted, unless it repeats a deletion
    whose erasure is pending. Each filter is atomic, and so are all of them up to `MAX_BATCH_SIZE` templates.
    """

    def delete_all(transaction: Transaction, batch: Sequence[TemplateFilter]) -> list[list[TemplateMetadata]]:
        erasing_digests = _read_requests_file(database)
        return [_delete_selected(transaction, requested, erasing_digests) for requested in batch]

    deleted_count = 0
    # The lock also covers the log, so that an erasure cannot come between a commit and its entry.
    with database.directory.lock_for_writing():
        sizes = {
            requested: len(listing.select_metadata(database, subjects.resolve_filter(database, requested)))
            for requested in filters
        }
        # Only a filter without templates can raise, so those go first.
        ordered = sorted(filters, key=lambda requested: sizes[requested] > 0)
        for batch in group_batches(ordered, sizes.__getitem__, MAX_BATCH_SIZE):
            deleted = database.execute_write(partial(delete_all, batch=batch), check_free_space=False)
            audit_log.append_all(map(create_deletion_entry, deleted))
            deleted_count += sum(map(len, deleted))
    return deleted_count


def delete_entries(
    transaction: Transaction, entries: Sequence[TemplateMetadata], request_digests: Sequence[str] = ()
) -> None:
    """Delete these templates, and the palms and subjects that are left with no data."""
    templates.delete_templates(transaction, [entry.template for entry in entries], request_digests)
    conflicts.remove_deleted_templates(transaction, entries)
    for subject, hand in dict.fromkeys((entry.subject, entry.hand) for entry in entries):
        labels.delete_unused_labels(transaction, subject, [hand])


def move_requests_to_file(database: Database) -> None:
    """Move the pending requests' digests out of the database, so that its erasure covers them."""
    with database.directory.lock_for_writing():
        digests = {*_read_requests_file(database), *metadata.list_pending_requests(database)}
        write_text_atomic(database.data_path / REQUESTS_FILE_NAME, "\n".join(sorted(digests)))
        database.execute_write(metadata.begin_erasure_in_place)


def forget_requests(database: Database) -> None:
    """Delete the file of `move_requests_to_file`."""
    remove_temporary_files(database.data_path / REQUESTS_FILE_NAME)
    (database.data_path / REQUESTS_FILE_NAME).unlink()


def create_deletion_entry(entries: Sequence[TemplateMetadata]) -> AuditEntry:
    """Return the audit entry for the deletion of one subject's `entries`."""
    subject_ids, ids = [entry.subject for entry in entries[:1]], [entry.template for entry in entries]
    return AuditEntry("delete", subject_ids, ids, {"deleted": len(entries)})


def _read_requests_file(database: Database) -> list[str]:
    with suppress(FileNotFoundError):
        return (database.data_path / REQUESTS_FILE_NAME).read_text().split()
    return []


def _delete_selected(
    transaction: Transaction, requested: TemplateFilter, erasing_digests: Sequence[str]
) -> list[TemplateMetadata]:
    selection, digest = subjects.resolve_filter(transaction, requested), requested.compute_digest()
    entries = listing.select_metadata(transaction, selection)
    if entries:
        delete_entries(transaction, entries, [digest])
    is_label_deleted = False
    if selection.subject is not None and selection.template is None:
        # A subject or a palm that is named explicitly is deleted even if it holds user data.
        is_label_deleted = labels.delete_label(transaction, selection.subject, selection.hand)
        labels.delete_unused_labels(transaction, selection.subject, [])
        hands = [hand for hand in get_args(Hand) if may_be_same_hand(hand, selection.hand or "unknown")]
        is_label_deleted |= bool(conflicts.delete_by_label(transaction, selection.subject, hands))
    if is_label_deleted and not entries:
        metadata.record_pending_erasure(transaction, [digest])
    if entries or is_label_deleted:
        metadata.end_import(transaction)  # resuming it would restore what was deleted
    elif digest not in erasing_digests and digest not in metadata.list_pending_requests(transaction):
        raise selection.create_not_found_error()
    return entries
