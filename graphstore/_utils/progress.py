"""The progress callback of long operations."""

from collections.abc import Callable

# Called with (done, total).
Progress = Callable[[int, int], None]


def ignore_progress(done: int, total: int) -> None:
    """Discard a progress report. This is the default `progress` argument."""
