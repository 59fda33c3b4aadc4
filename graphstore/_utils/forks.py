"""State that a forked child must not share with its parent."""

import os
from collections.abc import Callable, Iterator

from ..errors import InputError

_fork_depth = 0


def get_process_key() -> tuple[int, int]:
    """Return a value that differs between a process and each of its descendants."""
    # A process id can be reused, and a server written in C may fork without running Python's hooks.
    return os.getpid(), _fork_depth


class ProcessLocal[Value]:
    """One value per process, which `create_value` creates on first use. It is thread-safe."""

    def __init__(self, create_value: Callable[[], Value]) -> None:
        self._create_value = create_value
        # Inherited values stay referenced, so that their finalisers do not run in the child.
        self._values: dict[tuple[int, int], Value] = {}

    def get(self) -> Value:
        """Return this process's value."""
        key = get_process_key()
        if key not in self._values:
            self._values.setdefault(key, self._create_value())
        return self._values[key]


def confine_to_process[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`. A forked child has no worker threads to produce them, so it gets InputError."""
    process_key = get_process_key()
    for item in items:
        yield item
        if get_process_key() != process_key:
            raise InputError("This iterator was started before a fork. Call the method again in the child.")


def hold_during_fork(acquire: Callable[[], object], release: Callable[[], object]) -> None:
    """Make each fork wait for a library's global lock, so that no child inherits it locked."""
    os.register_at_fork(before=acquire, after_in_parent=release, after_in_child=release)


def _increment_fork_depth() -> None:
    global _fork_depth
    _fork_depth += 1


os.register_at_fork(after_in_child=_increment_fork_depth)
