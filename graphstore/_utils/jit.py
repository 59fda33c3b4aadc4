"""The decorator that compiles hot loops with Numba, and its on-disk cache.

Numba compiles callees and global constants into a kernel, but invalidates its cache only when the kernel's
own file changes. Here the cache directory is named by a hash of every source file that the kernel imports.
"""

import logging
import os
import stat
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self, cast

import numba
import numpy as np
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

from .source_digest import compute_source_digest

logger = logging.getLogger(__name__)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call. A kernel releases the GIL, so threads use every core."""
    dispatcher = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    if find_cache_root() is not None:
        dispatcher._cache = _KernelCache(function)  # what `cache=True` does, with our locator
    return cast(Function, dispatcher)


@cache
def find_cache_root() -> Path | None:
    """Return the first usable of `NUMBA_CACHE_DIR`, the user's cache directory and the installation.

    Without one, return None: kernels are then compiled in memory by each process.
    """
    candidates = [Path(user_cache_dir("graphstore")), Path(__file__).parent / "__pycache__"]
    if numba.config.CACHE_DIR:
        candidates.insert(0, Path(numba.config.CACHE_DIR).absolute())
    for candidate in candidates:
        if not candidate.is_absolute():  # `~` stays unexpanded for a user with no home directory
            continue
        root = candidate / "kernels"
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            root = root.resolve()
            if os.access(root, os.W_OK) and _is_private(root):
                return root
        except OSError:
            continue
    logger.warning(
        "No private, writable cache directory: each process compiles its kernels again. "
        "Set NUMBA_CACHE_DIR to a directory that only this user can write."
    )
    return None


def _is_private(directory: Path) -> bool:
    """Return whether other users can neither write to `directory` nor replace it. It holds machine code."""
    status = directory.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return False
    for parent in directory.parents:
        status = parent.stat()
        is_world_writable = status.st_mode & stat.S_IWOTH and not status.st_mode & stat.S_ISVTX
        if is_world_writable or status.st_uid not in (0, os.geteuid()):
            return False
    return True


class _KernelLocator(caching._CacheLocator):  # type: ignore[misc]
    """Locates a kernel's cache by content, so installations with equal sources share compiled code."""

    def __init__(self, function: Any, source_path: str) -> None:
        self._py_file = source_path  # Numba's warnings read this attribute
        self._line_number: int = function.__code__.co_firstlineno
        self._module_name: str = function.__module__
        package = sys.modules[self._module_name.partition(".")[0]]
        versions = f"numba {numba.__version__} numpy {np.__version__}"
        self._digest = compute_source_digest(self._module_name, Path(package.__path__[0]).parent, versions)

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> Self:
        return cls(function, source_path)

    def get_cache_path(self) -> str:
        return f"{find_cache_root()}/{self._module_name}-{self._digest[:32]}"

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line_number)


class _KernelCacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_KernelLocator,)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _KernelCacheImpl

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except OSError as error:  # such as a full disk; the kernel is compiled and can run
            logger.debug("Cannot cache a kernel in %s: %s", self.cache_path, error)
