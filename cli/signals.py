"""Termination signals unwind a command as Ctrl-C does, so that it removes its temporary files."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

REDELIVERY_DELAY_SECONDS = 0.01


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM or SIGHUP, and exit with 128 plus the signal's number."""
    received_signal: int | None = None

    def interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal received_signal
        # A closing terminal and `timeout` both signal twice. The second must not interrupt the cleanup.
        if received_signal is None:
            received_signal = signal_number
            raise KeyboardInterrupt

    def redeliver_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
        """Python discards an exception inside `__del__`, so the command would ignore that signal."""
        nonlocal received_signal
        if not issubclass(unraisable.exc_type, KeyboardInterrupt):
            sys.__unraisablehook__(unraisable)
            return
        signal_number, received_signal = received_signal or signal.SIGINT, None
        # Sent later, since an exception inside this hook is discarded too.
        arguments = threading.main_thread().ident, signal_number
        threading.Timer(REDELIVERY_DELAY_SECONDS, signal.pthread_kill, arguments).start()

    sys.unraisablehook = redeliver_interrupt
    for signal_number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(signal_number, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        # This replaces Typer's exit status, and any error from writing to a closed terminal.
        if received_signal is not None:
            sys.exit(128 + received_signal)
