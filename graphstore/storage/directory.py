"""A store's directory. `store.json` names the active generation of its data, so one rename replaces it."""

import json
import logging
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from .._utils.files import write_text_atomic
from .._utils.forks import ProcessLocal
from ..errors import InputError, StoreUnavailable
from ..settings import DEFAULT_SETTINGS
from .local_server.server import LocalServer

STORE_FORMAT = 1
GENERATION_GLOB = "data-" + "[0-9a-f]" * 8
LOCK_POLL_INTERVAL_SECONDS = 0.004
LOCK_NOTICE_DELAY_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GenerationRef:
    """Where one generation of a store's data is."""

    name: str  # of its subdirectory, which holds the caches and a local server's home
    uri: str | None  # None for a local server


class StoreDirectory:
    """The files of one store. Construction does not touch the disk."""

    def __init__(self, path: str | Path, min_free_bytes: int = DEFAULT_SETTINGS.min_free_bytes) -> None:
        self.path = Path(path).expanduser().resolve()
        self._min_free_bytes = min_free_bytes
        self._store_file = self.path / "store.json"
        self._write_lock = ProcessLocal(partial(FileLock, self.path / "write.lock", mode=0o600))
        self._maintenance_lock = ProcessLocal(partial(FileLock, self.path / "maintenance.lock", mode=0o600))

    def has_store(self) -> bool:
        """Return whether the creation of a store has completed here."""
        return self._read_store_file() is not None

    def read_generation(self) -> GenerationRef:
        """Return the active generation, or raise StoreUnavailable."""
        if generation := self._read_store_file():
            return generation
        raise StoreUnavailable(
            f"There is no store in {self.path}. Check the path, or create a store there.",
            code="store_not_found",
            parameters=["folder"],
            path=str(self.path),
        )

    def get_data_path(self, generation: GenerationRef) -> Path:
        """Return the subdirectory of `generation`."""
        return self.path / generation.name

    def get_server(self, generation: GenerationRef) -> LocalServer:
        """Return the local server of `generation`."""
        return LocalServer(self.get_data_path(generation) / "neo4j", self.path)

    def initialize(self) -> None:
        """Reserve a missing or empty directory, or one where the creation of a store was interrupted."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. `folder` must be a directory.", parameters=["folder"])
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        names = {path.name for path in self.path.iterdir() if not path.name.startswith(".")}
        if names - {"lost+found", "write.lock", "maintenance.lock"} and not self._store_file.exists():
            raise InputError(
                f"{self.path} holds other files and no store. `folder` must be a new or empty directory.",
                parameters=["folder"],
            )
        self.path.chmod(0o700)
        with self.lock_for_writing():
            if not self._store_file.exists():
                self._write_store_file(None, None)

    def create_generation(self, uri: str | None) -> GenerationRef:
        """Create an empty generation. It is inactive until it is passed to `activate`."""
        generation = GenerationRef(_create_generation_name(), uri)
        self.get_data_path(generation).mkdir(0o700)
        if uri is None:
            self.get_server(generation).home.mkdir(0o700)
            if not (self.path / "password").exists():
                write_text_atomic(self.path / "password", secrets.token_hex(24) + "\n")
        return generation

    def copy_logins(self, source: GenerationRef, target: GenerationRef) -> None:
        """Copy a local server's `system` database, which holds its logins, to one that has never run."""
        # The log is copied last, so that recovery covers any write during the copy.
        for name in "data/databases/system", "data/transactions/system":
            shutil.copytree(self.get_server(source).home / name, self.get_server(target).home / name)
            (self.get_server(target).home / name).parent.chmod(0o700)
        (self.get_server(target).home / "data").chmod(0o700)

    def activate(self, generation: GenerationRef) -> None:
        """Make `generation` the active one, atomically."""
        self._write_store_file(generation.name, generation.uri)

    def list_inactive_generations(self) -> list[GenerationRef]:
        """Return the generations that were replaced or abandoned, or are still being written."""
        active = self._read_store_file()
        names = {path.name for path in self.path.glob(GENERATION_GLOB)}
        return [GenerationRef(name, None) for name in names if active is None or name != active.name]

    def remove_inactive_generations(self) -> None:
        """Delete the inactive generations, unless another writer may be using one."""
        if not self.list_inactive_generations():
            return
        with suppress(Timeout), self._maintenance_lock.get().acquire(timeout=0):
            for generation in self.list_inactive_generations():
                self.get_server(generation).destroy()
                # Renamed first, so that a concurrent search cannot add a cache file during the removal.
                shutil.rmtree(self.get_data_path(generation).rename(self.path / _create_generation_name()))

    def lock_for_maintenance(self) -> AbstractContextManager[None]:
        """Hold the reentrant lock that excludes every writer except enrolments, as an erasure does."""
        return _hold_lock(self._maintenance_lock.get())

    def lock_for_enrolment(self) -> AbstractContextManager[None]:
        """Hold the reentrant lock of each write transaction. An erasure or a compaction may be running."""
        return _hold_lock(self._write_lock.get())

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Hold the reentrant locks that exclude every other writer, unless inside `lock_for_enrolment`."""
        is_nested = self._write_lock.get().is_locked
        with nullcontext() if is_nested else self.lock_for_maintenance(), self.lock_for_enrolment():
            yield

    def require_free_space(self) -> None:
        """Raise StoreUnavailable if the disk has no room for Neo4j to grow."""
        if self.path.exists() and shutil.disk_usage(self.path).free < self._min_free_bytes:
            raise StoreUnavailable(
                f"The disk that holds {self.path} is full or nearly full. "
                "No data is lost: free some space and retry.",
                code="disk_full",
                path=str(self.path),
            )

    def compute_disk_usage(self) -> int:
        """Return the total size of the store's files, in bytes."""
        byte_count = 0
        for path in self.path.rglob("*"):
            with suppress(OSError):  # Neo4j deletes old logs concurrently
                byte_count += path.stat().st_size
        return byte_count

    def _write_store_file(self, generation_name: str | None, uri: str | None) -> None:
        fields = {"generation": generation_name, "uri": uri, "format": STORE_FORMAT}
        write_text_atomic(self._store_file, json.dumps(fields) + "\n")

    def _read_store_file(self) -> GenerationRef | None:
        try:
            fields = json.loads(self._store_file.read_bytes())
            if fields["format"] > STORE_FORMAT:
                raise StoreUnavailable(
                    f"{self.path} was created by a newer graphstore. Upgrade palm-graphstore.",
                    code="newer_format",
                )
            return GenerationRef(fields["generation"], fields["uri"]) if fields["generation"] else None
        except FileNotFoundError, NotADirectoryError:
            return None
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise StoreUnavailable(f"Cannot read {self._store_file}: {error}") from error


@contextmanager
def _hold_lock(lock: BaseFileLock) -> Iterator[None]:
    try:
        lock.acquire(LOCK_NOTICE_DELAY_SECONDS, LOCK_POLL_INTERVAL_SECONDS)
    except Timeout:
        logger.info("Waiting for another writer of this store ...")
        lock.acquire(poll_interval=LOCK_POLL_INTERVAL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _create_generation_name() -> str:
    return f"data-{secrets.token_hex(4)}"
