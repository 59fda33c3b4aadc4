"""Erasure without a rewrite: Neo4j overwrites what it has freed, and a scan of its files proves it."""

import logging
import time
from collections.abc import Callable
from functools import partial

from ..storage import record_overwriting
from ..storage.connection import Database
from ..storage.local_server.database_files import DatabaseFiles
from ..storage.local_server.record_scan import MAX_LISTED_COUNT, RECORD_FORMAT, RecordScan, scan_records
from ..storage.local_server.residue_owners import find_residue_owners
from ..storage.record_overwriting import ReuseGuard
from ..storage.repository import attributes, erasure, graph_model, metadata, user_data_reader

MAX_OVERWRITE_COUNT = 4
# The free records of about 200 templates. More would hold writers too long, and are worth reclaiming.
MAX_FREE_RECORD_COUNT = 150_000
# The filler exceeds the free records by this many, for those that are freed after they were counted.
EXTRA_RECORD_COUNT = 128
CHECKPOINT_TIMEOUT_SECONDS, CHECKPOINT_POLL_INTERVAL_SECONDS = 30, 0.05
INTERNAL_KEY_PREFIX = "__org.neo4j."

logger = logging.getLogger(__name__)


class RewriteRequiredError(Exception):
    """An erasure in place cannot be proven complete. The message gives the reason."""


class InPlaceEraser:
    """Erases the files of one local Neo4j. The caller must hold `lock_for_maintenance`."""

    def __init__(self, database: Database, guard: ReuseGuard) -> None:
        self._database = database
        self._guard = guard
        self._files = DatabaseFiles(database.directory.get_server(database.generation).home)

    def erase(self, remove_derived_data: Callable[[], None]) -> None:
        """Return once no file holds deleted data, or raise RewriteRequiredError.

        `remove_derived_data` deletes the values that depend on deleted ones, which are then erased too.
        """
        if erasure.read_record_format(self._database) != RECORD_FORMAT:
            raise RewriteRequiredError("the database has an unknown record format")
        if user_data_reader.list_user_schema(self._database):
            raise RewriteRequiredError("the database has indexes or constraints of your own")
        if self._database.execute_write(erasure.has_unowned_nodes):  # the lock keeps the counts consistent
            raise RewriteRequiredError("a part of a graph has no owner")
        scan = self._scan_records()
        self._require_no_unused_tokens()
        # This comes first, since the next writes would otherwise reuse records with residue.
        self._overwrite_free_records(scan, EXTRA_RECORD_COUNT)
        self._guard.acquire()
        remove_derived_data()
        self._overwrite_live_residue(scan)
        record_overwriting.rebuild_personal_indexes(self._database)
        old_logs = self._files.list_transaction_logs()
        for _ in range(MAX_OVERWRITE_COUNT):
            self._overwrite_free_records(scan, 2 * EXTRA_RECORD_COUNT)
            scan = self._scan_records()
            if scan.live_residue_count:
                self._overwrite_live_residue(scan)
            elif not scan.has_free_residue and not old_logs & self._files.list_transaction_logs():
                self._files.truncate_text_logs()
                return
        raise RewriteRequiredError("Neo4j has not overwritten all deleted data and every transaction log")

    def _scan_records(self) -> RecordScan:
        # The first checkpoint may have begun before the latest write.
        self._wait_for_checkpoint()
        self._wait_for_checkpoint()
        scan = scan_records(self._files.record_directory)
        logger.debug("%s", scan)
        if scan.live_residue_count > MAX_LISTED_COUNT:
            raise RewriteRequiredError("much newer data has been written over parts of deleted data")
        return scan

    def _overwrite_live_residue(self, scan: RecordScan) -> None:
        """A changed value leaves residue in its own record, and so does a new value in a reused one."""
        if not scan.live_residue_count:
            return
        owners = find_residue_owners(self._files.record_directory, scan)
        if not owners:
            raise RewriteRequiredError("newer data has been written over a part of the deleted data")
        self._guard.acquire()
        if not record_overwriting.overwrite_live_residue(self._database, owners):
            raise RewriteRequiredError("a query is still running")

    def _wait_for_checkpoint(self) -> None:
        position = self._files.get_checkpoint_position()
        # Neo4j makes a checkpoint only after a write.
        self._database.execute_write(partial(metadata.reserve_seqs, count=0))
        deadline = time.monotonic() + CHECKPOINT_TIMEOUT_SECONDS
        while self._files.get_checkpoint_position() == position:
            if time.monotonic() > deadline:
                raise RewriteRequiredError("Neo4j has made no checkpoint")
            time.sleep(CHECKPOINT_POLL_INTERVAL_SECONDS)

    def _overwrite_free_records(self, scan: RecordScan, extra_count: int) -> None:
        counts = [file.free_count + extra_count for file in scan.files]
        if max(counts) > MAX_FREE_RECORD_COUNT:
            raise RewriteRequiredError("the database has much free space to reclaim")
        if not record_overwriting.overwrite_free_records(self._database, *counts):
            raise RewriteRequiredError("a query is still running")

    def _require_no_unused_tokens(self) -> None:
        """A user's label, type or property key may itself name a subject. Attribute names are exempt."""
        tokens, database = self._files.read_tokens(), self._database
        labels = tokens.labels - {*graph_model.NODE_PROPERTIES, *graph_model.TEMPORARY_LABELS}
        types = tokens.relationship_types - {*graph_model.RELATIONSHIP_TYPES, erasure.FILLER_TYPE}
        types -= {graph_model.DIFFERENT_TYPE}
        keys = tokens.property_keys - graph_model.PROPERTY_KEYS - attributes.list_names(database)
        if (
            labels - erasure.list_used_labels(database)
            or types - erasure.list_used_relationship_types(database)
            or not all(
                key.startswith(INTERNAL_KEY_PREFIX) or erasure.is_property_key_used(database, key)
                for key in keys
            )
        ):
            raise RewriteRequiredError("a label, a type or a property key of your own is no longer used")
