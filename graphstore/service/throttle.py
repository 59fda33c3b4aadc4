"""The limit on one subject's failed verifications."""

import asyncio
import hmac
import json
import math
import secrets
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Mapping

from graphstore import normalize_text

from .refusals import create_retry_refusal
from .response_schemas import BaseDecisionResponse

MAX_TRACKED_SUBJECT_COUNT = 100_000


class VerificationThrottle:
    """Allows `max_failure_count` failed verifications of one id in any `window_seconds`.

    It never consults the store, so an unknown id behaves as an enrolled one. For the same reason a match
    does not reset the count. Beyond `max_subject_count` ids, the one with the oldest last failure is dropped.
    It must be used from one event loop.
    """

    def __init__(
        self,
        max_failure_count: int,
        window_seconds: float,
        max_subject_count: int = MAX_TRACKED_SUBJECT_COUNT,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._max_failure_count = max_failure_count
        self._window_seconds = window_seconds
        self._max_subject_count = max_subject_count
        self._clock = clock
        self._digest_key = secrets.token_bytes(32)  # ids are not retained, since erasure cannot reach them
        self._failure_times: OrderedDict[bytes, list[float]] = OrderedDict()  # in order of last failure
        self._running_counts: Counter[bytes] = Counter()
        self._attempt_finished = asyncio.Event()

    async def run_attempt[Response: BaseDecisionResponse](
        self, subject: str, where: Mapping[str, str] | None, verify: Callable[[], Awaitable[Response]]
    ) -> Response:
        """Return the result of `verify`, or raise a 429 without calling it.

        Each `where` has its own counts, so a confined key can neither observe nor lock out other subjects.
        """
        identity = json.dumps([normalize_text(subject), where], sort_keys=True)
        digest = hmac.digest(self._digest_key, identity.encode(), "sha256")
        # Any running attempt may fail, so no more run at once than may still fail.
        while self._running_counts[digest] >= self._require_remaining_failures(digest):
            await self._attempt_finished.wait()
        self._running_counts[digest] += 1
        try:
            response = await verify()
            if response.decision not in ("match", "rejected"):
                self._record_failure(digest)
            return response
        finally:
            self._running_counts -= Counter([digest])
            self._attempt_finished.set()
            self._attempt_finished.clear()

    def _require_remaining_failures(self, digest: bytes) -> int:
        """Return how many more attempts may fail, or raise a 429 if none may."""
        failure_times = self._list_recent_failures(digest)
        if len(failure_times) < self._max_failure_count:
            return self._max_failure_count - len(failure_times)
        delay_seconds = max(1, math.ceil(failure_times[0] + self._window_seconds - self._clock()))
        raise create_retry_refusal(
            "verification_throttled",
            f"This subject has {len(failure_times)} failed verifications in the last "
            f"{self._window_seconds:g} s. Retry in {delay_seconds} s.",
            delay_seconds,
        )

    def _list_recent_failures(self, digest: bytes) -> list[float]:
        start_time = self._clock() - self._window_seconds
        return [
            failure_time for failure_time in self._failure_times.get(digest, ()) if failure_time > start_time
        ]

    def _record_failure(self, digest: bytes) -> None:
        self._failure_times[digest] = [*self._list_recent_failures(digest), self._clock()]
        self._failure_times.move_to_end(digest)
        if len(self._failure_times) > self._max_subject_count:
            self._failure_times.popitem(last=False)
