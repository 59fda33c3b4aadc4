"""Copies a local store's live data to a new generation, while searches and enrolments go on."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial

from .._utils.progress import Progress
from ..errors import StoreUnavailable
from ..index.synchronizer import IndexSynchronizer
from ..profiles import Profile
from ..storage.connection import Database, Transaction
from ..storage.contents import read_contents, read_templates
from ..storage.lifecycle import prepare_database
from ..storage.repository import attributes, conflicts, erasure, listing, metadata, user_data_reader
from . import fitting
from .loading import ContentLoader

# Enrolments wait while this many of the newest templates are copied, or more if they outpace the copy.
MAX_FINAL_TEMPLATE_COUNT = 32
# The first use of a property key counts as a write in Cypher, so one restart is no reason to hold enrolments.
MAX_BACKGROUND_COPY_COUNT = 2

logger = logging.getLogger(__name__)


class _ConcurrentWriteError(Exception):
    """The source has had a write that was no enrolment, so the copy may lack it."""


class Compactor:
    """Rewrites one local store. The caller must hold `lock_for_maintenance`."""

    def __init__(self, database: Database, profile: Profile, synchronizer: IndexSynchronizer) -> None:
        self._source = database
        self._directory = database.directory
        self._profile = profile
        self._synchronizer = synchronizer

    def rewrite(self, before_activation: Callable[[], None], progress: Progress) -> None:
        """Copy, call `before_activation`, and activate the copy. A kill is safe."""
        for _ in range(MAX_BACKGROUND_COPY_COUNT):
            with suppress(_ConcurrentWriteError):
                return self._copy_and_activate(before_activation, progress, may_restart=True)
            logger.info("The database was changed in Cypher. Copying it again ...")
        logger.info("Enrolments wait until this copy is complete ...")
        with self._directory.lock_for_writing():
            return self._copy_and_activate(before_activation, progress, may_restart=False)

    def _copy_and_activate(
        self, before_activation: Callable[[], None], progress: Progress, may_restart: bool
    ) -> None:
        source, directory = self._source, self._directory
        directory.remove_inactive_generations()
        generation = directory.create_generation(None)
        if user_data_reader.has_added_logins(source):
            directory.copy_logins(source.generation, generation)
        with closing(Database(directory, generation)) as target:
            prepare_database(target, self._profile.name, create=True)
            with directory.lock_for_writing():
                other_write_count = self._count_other_writes()
                contents, last_seq = read_contents(source), metadata.read_last_seq(source)
            contents = fitting.refit_stale_basis(source, self._profile, self._synchronizer, contents)
            # Seqs are kept and never reused, since a search may hold some while the generation changes.
            synchronizer = IndexSynchronizer(target, self._profile)
            loader = ContentLoader(target, synchronizer, keep_seqs=True)
            loader.load(contents, progress)
            before_activation()
            last_seq = self._catch_up(loader, target, last_seq)
            with directory.lock_for_writing():
                if may_restart and self._count_other_writes() != other_write_count:
                    raise _ConcurrentWriteError
                self._copy_enrolments(loader, target, self._list_seqs_after(last_seq))
                target.execute_write(self._copy_conflicts)
                target.execute_write(partial(metadata.set_last_seq, last_seq=metadata.read_last_seq(source)))
                if listing.count_owned_templates(target) < listing.count_owned_templates(source):
                    raise StoreUnavailable(
                        "The store has damaged templates, which compaction would lose. Repair it first.",
                        code="damaged_templates",
                    )
                synchronizer.save_index()
                directory.get_server(source.generation).kill_after(partial(directory.activate, generation))
            directory.get_server(generation).adopt_store_port()

    def _catch_up(self, loader: ContentLoader, target: Database, last_seq: int) -> int:
        """Copy new templates for as long as that shrinks the backlog. Return the last seq that is copied."""
        seqs = self._list_seqs_after(last_seq)
        while len(seqs) > MAX_FINAL_TEMPLATE_COUNT:
            self._copy_enrolments(loader, target, seqs)
            last_seq, previous_count = seqs[-1], len(seqs)
            seqs = self._list_seqs_after(last_seq)
            if len(seqs) >= previous_count:
                break
        return last_seq

    def _copy_enrolments(self, loader: ContentLoader, target: Database, seqs: Sequence[int]) -> None:
        """Copy new templates, and their subjects' attributes, which the same enrolments may have changed."""
        loader.load_templates(read_templates(self._source, seqs))
        subjects = {entry.subject for entry in listing.find_metadata(self._source, seqs=seqs)}
        current = attributes.read_attributes(self._source, subjects)
        changes = {
            subject: dict.fromkeys(copied) | current[subject]
            for subject, copied in attributes.read_attributes(target, subjects).items()
            if copied != current[subject]
        }
        target.execute_write(partial(attributes.write_changes, changes_by_subject=changes))

    def _copy_conflicts(self, transaction: Transaction) -> None:
        """Apply the changes that enrolments have made to the conflicts since they were copied."""
        current, copied = (
            set(conflicts.list_conflicts(self._source)),
            set(conflicts.list_conflicts(transaction)),
        )
        conflicts.delete_conflicts(transaction, [record.id for record in copied - current])
        new_ids = [record.id for record in current - copied]
        conflicts.create_nodes(transaction, conflicts.read_nodes(self._source, new_ids))

    def _list_seqs_after(self, seq: int) -> list[int]:
        with self._directory.lock_for_writing():  # otherwise a read can see a part of a commit
            return list(listing.list_nonces(self._source, seq + 1))

    def _count_other_writes(self) -> int:
        """Return a number that every write transaction increases, except for an enrolment's."""
        return erasure.read_last_transaction_id(self._source) - metadata.read_reservation_count(self._source)
