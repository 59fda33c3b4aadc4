"""An immutable view of the gallery, for one search or one enrolment batch."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._utils.arrays import Floats, Ints
from ..extraction.descriptors import Descriptor
from ..matching.scorer import Scorer
from ..model.template import Template
from ..model.types import ImageKind
from .basis import Basis, project_variants
from .cache import IndexCache
from .id_filter import IdFilter
from .state import IndexState


@dataclass(frozen=True, eq=False)
class GallerySnapshot:
    """The templates that were committed at one moment, with the basis and calibration then in force."""

    state: IndexState
    cache: IndexCache
    descriptor: Descriptor
    basis: Basis
    scorer: Scorer
    subject_revision: int = 0  # see `StoreMetadata`

    @property
    def template_count(self) -> int:
        """The number of stored templates."""
        return len(self.state.rows)

    @property
    def kinds(self) -> frozenset[ImageKind]:
        """The kinds of image among the searchable templates."""
        return frozenset(self.state.kind_counts)

    def find_nearest(
        self, probe: Template, count: int, wide: bool = False, id_filter: IdFilter | None = None
    ) -> Ints:
        """Return the seqs of the `count` searchable templates whose vectors are nearest to the probe's.

        With `id_filter`, only its templates are searched. A `wide` result is followed by any others that a
        scan of every list finds at the usual poses, since a mate may be in a list that is far from its probe.
        """
        project = partial(project_variants, self.descriptor, self.basis, probe)
        seqs = self.search_vectors(project(wide), count, id_filter)
        if not (wide and self.state.vectors.segments):
            return seqs
        other_seqs = self.search_vectors(project(False), count, id_filter, scan_factor=math.inf)
        return np.concatenate([seqs, other_seqs[~np.isin(other_seqs, seqs)]])

    def search_vectors(
        self, variants: Floats, count: int, id_filter: IdFilter | None = None, scan_factor: float = 1.0
    ) -> Ints:
        """As `find_nearest`, for projected (k, d) `variants`. See `VectorIndex.find_nearest`."""
        extended_count = count + self.state.stale_vector_count
        seqs = self.state.vectors.find_nearest(variants, extended_count, id_filter, scan_factor)
        nearest_seqs: Ints = self.state.find_rows(seqs)["seq"][:count]
        return nearest_seqs
