"""Reading files from a Maven repository, whose login never appears in a URL, a message or a log."""

import base64
import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote_to_bytes
from urllib.request import BaseHandler, Request, build_opener

from ...errors import StoreUnavailable

REPOSITORY_VARIABLE = "GRAPHSTORE_MAVEN_REPOSITORY"
SOCKET_TIMEOUT_SECONDS = 20
# Not urlsplit: it misparses a password that has `#`, `?` or `[`, and quotes it in its errors.
URL_PATTERN = re.compile(
    r"(?P<scheme>https?|file)://(?:(?P<login>[^/]*)@)?(?P<host>[^/]*)(?P<path>.*)", re.IGNORECASE
)


@dataclass(frozen=True)
class MavenRepository:
    """A repository's URL without its login, the URL's origin, and the Authorization header, if any."""

    base_url: str
    origin: str = ""
    authorization: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, location: str) -> MavenRepository:
        """Parse an HTTP, HTTPS or file URL, or a directory's path.

        Raises:
            StoreUnavailable: `location` is invalid. The message omits it, since it may have a password.
        """
        match = URL_PATTERN.fullmatch(location.strip())
        if not match:
            if not Path(location).is_dir():
                raise _create_location_error("is neither an HTTP or HTTPS URL nor an existing directory")
            return cls(Path(location).resolve().as_uri())
        if "@" in match["path"] and (match["login"] or ":" in match["host"]):
            raise _create_location_error(
                "is ambiguous: write / in its password as %2F, and @ in its path as %40"
            )

        origin = f"{match['scheme'].lower()}://{match['host']}"
        authorization = None
        if match["login"]:
            user, _, password = match["login"].partition(":")
            credentials = unquote_to_bytes(os.fsencode(f"{user}:{password}"))
            authorization = f"Basic {base64.b64encode(credentials).decode()}"
        return cls(origin + match["path"].rstrip("/"), origin, authorization)

    def read_file(self, repository_path: str, max_bytes: int) -> bytes:
        """Return at most `max_bytes` of a file. Raises what `urllib.request.urlopen` raises."""
        opener = build_opener(_AuthorizationHandler(self))
        with opener.open(f"{self.base_url}/{repository_path}", timeout=SOCKET_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(max_bytes)
        return content


class _AuthorizationHandler(BaseHandler):
    """Sends the login to the repository's origin only, so that a redirect cannot disclose it."""

    def __init__(self, repository: MavenRepository) -> None:
        self._repository = repository

    def http_request(self, request: Request) -> Request:
        if self._repository.authorization and request.full_url.startswith(f"{self._repository.origin}/"):
            request.add_unredirected_header("Authorization", self._repository.authorization)
        return request

    https_request = http_request


def get_retry_after_seconds(error: HTTPError) -> float:
    """Return the delay that the response's Retry-After header requests, or 0 if it has no valid one."""
    value = error.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    try:
        retry_time = parsedate_to_datetime(value)
    except ValueError:
        return 0
    retry_time = retry_time.replace(tzinfo=retry_time.tzinfo or UTC)
    return max((retry_time - datetime.now(UTC)).total_seconds(), 0)


def _create_location_error(reason: str) -> StoreUnavailable:
    return StoreUnavailable(
        f"Cannot download Neo4j: {REPOSITORY_VARIABLE} {reason}.", code="invalid_maven_repository"
    )
