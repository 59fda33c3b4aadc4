"""An immutable array that is extended in amortised constant time per row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

GROWTH_FACTOR = 1.5


@dataclass
class _Buffer:
    rows: NDArray[Any]
    used_count: int


class AppendOnlyArray:
    """A prefix of a buffer that it shares with its extensions. Calls of `with_rows` must not overlap."""

    def __init__(self, values: NDArray[Any], buffer: _Buffer | None = None) -> None:
        self.values = values
        self._buffer = buffer or _Buffer(values, len(values))

    def with_rows(self, rows: NDArray[Any]) -> AppendOnlyArray:
        """Return an array that also holds `rows`. This one is unchanged."""
        if not len(rows):
            return self
        buffer, start, stop = self._buffer, len(self.values), len(self.values) + len(rows)
        if buffer.used_count != start or stop > len(buffer.rows):
            shape = int(stop * GROWTH_FACTOR), *self.values.shape[1:]
            buffer = _Buffer(np.empty(shape, self.values.dtype), start)
            buffer.rows[:start] = self.values
        buffer.rows[start:stop] = rows
        buffer.used_count = stop
        return AppendOnlyArray(buffer.rows[:stop], buffer)
