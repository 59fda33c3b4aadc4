"""Atomic writes of files that only their owner can read."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a private file that replaces `path` once it is complete and synced to disk.

    Where the system allows it, the file has no name until then, so a killed process leaves nothing behind.
    """
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    except AttributeError, OSError:  # only Linux has unnamed files, and not on every file system
        descriptor = open_private(str(temporary_path), os.O_CREAT | os.O_EXCL | os.O_WRONLY)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
            if os.fstat(descriptor).st_nlink == 0:
                os.link(f"/proc/self/fd/{descriptor}", temporary_path, follow_symlinks=True)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    directory_descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory_descriptor)
    finally:
        os.close(directory_descriptor)


def remove_temporary_files(path: Path) -> None:
    """Delete any temporary file that a killed `open_atomic(path)` left behind."""
    for temporary_path in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.part"):
        temporary_path.unlink(missing_ok=True)


def write_text_atomic(path: Path, text: str) -> None:
    """Replace `path` atomically with a private file that holds `text` in UTF-8."""
    with open_atomic(path) as file:
        file.write(text.encode())


def open_private(path: str, flags: int) -> int:
    """Open a file descriptor with mode 0600. Pass this as the `opener` of `open`."""
    return os.open(path, flags, 0o600)
