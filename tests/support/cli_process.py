"""Running the command line in a subprocess."""

import subprocess
import sys

# A test run in the background or under nohup inherits ignored signals, so their defaults are restored.
CLI_PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
from graphstore.cli.__main__ import main
main()
"""
CLI_COMMAND = (sys.executable, "-c", CLI_PROGRAM)


def list_imported_modules(*arguments):
    """Run a command that must succeed, and return the names of the modules that it imported."""
    prelude = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", prelude + CLI_PROGRAM, *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
