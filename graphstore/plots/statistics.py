"""Genuine and impostor distributions of each statistic of the recorded mcs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..analysis.statistics import STATISTICS
from .figures import BLUE, ORANGE, create_panels

BIN_COUNT = 40


def plot_mcs_stats(rows: Iterable[Mapping[str, Any]]) -> Figure:
    """Return histograms of the rows of `Store.mcs_stats()`, each normalised by its comparison count."""
    names = ("genuine", *STATISTICS)
    table = np.fromiter(([row[name] for name in names] for row in rows), (np.float64, len(names)))
    is_genuine = table[:, 0] == 1
    figure, axes = create_panels(len(STATISTICS), columns=6, size=2.5)
    for panel, name, values in zip(axes, STATISTICS, table.T[1:], strict=True):
        bin_edges = np.histogram_bin_edges(values, BIN_COUNT)
        if len(values) and values.any() and (values == values.round()).all():
            # Each bin holds the same number of integers.
            bin_width = np.ceil((np.ptp(values) + 1) / BIN_COUNT)
            bin_edges = np.arange(values.min() - 0.5, values.max() + bin_width, bin_width)
        for label, mask, colour in (("genuine", is_genuine, BLUE), ("impostor", ~is_genuine, ORANGE)):
            fractions = np.histogram(values[mask], bin_edges)[0] / max(mask.sum(), 1)
            panel.stairs(
                fractions, bin_edges, fill=True, alpha=0.6, color=colour, label=f"{label} ({mask.sum():,})"
            )
        panel.set_xlabel(name)
    figure.supylabel("fraction of comparisons", fontsize=10)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure
