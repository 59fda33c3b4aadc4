"""Erasure: the removal of deleted data from Neo4j's files, the caches and the audit log."""

import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

from .._utils.files import write_text_atomic
from .._utils.forks import ProcessLocal
from .._utils.progress import Progress, ignore_progress
from ..errors import StoreUnavailable
from ..index.cache import IndexCache
from ..index.synchronizer import IndexSynchronizer
from ..model.template import was_enrolled_under_other_subject
from ..profiles import Profile
from ..storage.audit_log import AuditLog
from ..storage.connection import Database
from ..storage.record_overwriting import ReuseGuard, recover_database
from ..storage.repository import conflicts, labels, listing, metadata
from . import fitting
from .compaction import Compactor
from .deletion import forget_requests, move_requests_to_file
from .in_place_erasure import InPlaceEraser, RewriteRequiredError

logger = logging.getLogger(__name__)


class Erasure:
    """Removes deleted data from a store's disk. It is `Store.erasure`."""

    def __init__(
        self, database: Database, profile: Profile, synchronizer: IndexSynchronizer, audit_log: AuditLog
    ) -> None:
        self._database = database
        self._directory = database.directory
        self._profile = profile
        self._synchronizer = synchronizer
        self._audit_log = audit_log
        self._guard = ProcessLocal(lambda: ReuseGuard(database))
        # A forked child does not inherit these.
        self._should_finish = ProcessLocal(threading.Event)
        self._should_expire = ProcessLocal(threading.Event)
        self._followed_uuid_path = self._directory.path / "followed-uuid"
        self._followed_erasure: str | None = None
        with suppress(OSError):
            self._followed_erasure = self._followed_uuid_path.read_text()

    def is_pending(self) -> bool:
        """Return whether the database holds deleted data, or an expired capture, that is not erased."""
        is_pending = metadata.read_metadata(self._database).is_erasure_pending
        return is_pending or conflicts.has_expired_capture(self._database)

    def prepare(self) -> None:
        """Keep new data off the records that are deleted from now on, so that `finish` can work in place."""
        if self._database.generation.uri is None:
            self._guard.get().acquire()

    def finish_on_close(self) -> None:
        """Make `close` call `finish`."""
        self._should_finish.get().set()

    def expire_on_close(self) -> None:
        """Make `close` delete and erase any conflict that has expired by then."""
        self._should_expire.get().set()

    def delete_expired_conflicts(self) -> int:
        """Delete the expired conflicts, and return their number. `close` then erases their captures."""
        origins = conflicts.list_expired(self._database)
        if not origins:
            return 0
        if "enrolment" in origins.values():
            self.prepare()
            self.finish_on_close()
        expired_count = self._database.execute_write(conflicts.delete_expired, check_free_space=False)
        self._audit_log.append("expire_conflicts", expired=expired_count)
        return expired_count

    def close(self) -> None:
        """Run the erasure that was left until now, if any, and undo `prepare`."""
        try:
            if self._should_expire.get().is_set():
                with suppress(StoreUnavailable):  # the conflicts stay hidden until the next erasure
                    self.delete_expired_conflicts()
            if self._should_finish.get().is_set():
                self.finish()
        finally:
            self._should_finish.get().clear()
            self._should_expire.get().clear()
            self._guard.get().release()

    def finish(self, progress: Progress = ignore_progress) -> bool:
        """Erase in place if that can be proven complete, or else compact. Return whether any was pending."""
        with self._lock_for_erasure():
            if not self.is_pending():
                return False
            if self._database.generation.uri:
                self._compact(progress)
                return True
            try:
                self._erase_in_place()
            except RewriteRequiredError as error:
                logger.info("Rewriting the store, since %s ...", error)
                self._compact(progress)
        return True

    def compact(self, progress: Progress = ignore_progress) -> None:
        """Rewrite the store. Nothing changes until the new generation is activated, so a kill is safe."""
        with self._lock_for_erasure():
            self._compact(progress)

    def follow(self) -> None:
        """Remove erased data from this directory's caches and audit log, if any erasure has run since.

        Each erasure replaces the store's uuid or the cache's epoch. One that ran in another directory on the
        same server does not reach this one, and a search may log an id just after one that ran here.
        """
        cache = IndexCache.open(self._database.data_path)
        last_erasure = metadata.read_metadata(self._database).uuid + cache.epoch
        if last_erasure != self._followed_erasure:
            if cache.feature_path.exists():
                self._synchronizer.get_snapshot()  # this discards the caches of another uuid
            self._scrub_audit_log()
            write_text_atomic(self._followed_uuid_path, last_erasure)
            self._followed_erasure = last_erasure

    @contextmanager
    def _lock_for_erasure(self) -> Iterator[None]:
        with self._directory.lock_for_maintenance():
            try:
                self._directory.remove_inactive_generations()
                recover_database(self._database)
                self.delete_expired_conflicts()
                self._should_finish.get().clear()
                yield
            except OSError:
                self._directory.require_free_space()
                raise
            finally:
                self._guard.get().release()
                self._directory.remove_inactive_generations()

    def _erase_in_place(self) -> None:
        database = self._database
        self.prepare()
        move_requests_to_file(database)
        owners = listing.list_owners(database)  # from now on, only enrolments change them
        InPlaceEraser(database, self._guard.get()).erase(partial(self._remove_derived_data, owners))
        self._synchronizer.purge_cache({owner.seq: owner.subject for owner in owners})
        self._scrub_audit_log(owners)
        with self._directory.lock_for_writing():
            forget_requests(database)
            if not database.execute_write(metadata.complete_erasure_in_place):
                raise RewriteRequiredError("more data has been deleted meanwhile")
            self._audit_log.append("erase")

    def _compact(self, progress: Progress) -> None:
        self._guard.get().release()
        if uri := self._database.generation.uri:
            self._erase_directory(uri)
        else:
            compactor = Compactor(self._database, self._profile, self._synchronizer)
            compactor.rewrite(self._scrub_audit_log, progress)
        self._audit_log.append("erase")

    def _erase_directory(self, uri: str) -> None:
        with self._directory.lock_for_writing():
            generation = self._directory.create_generation(uri)
            owners = listing.list_owners(self._database)
            self._remove_derived_data(owners)
            self._scrub_audit_log(owners)
            self._directory.activate(generation)
            self._directory.remove_inactive_generations()
            self._database.execute_write(metadata.complete_erasure)
        logger.warning(
            "This directory no longer holds deleted data. Neo4j at %s keeps it in its store files, "
            "transaction logs, query.log and backups:\nto erase those, its administrator must import "
            "an export into a new database, and destroy the old one and the logs.",
            uri,
        )

    def _scrub_audit_log(self, owners: Sequence[listing.Ownership] | None = None) -> None:
        def find_owners(ids: Collection[str], subjects: Collection[str]) -> dict[str, str]:
            entries = listing.find_metadata(self._database, ids=ids, subjects=subjects)
            return {entry.template: entry.subject for entry in entries}

        if self._audit_log.path.exists():
            known = {owner.template: owner.subject for owner in owners or listing.list_owners(self._database)}
            self._audit_log.remove_erased_ids(known, find_owners)

    def _remove_derived_data(self, owners: Sequence[listing.Ownership]) -> None:
        """Remove from the database what a rewrite leaves out of its copy."""
        database = self._database
        if metadata.is_basis_stale(database):
            basis, seqs = fitting.compute_basis(database, self._profile, self._synchronizer)
            # On a user's server, the erasure discards the caches.
            with nullcontext() if database.generation.uri else self._synchronizer.prebuild_vectors(basis):
                fitting.store_basis(database, basis, seqs)
        updates = {
            owner.template: {"source": None}
            for owner in owners
            if owner.has_source
            and was_enrolled_under_other_subject(owner.template, owner.sha256, owner.subject)
        }
        database.execute_write(lambda transaction: labels.set_template_properties(transaction, updates))
