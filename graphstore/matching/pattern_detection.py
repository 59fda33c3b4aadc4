"""Detection of sensor patterns in a sample of templates, so that an operator can clean the sensor.

Decisions do not depend on it: `adaptive_scorer` finds each probe's pattern by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Floats, Ints, Mask
from ..model.graph import ROI_SIZE
from ..model.label import PalmLabel
from ..model.placement import WHOLE_IMAGE
from ..model.template import Template
from .direction_maps import sample_maps
from .features import pack_features
from .path_points import project_points
from .paths import PathProbe, encode_graph
from .sensor_pattern import MarkModel
from .zero_displacement import MIN_FIXED_CORRELATION

Positions = NDArray[np.complexfloating[Any, Any]]  # in sensor coordinates

# A sample has this many of the newest palms, and as many from the whole gallery.
HALF_SAMPLE_SIZE = 32
MIN_SUBJECT_COUNT = 5
# Among palms that were selected for resembling one template. Clean sensors were measured up to 2.4.
MIN_MEDIAN_CORRELATION = 3.2
# A mark is located from the points of this many templates at which the mean map has at least this value.
LOCATING_TEMPLATE_COUNT, MIN_LOCATED_VALUE = 8, 7
# An overlay recurs in this many cells of a grid with this many cells per sensor unit, ...
MIN_OVERLAY_CELL_COUNT, OVERLAY_GRID_SIZE = 40, 128
# ... each time in this many subjects, and in this fraction of those that have any overlay.
MIN_OVERLAY_SUBJECT_COUNT, MIN_OVERLAY_FRACTION = 3, 0.3


@dataclass(frozen=True, eq=False)
class SensorPattern:
    """Lines that different people's images show at the same position, so that they belong to the sensor."""

    kind: Literal["mark", "overlay"]  # an overlay is strong enough to be removed before extraction
    templates: Sequence[Template]  # those of the sample that show it, one per palm
    sample_size: int  # the number of palms examined

    def __str__(self) -> str:
        remedy = {
            "mark": "Clean the sensor's window, and check it for scratches, noise and captions",
            "overlay": "Turn off the guide or caption that is drawn on the images",
        }[self.kind]
        return (
            f"Sensor pattern: {len(self.templates)} of {self.sample_size} sampled palms show the same "
            f"{self.kind} at the same position. It does not count as evidence. {remedy}."
        )

    @property
    def image_size(self) -> tuple[int, int] | None:
        """The width and height of the sensor's images, if they were recorded."""
        return (self.templates[0].graph.placement or WHOLE_IMAGE).image_size

    def compute_positions(self) -> Floats:
        """Return (n, 2) points on the pattern: from the image's centre, in units of its shorter side."""
        parts = [
            _to_sensor_coordinates(self.locate_in(template), template)
            for template in self.templates[:LOCATING_TEMPLATE_COUNT]
        ]
        positions = np.concatenate(parts)
        return np.column_stack([positions.real, positions.imag])

    def locate_in(self, template: Template) -> Floats:
        """Return the (n, 2) ROI coordinates at which `template` shows the pattern. There may be none."""
        if self.kind == "overlay":
            return np.empty((0, 2)) if template.overlay_xy is None else template.overlay_xy.astype(float)
        features = encode_graph(template.graph)
        members = [encode_graph(member.graph) for member in self.templates]
        correlations = PathProbe.from_features(features).compute_fixed_correlations(pack_features(members))
        if np.median(correlations) < MIN_MEDIAN_CORRELATION:
            return np.empty((0, 2))
        points = project_points(features, features)
        return points[:2, sample_maps(MarkModel(members).render(features)[1], points) >= MIN_LOCATED_VALUE].T

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that reports hold."""
        return {"kind": self.kind, "palms": len(self.templates), "sampled_palms": self.sample_size}


def select_sample(labels: Sequence[PalmLabel]) -> list[int]:
    """Return the indices in `labels`, which are in enrolment order, of one template of each sampled palm."""
    newest_by_palm = {(label.subject, label.hand): index for index, label in enumerate(labels)}
    indices = sorted(newest_by_palm.values())
    older, newest = indices[:-HALF_SAMPLE_SIZE], indices[-HALF_SAMPLE_SIZE:]
    ranks = np.linspace(0, len(older) - 1, min(len(older), HALF_SAMPLE_SIZE)).astype(int)
    return [older[rank] for rank in ranks] + newest


def detect_patterns(subjects: Sequence[str], templates: Sequence[Template]) -> list[SensorPattern]:
    """Return the patterns of `templates`, which are of different palms of these `subjects`."""
    _, subject_indices = np.unique(np.array(subjects, object), return_inverse=True)
    patterns = [
        SensorPattern("mark", [templates[index] for index in members], len(templates))
        for members in _cluster_marks(subject_indices, templates)
    ]
    if members := _find_overlay_members(subject_indices, templates):
        patterns.append(SensorPattern("overlay", [templates[index] for index in members], len(templates)))
    return patterns


def _cluster_marks(subjects: Ints, templates: Sequence[Template]) -> list[Ints]:
    """Group the templates around those that share a pattern with the most others."""
    if len(np.unique(subjects)) < MIN_SUBJECT_COUNT:
        return []
    features = [encode_graph(template.graph) for template in templates]
    packed = pack_features(features)
    one_way = np.array([PathProbe.from_features(row).compute_fixed_correlations(packed) for row in features])
    correlations = (one_way + one_way.T) / 2
    is_unrelated = subjects[:, None] != subjects
    is_linked = is_unrelated & (correlations >= MIN_FIXED_CORRELATION)
    is_free: Mask = np.ones(len(templates), bool)
    clusters: list[Ints] = []
    for seed in np.argsort(-is_linked.sum(1), kind="stable"):
        neighbours = np.flatnonzero(is_linked[seed] & is_free)
        if not is_free[seed] or len(np.unique(subjects[neighbours])) < MIN_SUBJECT_COUNT - 1:
            continue
        # The seed is left out, since its neighbours were selected for their correlation with it.
        pairs = np.ix_(neighbours, neighbours)
        if np.median(correlations[pairs][is_unrelated[pairs]]) >= MIN_MEDIAN_CORRELATION:
            is_member = is_free & (np.median(correlations[:, neighbours], axis=1) >= MIN_MEDIAN_CORRELATION)
            is_member[[seed, *neighbours]] = True
            clusters.append(np.flatnonzero(is_member))
            is_free &= ~is_member
    return clusters


def _find_overlay_members(subjects: Ints, templates: Sequence[Template]) -> list[int]:
    """Return the templates with an overlay, unless its position varies, as that of a deep crease does."""
    cells_by_index = {
        index: np.round(_to_sensor_coordinates(template.overlay_xy, template) * OVERLAY_GRID_SIZE)
        for index, template in enumerate(templates)
        if template.overlay_xy is not None
    }
    cells_by_subject = {subjects[index]: np.unique(cells) for index, cells in cells_by_index.items()}
    if not cells_by_subject:
        return []
    _, counts = np.unique(np.concatenate(list(cells_by_subject.values())), return_counts=True)
    min_count = max(MIN_OVERLAY_SUBJECT_COUNT, MIN_OVERLAY_FRACTION * len(cells_by_subject))
    return list(cells_by_index) if np.count_nonzero(counts >= min_count) >= MIN_OVERLAY_CELL_COUNT else []


def _to_sensor_coordinates(xy: Floats | Ints, template: Template) -> Positions:
    placement = template.graph.placement or WHOLE_IMAGE
    offsets = (xy - (ROI_SIZE - 1) / 2) @ np.array([1, 1j]) / ROI_SIZE
    return np.asarray(placement.centre + placement.x_axis * offsets)
