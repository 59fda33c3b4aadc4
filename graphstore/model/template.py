"""Templates: as extracted, as stored, and their metadata alone."""

import hashlib
import json
import secrets
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .assessment import Assessment
from .graph import MAX_VERTEX_COUNT, ROI_SIZE, VeinGraph
from .label import Label
from .types import Hand, ImageKind


@dataclass(frozen=True, eq=False)
class Template:
    """Everything that is kept of one image. Construction raises InputError if it could not be stored."""

    graph: VeinGraph
    descriptor: NDArray[np.int8]  # (D,), the EigenPalm input before PCA
    quality: float  # 0 to 1
    kind: ImageKind
    extractor: str  # the profile and its version, such as "default/2"
    sha256: str  # of the image
    # (n, 2) ROI coordinates along an overlay that was removed from the image before extraction.
    overlay_xy: NDArray[np.uint8] | None = None
    # For searches only, and never stored: the templates of other plausible regions or filter scales.
    alternatives: tuple[Template, ...] = ()
    assessment: Assessment | None = None  # set by extraction, and never stored; see `get_assessment`

    def __post_init__(self) -> None:
        if problem := self._find_inconsistency():
            raise InputError(f"Invalid template: {problem}.", code="invalid_template")

    def _find_inconsistency(self) -> str | None:
        if len(self.graph.xy) > MAX_VERTEX_COUNT:
            return f"a graph may have at most {MAX_VERTEX_COUNT:,} vertices"
        for points in self.graph.xy, self.graph.path_xy:
            if (np.abs(points - ROI_SIZE / 2) > ROI_SIZE).any():
                return f"coordinates must be within {ROI_SIZE} units of the ROI's centre"
        if not 0 <= self.quality <= 1:
            return f"quality must be from 0 to 1, not {self.quality}"
        if self.kind not in get_args(ImageKind):
            return f"kind must be one of {get_args(ImageKind)}, not {self.kind!r}"
        return None


@dataclass(frozen=True, eq=False)
class StoredTemplate:
    """A template with its id and label in a store."""

    id: str
    label: Label
    source: str | None  # the image's path, as it was read
    template: Template
    seq: int = 0  # its FAISS id, assigned when it is written
    # Distinguishes templates that have the same seq in two diverged copies of a store.
    nonce: int = field(default_factory=lambda: secrets.randbits(62))

    def to_metadata(self) -> TemplateMetadata:
        """Return everything except the graph and the descriptor."""
        return TemplateMetadata(
            subject=self.label.subject,
            hand=self.label.hand,
            template=self.id,
            session=self.label.session,
            sample=self.label.sample,
            quality=self.template.quality,
            vertices=len(self.template.graph.xy),
            edges=len(self.template.graph.edges),
            source=self.source,
            seq=self.seq,
            sha256=self.template.sha256,
        )


@dataclass(frozen=True)
class TemplateMetadata:
    """A stored template's label, id and size, without its graph."""

    subject: str
    hand: Hand
    template: str  # its id
    session: str | None
    sample: str | None
    quality: float
    vertices: int
    edges: int
    source: str | None
    seq: int = field(compare=False)  # `import` renumbers it
    sha256: str

    # The keys of `graphstore list` and `GET /templates`.
    KEYS = ("subject", "hand", "template", "session", "sample", "quality", "vertices", "edges", "source")

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore list` prints."""
        return {key: getattr(self, key) for key in self.KEYS}


def compute_template_id(sha256: str, label: Label) -> str:
    """Return the id of an image under a label. It is deterministic, which makes enrolment idempotent."""
    return hashlib.sha256(json.dumps([sha256, label.subject, label.hand]).encode()).hexdigest()[:16]


def create_stored_template(label: Label, source: str | None, template: Template) -> StoredTemplate:
    """Return `template` with the id that it has under `label`."""
    return StoredTemplate(compute_template_id(template.sha256, label), label, source, template)


def was_enrolled_under_other_subject(template_id: str, sha256: str, subject: str) -> bool:
    """Return whether the template was relabelled from another subject, whom its `source` may name."""
    return all(template_id != compute_template_id(sha256, Label(subject, hand)) for hand in get_args(Hand))
