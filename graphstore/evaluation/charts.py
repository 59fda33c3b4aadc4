"""The charts of report.html, plotted from the values in report.json. Each figure has one panel."""

import io
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from scipy.special import ndtr, ndtri

from .._utils.rate_formatting import format_target_rate
from ..plots.figures import BLUE, ORANGE
from .schema import ClosedSet, Curve, ErrorRejection, MatchingResult, OpenSet, Verification

SYSTEM_TITLES = {"vector": "Shortlist vector only", "bgm": "BGM only", "system": "Complete system"}
GREEN = "#009e73"
ZERO_BAND_COLOUR = "#dfe6ec"
CMC_LINE_STYLES = {"vector": (ORANGE, "-"), "bgm": (GREEN, "-"), "system": (BLUE, "--")}
CASE_COLOURS = {"side impostor": BLUE, "unseen impostor": GREEN, "twin impostor": ORANGE}
PERCENT_FORMATTER = FuncFormatter(lambda value, _: format_target_rate(value))

DET_TICKS = (0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
DET_MAX_RATE = 0.7
# The minimum distance between labels, as a fraction of the axis. Labels are wider than they are high.
DET_X_TICK_SPACING, DET_Y_TICK_SPACING = 0.15, 0.08
ZERO_BAND_HALF_WIDTH = 0.04  # as a fraction of the axis

# In inches. On a 390 px screen an inch is about 100 px, so 10 pt text is 14 px high.
FIGURE_WIDTH = 3.7
AXES_LEFT, AXES_WIDTH, AXES_HEIGHT = 0.8, 2.7, 2.5
TOP_MARGIN, X_LABEL_HEIGHT, LEGEND_ROW_HEIGHT = 0.1, 0.55, 0.21
LEGEND_COLUMN_COUNT = 2


def render_svg(figure: Figure) -> bytes:
    """Return `figure` as SVG, without a date or creator."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def plot_verification_det(verification: Verification) -> Figure:
    """Plot the FNMR against the FMR."""
    figure, axes = _create_chart("False-match rate", "False non-match rate")
    _plot_det(axes, verification.curve, verification.impostor_pairs, verification.genuine_pairs)
    return _apply_layout(figure, axes)


def plot_verification_roc(verification: Verification) -> Figure:
    """Plot the true-match rate against the FMR."""
    figure, axes = _create_chart("False-match rate", "True-match rate")
    _plot_roc(axes, verification.curve, color=BLUE, lw=2)
    return _apply_layout(figure, axes)


def plot_scores(verification: Verification) -> Figure:
    """Plot the histograms of the genuine and the impostor scores."""
    figure, axes = _create_chart("Score", "Pairs")
    histogram = verification.histogram
    axes.stairs(histogram.impostor, histogram.edges, fill=True, alpha=0.6, color=ORANGE, label="Impostor")
    axes.stairs(histogram.genuine, histogram.edges, fill=True, alpha=0.6, color=BLUE, label="Genuine")
    axes.axvline(verification.default.threshold, color="black", ls="--", lw=1, label="Default threshold")
    axes.set(yscale="log", ylim=(0.5, None))
    return _apply_layout(figure, axes)


def plot_cmc(closed_set: ClosedSet) -> Figure:
    """Plot each system's identification rate against the rank."""
    figure, axes = _create_chart("Rank", "Identification rate")
    for system, points in closed_set.ranks:
        colour, line_style = CMC_LINE_STYLES[system]
        ranks = [point.rank for point in points]
        rates = [point.found.value for point in points]
        axes.plot(ranks, rates, marker=".", ls=line_style, color=colour, label=SYSTEM_TITLES[system])
        axes.set_xticks(ranks)
    _format_rate_axis(axes)
    return _apply_layout(figure, axes)


def plot_open_set_det(open_set: OpenSet) -> Figure:
    """Plot the FNIR against the FPIR."""
    figure, axes = _create_chart("FPIR", "FNIR")
    _plot_det(axes, open_set.curve, open_set.stranger_probes, open_set.mated_probes)
    return _apply_layout(figure, axes)


def plot_error_rejection(curve: ErrorRejection) -> Figure:
    """Plot the FNMR against the fraction of images that are dropped."""
    figure, axes = _create_chart("Images dropped", "False non-match rate")
    axes.plot(curve.rejected_fractions, curve.fnmr, color=BLUE, lw=2, label="Lowest quality first")
    axes.plot(curve.rejected_fractions, curve.ideal_fnmr, color=GREEN, ls="--", label="Ideal: misses first")
    axes.axhline(curve.fnmr[0], color="grey", ls=":", lw=1, label="At random")
    axes.xaxis.set_major_formatter(PERCENT_FORMATTER)
    axes.yaxis.set_major_formatter(PERCENT_FORMATTER)
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    return _apply_layout(figure, axes)


def plot_matchings(matchings: Sequence[MatchingResult], system: str) -> Figure | None:
    """Plot `system` as in the EigenPalm paper's figures 3 and 4, for one hand. None if it has no curve."""
    matchings = [matching for matching in matchings if matching.bgm and matching.bgm.curve]
    if not matchings:
        return None
    figure, axes = _create_chart("False-match rate", "True-match rate")
    for matching in matchings:
        if matching.hand == matchings[0].hand:
            _plot_roc(
                axes,
                getattr(matching, system).curve,
                color=CASE_COLOURS[matching.case],
                ls="-" if matching.query_session == matching.gallery_session else "--",
                label=f"{matching.name} {matching.case}",
            )
    return _apply_layout(figure, axes)


def _create_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure()
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.tick_params(labelsize="small")
    axes.grid(alpha=0.3)
    return figure, axes


def _apply_layout(figure: Figure, axes: Axes) -> Figure:
    """Give `axes` the same size in every chart, and add the legend below it, clear of the curves."""
    _, labels = axes.get_legend_handles_labels()
    bottom = X_LABEL_HEIGHT + LEGEND_ROW_HEIGHT * ceil(len(labels) / LEGEND_COLUMN_COUNT)
    height = bottom + AXES_HEIGHT + TOP_MARGIN
    figure.set_size_inches(FIGURE_WIDTH, height)
    axes.set_position(
        (AXES_LEFT / FIGURE_WIDTH, bottom / height, AXES_WIDTH / FIGURE_WIDTH, AXES_HEIGHT / height)
    )
    if labels:
        figure.legend(
            loc="lower center",
            ncols=LEGEND_COLUMN_COUNT,
            frameon=False,
            fontsize="small",
            borderaxespad=0,
            columnspacing=1,
        )
    return figure


def _plot_det(axes: Axes, curve: Curve, impostor_count: int, genuine_count: int) -> None:
    """Plot on normal deviate axes. They have no zero, so it is plotted in a shaded band at each edge."""
    axes.set_xscale("function", functions=(ndtri, ndtr))
    axes.set_yscale("function", functions=(ndtri, ndtr))
    min_x, zero_x, band_end_x = _configure_det_axis(axes.xaxis, impostor_count, DET_X_TICK_SPACING)
    min_y, zero_y, band_end_y = _configure_det_axis(axes.yaxis, genuine_count, DET_Y_TICK_SPACING)
    fmr = np.clip(curve.false_matches, zero_x, 0.999)
    fnmr = np.clip(curve.misses, zero_y, 0.999)
    axes.plot(fmr, fnmr, color=BLUE, lw=2.5, drawstyle="steps-post")
    equal_rates = [max(band_end_x, band_end_y), DET_MAX_RATE]
    axes.plot(equal_rates, equal_rates, color="grey", ls=":", lw=1, label="Equal error rates")
    axes.axvspan(min_x, band_end_x, color=ZERO_BAND_COLOUR, zorder=0, label="Zero errors observed")
    axes.axhspan(min_y, band_end_y, color=ZERO_BAND_COLOUR, zorder=0)
    if (0, 0) in zip(curve.false_matches, curve.misses, strict=True):
        axes.plot(zero_x, zero_y, "o", color=BLUE, markersize=9, label="No error of either kind")
    axes.set(xlim=(min_x, DET_MAX_RATE), ylim=(min_y, DET_MAX_RATE))


def _configure_det_axis(axis: Axis, trial_count: int, tick_spacing: float) -> tuple[float, float, float]:
    """Set the ticks. Return the rates at the start, centre and end of the band that represents zero."""
    band_end = ndtri(0.7 / max(trial_count, 4))  # below the rate of one error
    length = (ndtri(DET_MAX_RATE) - band_end) / (1 - 2 * ZERO_BAND_HALF_WIDTH)
    zero = band_end - ZERO_BAND_HALF_WIDTH * length
    band_start = zero - ZERO_BAND_HALF_WIDTH * length

    ticks: list[float] = []
    min_distance = tick_spacing * length
    for rate in DET_TICKS:
        is_clear_of_previous = not ticks or ndtri(ticks[-1]) - ndtri(rate) >= min_distance
        if is_clear_of_previous and ndtri(rate) - zero >= min_distance:
            ticks.append(rate)
    axis.set_ticks([*ticks, ndtr(zero)], [*map(format_target_rate, ticks), "0"])
    axis.set_minor_locator(NullLocator())
    return ndtr(band_start), ndtr(zero), ndtr(band_end)


def _plot_roc(axes: Axes, curve: Curve, **line_style: Any) -> None:
    fmr = np.array(curve.false_matches)
    true_match_rate = 1 - np.array(curve.misses)
    is_positive = fmr > 0  # the x axis is logarithmic
    x = np.append(1, fmr[is_positive])
    y = np.append(true_match_rate[0], true_match_rate[is_positive])
    axes.plot(x, y, **line_style)
    axes.set(xscale="log")
    axes.xaxis.set_major_formatter(PERCENT_FORMATTER)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.locator_params(axis="x", numticks=5)
    _format_rate_axis(axes)


def _format_rate_axis(axes: Axes) -> None:
    """Label the y axis in percent and end it at 100%, even if the plotted rates are constant."""
    min_rate = min(axes.dataLim.y0, 0.99)
    margin = 0.03 * (1 - min_rate)
    axes.set_ylim(min_rate - margin, 1 + margin)
    axes.yaxis.set_major_formatter(PERCENT_FORMATTER)
