"""Figures of vein graphs, of their extraction and of comparisons."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .._utils.arrays import Floats
from ..matching.mcs import Mcs
from ..matching.measures import compute_measures
from ..matching.pattern_detection import SensorPattern
from ..model.graph import ROI_SIZE, VeinGraph
from ..model.types import ImageKind, ProfileName
from ..profiles import get_profile
from ..sources.images import ImageLike, decode_image
from .figures import BLUE, ORANGE, create_panels


def plot_graph(graph: VeinGraph, title: str = "") -> Figure:
    """Return a figure of one graph's paths and vertices."""
    return plot_graphs({title: graph})


def plot_graphs(graphs: Mapping[str, VeinGraph], pattern_xy: Mapping[str, Floats] | None = None) -> Figure:
    """Return a figure with one panel per graph. The keys of `graphs` are the titles.

    `pattern_xy` has, by title, the (n, 2) points to highlight as a sensor pattern.
    """
    figure, axes = create_panels(len(graphs), columns=4, size=6 if len(graphs) == 1 else 3.8)
    for panel, (title, graph) in zip(axes, graphs.items(), strict=True):
        _configure_panel(panel, f"{title}\n{_format_size(graph)}".strip())
        _draw_graph(panel, graph, graph.xy, BLUE)
        if pattern_xy and len(xy := pattern_xy.get(title, np.empty((0, 2)))):
            panel.scatter(xy[:, 0], xy[:, 1], s=9, color=ORANGE, zorder=3, label="sensor pattern")
            panel.legend(loc="lower right", fontsize=8)
    return figure


def plot_sensor_patterns(patterns: Sequence[SensorPattern]) -> Figure:
    """Return a figure with one panel per pattern, in the pixels of the sensor's images."""
    figure, axes = create_panels(max(len(patterns), 1), columns=3, size=5)
    if not patterns:
        axes[0].set(title="No sensor pattern was found", xticks=[], yticks=[])
    for panel, pattern in zip(axes, patterns, strict=False):
        width, height = pattern.image_size or (ROI_SIZE, ROI_SIZE)
        x, y = pattern.compute_positions().T * min(width, height)
        panel.scatter(x + width / 2, y + height / 2, s=4, color=ORANGE, alpha=0.6)
        panel.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
        title = f"Sensor {pattern.kind}, in {len(pattern.templates)} of {pattern.sample_size} sampled palms"
        panel.set_title(title, fontsize=10)
    return figure


def plot_extraction(
    image: ImageLike, profile: ProfileName = "default", kind: ImageKind | None = None, title: str = ""
) -> Figure:
    """Return a figure of `image` and of each stage of its extraction.

    Raises:
        RejectedImage: The image cannot be read, or shows no usable palm.
    """
    decoded = decode_image(image)
    stages = get_profile(profile).extract_stages(decoded.pixels, kind, decoded.colour)
    return plot_stages({"image": decoded.pixels, **stages}, title)


def plot_stages(stages: Mapping[str, NDArray[Any] | VeinGraph], title: str = "") -> Figure:
    """Return a figure with one panel per stage of `Profile.extract_stages`."""
    figure, axes = create_panels(
        len(stages), columns=3 if len(stages) in (5, 6, 9) else 4, size=3.2, title=title
    )
    for panel, (name, stage) in zip(axes, stages.items(), strict=True):
        if isinstance(stage, VeinGraph):
            _configure_panel(panel, f"{name}: {_format_size(stage)}")
            _draw_graph(panel, stage, stage.xy, BLUE)
        else:
            panel.imshow(stage, cmap="gray", vmin=0 if stage.dtype == bool else None)
            panel.set_title(name, fontsize=10)
        panel.set(xticks=[], yticks=[])
    return figure


def plot_comparison(mcs: Mcs, title: str = "") -> Figure:
    """Return a figure of both graphs in the reference's coordinates, without and with the mcs highlighted."""
    figure, (registered_panel, mcs_panel) = create_panels(2, columns=2, size=5.5, title=title)
    figure.set_figheight(6.6)  # space for the title and the legend
    measures = compute_measures(mcs)
    _configure_panel(registered_panel, "Registered")
    _configure_panel(
        mcs_panel,
        f"mcs: {len(mcs.xy)} vertices, {len(mcs.edges)} edges; "
        f"s_n {measures['s_n']:.2f}, s_e {measures['s_e']:.2f}",
    )
    for name, graph, xy, colour in (
        ("reference", mcs.reference, mcs.reference.xy, BLUE),
        ("probe", mcs.probe, mcs.registered_xy, ORANGE),
    ):
        _draw_graph(registered_panel, graph, xy, colour, label=f"{name}: {_format_size(graph)}")
        _draw_graph(mcs_panel, graph, xy, colour, alpha=0.25)
    paths = [mcs.reference.path(edge) for edge in mcs.reference_edges]
    mcs_panel.add_collection(LineCollection(paths, colors="black", linewidths=2, label="mcs"))
    mcs_panel.scatter(mcs.xy[:, 0], mcs.xy[:, 1], s=14, color="black", zorder=3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _format_size(graph: VeinGraph) -> str:
    return f"{len(graph.xy)} vertices, {len(graph.edges)} edges"


def _configure_panel(panel: Axes, title: str) -> None:
    panel.set(xlim=(0, ROI_SIZE), ylim=(ROI_SIZE, 0), aspect="equal")
    panel.set_title(title, fontsize=10, parse_math=False)


def _draw_graph(
    panel: Axes, graph: VeinGraph, xy: Floats, colour: str, alpha: float = 1, label: str = ""
) -> None:
    """Draw `graph` with its vertices at `xy`. Each path interpolates the displacements of its endpoints."""
    displacements = xy - graph.xy
    paths = [
        graph.path(edge) + np.linspace(displacements[first], displacements[second], len(graph.path(edge)))
        for edge, (first, second) in enumerate(graph.edges)
    ]
    panel.add_collection(LineCollection(paths, colors=colour, linewidths=1.2, alpha=alpha, label=label))
    panel.scatter(xy[:, 0], xy[:, 1], s=7, color=colour, alpha=alpha)
