"""The background thread that finishes pending erasures, whichever process deleted the data."""

import logging
import threading
import time

from graphstore import GraphstoreError, Store

POLL_INTERVAL_SECONDS = 1
RETRY_INTERVAL_SECONDS = 30

logger = logging.getLogger(__name__)


class ErasureWorker(threading.Thread):
    """Polls `store`, and starts an erasure at most `delay_seconds` after a delete."""

    def __init__(self, store: Store, delay_seconds: float) -> None:
        super().__init__(daemon=True)
        self._store = store
        self._delay_seconds = delay_seconds
        self._stop_event = threading.Event()
        self._last_clean_time = time.monotonic()  # the latest time at which no erasure was pending
        self.is_erasure_pending = False  # as of the last poll
        self.failure_count = 0  # consecutive

    def run(self) -> None:
        """Poll until `stop` is called."""
        interval = 0
        while not self._stop_event.wait(interval):
            succeeded = self._try_erasure(self._delay_seconds)
            interval = POLL_INTERVAL_SECONDS if succeeded else RETRY_INTERVAL_SECONDS
        self._try_erasure(delay_seconds=0)

    def stop(self) -> None:
        """Finish any pending erasure, and wait for the thread to exit."""
        self._stop_event.set()
        self.join()

    def _try_erasure(self, delay_seconds: float) -> bool:
        try:
            self._erase_if_due(delay_seconds)
            # Another store directory on the same server may have erased, and a concurrent search may have
            # logged an id just after this one did.
            self._store.erasure.follow()
        except Exception as error:  # the thread must survive any failure in order to retry
            is_expected = isinstance(error, GraphstoreError | OSError)
            logger.warning("Any pending erasure is postponed: %s", error if is_expected else repr(error))
            self.failure_count += 1
            return False
        self.failure_count = 0
        return True

    def _erase_if_due(self, delay_seconds: float) -> None:
        now = time.monotonic()
        self.is_erasure_pending = self._store.erasure.is_pending()
        if not self.is_erasure_pending:
            self._last_clean_time = now
        elif now + POLL_INTERVAL_SECONDS >= self._last_clean_time + delay_seconds:
            logger.info("Erasing deleted data from the disk ...")
            self._store.erasure.finish()
            self._last_clean_time = time.monotonic()
            self._store.warm_up()
            logger.info("The erasure is finished.")
