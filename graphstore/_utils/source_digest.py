"""A content hash of a module and of everything that it imports from its own top-level package."""

import hashlib
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

# This runs at import time, where parsing whole files with `ast` would be too slow.
IMPORT_PATTERN = re.compile(r"\n *(?:from ([\w.]+) )?import (\([^)]*\)|.*)")
COMMENT_PATTERN = re.compile(r"#.*")
NAME_PATTERN = re.compile(r"\w[\w.]*")


@cache
def compute_source_digest(module_name: str, import_root: Path, salt: str = "") -> str:
    """Return the SHA-256 of `salt`, the source of `module_name` and that of its transitive imports.

    `import_root` is the directory that contains the top-level package. It is not part of the hash.
    """
    digests: dict[str, str] = {}
    pending_names = [module_name]
    while pending_names:
        name = pending_names.pop()
        if name not in digests and (module := _scan_module(name, import_root)):
            digests[name], imported_names = module
            pending_names.extend(imported_names)
    return hashlib.sha256(repr((salt, sorted(digests.items()))).encode()).hexdigest()


@cache
def _scan_module(module_name: str, import_root: Path) -> tuple[str, list[str]] | None:
    """Return a module's SHA-256 and the names that it imports, or None if the name is not a module."""
    stem = import_root / module_name.replace(".", "/")
    if stem.is_dir():
        path, package_name = stem / "__init__.py", module_name
    else:
        path, package_name = stem.with_suffix(".py"), module_name.rpartition(".")[0]
    if not path.is_file():
        return None
    source = path.read_text(encoding="utf-8")
    imported_names = []
    for origin, targets in IMPORT_PATTERN.findall("\n" + COMMENT_PATTERN.sub("", source)):
        target_names = NAME_PATTERN.findall(targets)
        if origin:
            origin = resolve_name(origin, package_name)
            # A target may be a submodule.
            target_names = [origin, *(f"{origin}.{name}" for name in target_names)]
        imported_names += target_names
    top_level_name = module_name.partition(".")[0]
    internal_names = [name for name in imported_names if name.partition(".")[0] == top_level_name]
    return hashlib.sha256(source.encode()).hexdigest(), internal_names
