"""The kernel cache, tested on a small package that contains a copy of the decorator."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from graphstore._utils import jit, source_digest

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "unrelated.py": "",
    "callee.py": "from .constants import FACTOR\nfrom .jit import kernel\n"
    "@kernel\ndef scale(x):\n    return FACTOR * x\n",
    "caller.py": "from . import callee\nfrom .jit import kernel\n"
    "@kernel\ndef compute(x):\n    return callee.scale(x)\n",
}
SCRIPT = "from sample.caller import compute; print(compute(10), len(compute.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "install/sample"
    directory.mkdir(parents=True)
    for name, source in SOURCES.items():
        (directory / name).write_text(source)
    for module in jit, source_digest:
        shutil.copy(module.__file__, directory)
    return directory


def run_kernel(package, home, **variables):
    """Return the kernel's result in a new process, and whether it was loaded from the cache."""
    environment = {"HOME": str(home), **variables}
    command = [sys.executable, "-B", "-c", SCRIPT]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    result, hit_count = map(int, output.split())
    return result, hit_count > 0


def replace_text(path, old, new):
    """Edit a file and keep its modification time."""
    status = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_cache_is_invalidated_by_imported_files_only(package, tmp_path):
    assert run_kernel(package, tmp_path) == (20, False)
    copy = Path(shutil.copytree(package, tmp_path / "copy/sample"))
    (copy / "unrelated.py").write_text("VALUE = 1\n")
    assert run_kernel(copy, tmp_path) == (20, True)
    replace_text(package / "callee.py", "FACTOR * x", "FACTOR + x")
    assert run_kernel(package, tmp_path) == (12, False)
    replace_text(package / "constants.py", "2", "3")
    assert run_kernel(package, tmp_path) == (13, False)


def test_kernel_runs_without_writable_directory(package, tmp_path, capfd):
    # A regular file in place of a directory blocks root too, which permission bits do not.
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert run_kernel(package, tmp_path / "home", TMPDIR=str(tmp_path)) == (20, False)
    assert capfd.readouterr().err.count("Set NUMBA_CACHE_DIR") == 1
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("shared_path", ["shared", "shared/kernels"])
def test_world_writable_cache_directory_is_skipped(package, tmp_path, shared_path):
    (tmp_path / "shared/kernels").mkdir(parents=True)
    (tmp_path / shared_path).chmod(0o777)
    run_kernel(package, tmp_path / "home", NUMBA_CACHE_DIR=str(tmp_path / "shared"))
    assert not list((tmp_path / "shared").rglob("*.nbi"))
    assert list((tmp_path / "home").rglob("*.nbi"))


@pytest.mark.parametrize(
    "statement",
    [
        "import sample.constants",
        "from sample.constants import FACTOR",
        "from . import constants as values",
        "from . import (  # noqa (F401)\n    unrelated,\n    constants,\n)",
        "if True:\n    from .callee import scale",
    ],
)
def test_digest_follows_import_statement(package, tmp_path, statement):
    (package / "caller.py").write_text(statement)
    copy = Path(shutil.copytree(package, tmp_path / "copy/sample"))
    replace_text(copy / "constants.py", "2", "3")
    digests = {source_digest.compute_source_digest("sample.caller", path.parent) for path in (package, copy)}
    assert len(digests) == 2
