"""Searching a store's files for leaked data."""

from contextlib import suppress


def find_files_containing(directory, *patterns):
    """Return the names of the files under `directory` that contain any of the str or bytes `patterns`."""
    patterns = [pattern.encode() if isinstance(pattern, str) else pattern for pattern in patterns]
    names = []
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):  # Neo4j deletes old logs concurrently
            content = path.read_bytes()
            if any(pattern in content for pattern in patterns):
                names.append(path.name)
    return names
