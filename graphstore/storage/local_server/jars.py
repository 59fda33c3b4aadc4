"""Neo4j's jars, downloaded once into a per-user cache and verified against neo4j.lock."""

import hashlib
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.error import HTTPError

import platformdirs
from filelock import FileLock

from ...errors import StoreUnavailable
from .maven_repository import REPOSITORY_VARIABLE, MavenRepository, get_retry_after_seconds

if TYPE_CHECKING:
    from tenacity import RetryCallState

LOCK_FILE = Path(__file__).with_name("neo4j.lock")
DOWNLOAD_THREAD_COUNT = 8
DOWNLOAD_ERRORS = (OSError, HTTPException, ValueError)  # pooch raises ValueError for a wrong checksum

MAX_ATTEMPT_COUNT = 3
MAX_HTTP_ATTEMPT_COUNT = 5  # a server that responds with a transient status is likely to recover
INITIAL_BACKOFF_SECONDS = 0.5
MAX_RETRY_AFTER_SECONDS = 60  # if the server requests a longer delay, the download fails immediately
RETRYABLE_CLIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Jar:
    """One locked jar: its path within a Maven repository, its size in bytes and its SHA-256."""

    repository_path: str
    size: int
    sha256: str

    @classmethod
    def parse(cls, line: str) -> Jar:
        """Parse a line of the lock file: `group:artifact:version[:classifier] size sha256`."""
        coordinates, size, sha256 = line.split()
        group, artifact, version, *classifier = coordinates.split(":")
        file_name = "-".join([artifact, version, *classifier]) + ".jar"
        return cls("/".join([*group.split("."), artifact, version, file_name]), int(size), sha256)

    @property
    def file_name(self) -> str:
        """The jar's name in the cache directory."""
        return self.repository_path.rpartition("/")[2]

    def is_cached(self, directory: Path) -> bool:
        """Return whether `directory` has a readable copy with the locked checksum."""
        try:
            with (directory / self.file_name).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except OSError:
            return False


def get_classpath(lock_file: Path = LOCK_FILE) -> list[Path]:
    """Return the path of each jar in `lock_file`, after downloading any that are missing or corrupt.

    A complete cache is only read. If the user's cache directory is not writable, the missing jars go to a
    private directory under the system's temporary directory.

    Raises:
        StoreUnavailable: A download failed, or no directory is both writable and private.
    """
    lock_content = lock_file.read_bytes()
    jars = [Jar.parse(line) for line in lock_content.decode().splitlines()]
    directory_name = f"neo4j-{hashlib.sha256(lock_content).hexdigest()[:12]}"
    cache_directory = platformdirs.user_cache_path("graphstore", appauthor=False) / directory_name
    paths = {jar: cache_directory / jar.file_name for jar in jars}

    if missing_jars := [jar for jar in jars if not jar.is_cached(cache_directory)]:
        download_directory = _create_download_directory(cache_directory)
        with FileLock(download_directory / "download.lock"):
            # Another process may have downloaded them while this one waited for the lock.
            if pending_jars := [jar for jar in missing_jars if not jar.is_cached(download_directory)]:
                _download_jars(pending_jars, download_directory)
        paths |= {jar: download_directory / jar.file_name for jar in missing_jars}
    return list(paths.values())


def _create_download_directory(cache_directory: Path) -> Path:
    """Return `cache_directory` if it can be created and written, else the fallback directory."""
    if cache_directory.is_absolute():  # `~` stays unexpanded for a user with no home directory
        with suppress(OSError):
            cache_directory.mkdir(parents=True, exist_ok=True)
            if os.access(cache_directory, os.W_OK):
                return cache_directory
    return _create_fallback_directory(cache_directory.name)


def _create_fallback_directory(name: str) -> Path:
    """Return a directory under the temporary directory in which no other user can replace a jar."""
    hint = "Set XDG_CACHE_HOME to a writable directory."
    try:
        directory = Path(tempfile.gettempdir(), f"graphstore-{os.geteuid()}-{name}")
        directory.mkdir(0o700, exist_ok=True)
        status = directory.lstat()
    except OSError as error:
        raise StoreUnavailable(
            f"Cannot create a cache directory for Neo4j's jars: {error}. {hint}", code="jar_cache_unavailable"
        ) from error
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise StoreUnavailable(
            f"Cannot cache Neo4j's jars in {directory}: it is not a directory private to this user. {hint}",
            code="jar_cache_unavailable",
            path=str(directory),
        )
    return directory


def _download_jars(jars: Sequence[Jar], directory: Path) -> None:
    import pooch
    from jgo.constants import MAVEN_CENTRAL_URL
    from rich.console import Console
    from rich.progress import track

    repository = MavenRepository.parse(os.environ.get(REPOSITORY_VARIABLE) or MAVEN_CENTRAL_URL)
    pooch.get_logger().setLevel(logging.WARNING)  # by default it prints a line per file
    logger.info("Downloading Neo4j (%.0f MB, once) into %s", sum(jar.size for jar in jars) / 1e6, directory)
    with ThreadPoolExecutor(DOWNLOAD_THREAD_COUNT) as executor:
        results = executor.map(lambda jar: _download_jar(jar, repository, directory), jars)
        console = Console(stderr=True)
        list(
            track(
                results, "Neo4j", len(jars), console=console, transient=True, disable=not sys.stderr.isatty()
            )
        )


def _download_jar(jar: Jar, repository: MavenRepository, directory: Path) -> None:
    """Download one jar into `directory`. A file with the wrong checksum is never kept."""
    import pooch
    import tenacity

    def download(repository_path: str, output_path: str, _pooch: object) -> None:
        # pooch's own downloader has no file URLs, system CA store or size limit.
        Path(output_path).write_bytes(repository.read_file(repository_path, jar.size + 1))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_retryable),
        stop=_should_stop,
        wait=_compute_delay,
        reraise=True,
    )
    try:
        retrying(
            pooch.retrieve, jar.repository_path, jar.sha256, jar.file_name, directory, downloader=download
        )
    except DOWNLOAD_ERRORS as error:
        raise StoreUnavailable(
            f"Cannot download Neo4j's {jar.file_name}: {_describe_error(error)}.\n"
            f"Check the network, or set {REPOSITORY_VARIABLE} to a Maven mirror or directory.",
            code="jar_download_failed",
            file_name=jar.file_name,
        ) from error
    # A cache that one user fills, as in a container image, may be read by another.
    (directory / jar.file_name).chmod(0o644)


def _is_retryable(error: BaseException) -> bool:
    if isinstance(error, HTTPError):
        is_transient = error.code >= 500 or error.code in RETRYABLE_CLIENT_STATUSES
        return is_transient and get_retry_after_seconds(error) <= MAX_RETRY_AFTER_SECONDS
    return isinstance(error, DOWNLOAD_ERRORS)


def _get_http_error(state: RetryCallState) -> HTTPError | None:
    error = state.outcome.exception() if state.outcome else None
    return error if isinstance(error, HTTPError) else None


def _should_stop(state: RetryCallState) -> bool:
    max_attempt_count = MAX_HTTP_ATTEMPT_COUNT if _get_http_error(state) else MAX_ATTEMPT_COUNT
    return state.attempt_number >= max_attempt_count


def _compute_delay(state: RetryCallState) -> float:
    """Return the seconds until the next attempt: exponential backoff, or Retry-After if that is longer."""
    backoff_seconds = INITIAL_BACKOFF_SECONDS * 2.0 ** (state.attempt_number - 1)
    error = _get_http_error(state)
    return max(backoff_seconds, get_retry_after_seconds(error) if error else 0)


def _describe_error(error: Exception) -> str:
    if not isinstance(error, HTTPError):
        return str(error).rstrip(".")
    if delay_seconds := get_retry_after_seconds(error):
        return f"HTTP status {error.code}; the repository asks for a retry after {delay_seconds:.0f} s"
    if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"HTTP status {error.code}; the repository's URL needs a valid login"
    return f"HTTP status {error.code}"
