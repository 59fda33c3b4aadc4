"""A store's log of decisions and changes, as JSON lines, from which erasure removes ids."""

import json
import logging
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from .._utils.files import open_atomic, open_private, remove_temporary_files
from .._utils.forks import ProcessLocal
from ..model.label import normalize_text
from .audit_scrubbing import IdScrubber, OwnerLookup

LOCK_POLL_INTERVAL_SECONDS = 0.002

logger = logging.getLogger(__name__)

_actor: ContextVar[str | None] = ContextVar("audit_actor", default=None)


@contextmanager
def audit_actor(name: str | None) -> Iterator[None]:
    """Record `name` as the `token` of the audit entries that this thread writes inside the block."""
    reset_token = _actor.set(name)
    try:
        yield
    finally:
        _actor.reset(reset_token)


def format_current_time() -> str:
    """Return the current time as the log records it: ISO 8601, in UTC."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class AuditEntry:
    """One event. Ids belong in `subjects` and `templates` only, since erasure does not read `details`."""

    action: str
    subjects: Sequence[str] = ()
    templates: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


class AuditLog:
    """The file `journal.jsonl` in a store directory. It is safe to share between threads and processes."""

    def __init__(self, store_path: Path) -> None:
        self.path = store_path / "journal.jsonl"
        self._lock = ProcessLocal(lambda: FileLock(store_path / "journal.lock", mode=0o600))
        self._rewrite_lock = ProcessLocal(lambda: FileLock(store_path / "journal-rewrite.lock", mode=0o600))
        self._is_failing = False

    def append(
        self, action: str, subjects: Sequence[str] = (), templates: Sequence[str] = (), **details: Any
    ) -> None:
        """Append one entry, as `append_all` does."""
        self.append_all([AuditEntry(action, subjects, templates, details)])

    def append_all(self, entries: Iterable[AuditEntry]) -> None:
        """Append the entries. A failed write, as on a full disk, is reported to the logger and not raised."""
        timestamp = format_current_time()
        content = b"".join(
            _encode_line(
                {
                    "time": timestamp,
                    "action": entry.action,
                    "subjects": entry.subjects,
                    "templates": entry.templates,
                    "token": _actor.get(),
                    **entry.details,
                }
            )
            for entry in entries
        )
        try:
            self._append_lines(content)
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                logger.warning("Entries are missing from %s until it is writable: %s", self.path, error)
            self._is_failing = True

    def read(
        self,
        *,
        key: str | None = None,
        action: str | None = None,
        subject: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Yield the entries that pass every filter that is not None, oldest first.

        Args:
            key: The name of the key that acted, which an entry has as `token`.
            action: For example `identify` or `delete`.
            subject: An id among the entry's `subjects`.
            since: The earliest time, inclusive. A time without a zone is in UTC.
            until: The latest time, exclusive.
        """
        if not self.path.exists():
            return
        for fields in self._read_lines():
            if key not in (None, fields.get("token")) or action not in (None, fields.get("action")):
                continue
            if subject is not None and not _has_subject(fields, subject):
                continue
            if (since or until) and not _is_in_period(fields, since, until):
                continue
            yield fields

    def require_writable(self) -> None:
        """Raise OSError if an entry could not be appended now. The log's content is not changed."""
        with open(self.path, "ab", opener=open_private):
            pass
        with tempfile.TemporaryFile(dir=self.path.parent, buffering=0) as file:
            file.write(b"\n")

    def remove_erased_ids(self, owners: Mapping[str, str], find_owners: OwnerLookup) -> None:
        """Replace each id that is no longer stored by null or, if the subject was renamed, by its new id.

        `owners` maps stored templates' ids to their subjects, and `find_owners` is asked for any that it
        lacks. Appends wait only while the newest lines are copied. Incomplete lines are dropped.
        """
        with self._rewrite_lock.get(), ExitStack() as stack:
            with self._lock.get():
                if not self.path.exists():
                    return
                size = self.path.stat().st_size
            remove_temporary_files(self.path)
            scrubber = IdScrubber(owners, find_owners)
            with open_atomic(self.path) as file:
                file.writelines(map(_encode_line, scrubber.scrub_entries(partial(self._read_lines, 0, size))))
                stack.enter_context(self._lock.get())
                file.writelines(map(_encode_line, scrubber.scrub_entries(partial(self._read_lines, size))))

    def _append_lines(self, content: bytes) -> None:
        with (
            self._lock.get().acquire(poll_interval=LOCK_POLL_INTERVAL_SECONDS),
            open(self.path, "a+b", buffering=0, opener=open_private) as file,
        ):
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # a crash left an incomplete line
                content = b"\n" + content
            if file.write(content) != len(content):
                file.truncate(size)
                raise OSError("the write was incomplete")

    def _read_lines(self, start: int = 0, stop: float = math.inf) -> Iterator[dict[str, Any]]:
        """Yield the valid entries that begin at a byte offset from `start` to `stop`, exclusive."""
        with self.path.open("rb") as file:
            offset = file.seek(start)
            for line in file:
                if offset >= stop:
                    return
                offset += len(line)
                with suppress(ValueError, KeyError, TypeError):
                    fields = json.loads(line)
                    if isinstance(fields["subjects"], list) and isinstance(fields["templates"], list):
                        yield fields


def _has_subject(fields: Mapping[str, Any], subject: str) -> bool:
    logged_subjects = [logged for logged in fields["subjects"] if isinstance(logged, str)]
    return normalize_text(subject) in map(normalize_text, logged_subjects)


def _is_in_period(fields: Mapping[str, Any], since: datetime | None, until: datetime | None) -> bool:
    try:
        time = _assume_utc(datetime.fromisoformat(fields["time"]))
    except KeyError, TypeError, ValueError:
        return False
    return (since is None or _assume_utc(since) <= time) and (until is None or time < _assume_utc(until))


def _assume_utc(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _encode_line(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"
