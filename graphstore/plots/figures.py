"""Shared figure helpers. They avoid pyplot, so they need no display and have no global state."""

from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Distinguishable under every common colour vision deficiency.
BLUE, ORANGE = "#0072b2", "#d55e00"


def create_panels(count: int, columns: int, size: float, title: str = "") -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` square panels of `size` inches, in rows of at most `columns`."""
    columns = min(columns, count)
    row_count = ceil(count / columns)
    figure = Figure(figsize=(size * columns, size * row_count + 0.5), dpi=120, layout="constrained")
    if title:
        figure.suptitle(title, parse_math=False)
    return figure, [figure.add_subplot(row_count, columns, index + 1) for index in range(count)]
