"""File lookup that ignores letter case and Unicode normalisation form, as on Windows and macOS."""

import os
import unicodedata
from pathlib import Path


class PathResolver:
    """Resolves paths to existing files, and lists each directory at most once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def resolve(self, path: Path) -> Path | None:
        """Return `path` if it exists, else its only equivalent on disk, else None."""
        if os.path.lexists(path):
            return path
        resolved_path = next((parent for parent in path.parents if os.path.lexists(parent)), None)
        if resolved_path is None:
            return None
        for name in path.relative_to(resolved_path).parts:
            entry = self._find_entry(resolved_path, name)
            if entry is None:
                return None
            resolved_path = entry
        return resolved_path

    def _find_entry(self, directory: Path, name: str) -> Path | None:
        """Return the entry called `name`, else the only one in another form, else in another case."""
        if os.path.lexists(directory / name):
            return directory / name
        matches = self._list_directory(directory).get(_fold_name(name), [])
        if len(matches) > 1:
            matches = [entry for entry in matches if _decompose(entry.name) == _decompose(name)]
        return matches[0] if len(matches) == 1 else None

    def _list_directory(self, directory: Path) -> dict[str, list[Path]]:
        if directory not in self._listings:
            entries: dict[str, list[Path]] = {}
            for entry in directory.glob("*"):
                entries.setdefault(_fold_name(entry.name), []).append(entry)
            self._listings[directory] = entries
        return self._listings[directory]


def _decompose(name: str) -> str:
    return unicodedata.normalize("NFD", name)


def _fold_name(name: str) -> str:
    """Return the key of Unicode's canonical caseless match."""
    return _decompose(_decompose(name).casefold())
