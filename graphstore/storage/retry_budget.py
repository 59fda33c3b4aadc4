"""The limits on the retries of one operation."""

import random
import time

INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.02, 1.0


class RetryBudget:
    """Counts an operation's failures. Time counts from the first, since an attempt may itself be long."""

    def __init__(self) -> None:
        self._failure_count = 0
        self._first_backoff_time: float | None = None
        self._max_delay = INITIAL_BACKOFF_SECONDS

    def count_failure(self, max_attempt_count: int) -> bool:
        """Count a failure that is retried at once, and return whether another attempt is allowed."""
        self._failure_count += 1
        return self._failure_count < max_attempt_count

    def back_off(self, timeout: float) -> bool:
        """Sleep for a random, growing delay and return True, or return False after `timeout` seconds."""
        if self._first_backoff_time is None:
            self._first_backoff_time = time.monotonic()
        if time.monotonic() - self._first_backoff_time > timeout:
            return False
        time.sleep(random.uniform(0, self._max_delay))
        self._max_delay = min(2 * self._max_delay, MAX_BACKOFF_SECONDS)
        return True
