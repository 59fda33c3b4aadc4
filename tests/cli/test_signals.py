"""A terminated command cleans up."""

import os
import signal
import subprocess
import sys

import pytest

from support.cli_process import CLI_COMMAND
from support.files import find_files_containing
from support.polling import wait_until

SIGNAL_IN_FINALISER_SCRIPT = """
import signal, sys, time
from graphstore.cli.signals import unwind_on_termination

class Finaliser:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))

signal.signal(signal.SIGINT, signal.default_int_handler)
with unwind_on_termination():
    Finaliser()
    time.sleep(20)
    print("continued")
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_removes_temporary_files(signal_number, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [*CLI_COMMAND, "demo"], env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        wait_until(lambda: find_files_containing(tmp_path, b"PNG"))
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal_number
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_inside_finaliser_is_not_lost(signal_number):
    command = [sys.executable, "-c", SIGNAL_IN_FINALISER_SCRIPT, str(int(signal_number))]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (128 + signal_number, "", "")


def test_ignored_sighup_stays_ignored(tmp_path):
    fifo_path = tmp_path / "query.cypher"
    os.mkfifo(fifo_path)
    command = ["nohup", CLI_COMMAND[0], "-m", "graphstore.cli", "query", "--file", fifo_path]
    # Opening the FIFO blocks until the command is reading it.
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process, fifo_path.open("w"):
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 3  # it continued, and found no store
