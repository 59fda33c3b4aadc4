"""The process entry point: garbage collection, standard streams, logging and signals."""

import atexit
import gc
import io
import logging
import sys
from contextlib import suppress

from .signals import unwind_on_termination


class StderrHandler(logging.Handler):
    """Prints the library's log messages, such as that Neo4j is starting."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print the message of `record` on stderr."""
        from . import output

        # A full disk or a closed terminal must not fail the operation that logs.
        with suppress(OSError):
            output.print_message(record.getMessage())


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # Imports allocate about a million long-lived objects. Scanning them for cycles, during import and
    # again at exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("graphstore")
    logger.setLevel(logging.INFO)
    logger.addHandler(StderrHandler())
    logging.getLogger("neo4j").addHandler(logging.NullHandler())
    with unwind_on_termination():
        from .main import app

        app()


if __name__ == "__main__":
    main()
