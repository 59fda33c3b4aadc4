"""Peak resident memory of a process and a store's local Neo4j."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from graphstore import ServerControl, StoreUnavailable

SAMPLE_INTERVAL_SECONDS = 0.5


class MemoryMonitor:
    """A context manager that samples process `pid` and the Neo4j of `store_directory`."""

    def __init__(self, pid: int, store_directory: Path) -> None:
        self.peak_process_bytes = 0
        self.peak_total_bytes = 0
        self._pid = pid
        self._store_directory = store_directory
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._sample_until_stopped)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_event.set()
        self._thread.join()

    def _sample_until_stopped(self) -> None:
        while not self._stop_event.wait(SAMPLE_INTERVAL_SECONDS):
            # The store may not exist yet, and either process may have exited.
            with suppress(psutil.NoSuchProcess, StoreUnavailable):
                self._sample_memory()

    def _sample_memory(self) -> None:
        process_bytes = psutil.Process(self._pid).memory_info().rss
        self.peak_process_bytes = max(self.peak_process_bytes, process_bytes)
        if server_pid := ServerControl(self._store_directory).get_status().pid:
            total_bytes = process_bytes + psutil.Process(server_pid).memory_info().rss
            self.peak_total_bytes = max(self.peak_total_bytes, total_bytes)
