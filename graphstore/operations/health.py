"""The checks of whether a store can search, write and log now."""

from collections.abc import Callable

from ..errors import GraphstoreError
from ..index.synchronizer import IndexSynchronizer
from ..storage.audit_log import AuditLog
from ..storage.connection import Database
from ..storage.keys import Keys
from ..storage.repository.metadata import read_metadata


def find_failed_checks(
    database: Database, synchronizer: IndexSynchronizer, audit_log: AuditLog, keys: Keys
) -> dict[str, str]:
    """Return the cause of each failed check, by the check's name."""
    checks: dict[str, Callable[[], object]] = {
        "database": lambda: read_metadata(database),
        "index": synchronizer.get_snapshot,
        "disk": database.directory.require_free_space,
        "audit_log": audit_log.require_writable,
        "keys": keys.list,
    }
    causes: dict[str, str] = {}
    for name, run_check in checks.items():
        if name == "index" and "database" in causes:  # it would only wait for the database again
            continue
        try:
            run_check()
        except (GraphstoreError, OSError) as error:
            causes[name] = str(error)
    return causes
