"""Exact similarities between EigenPalm vectors, and the shortlists that they give."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Mask
from ..extraction.descriptors import Descriptor
from ..index.basis import Basis, project_variants
from ..index.reference_set import compute_min_distances
from ..matching.identification import SHORTLIST_SIZE
from ..model.template import Template
from .samples import Samples


@dataclass(frozen=True, eq=False)
class GalleryVectors:
    """A gallery's EigenPalm vectors. A similarity is the negated squared L2 distance of the nearest pose."""

    descriptor: Descriptor
    basis: Basis
    has_template: Mask  # (gallery,)
    vectors: Floats  # (templates, d): no row for a rejected image

    @classmethod
    def from_samples(cls, gallery: Samples, descriptor: Descriptor, basis: Basis) -> GalleryVectors:
        """Project the templates of `gallery` on `basis`."""
        descriptors = np.array([template.descriptor for template in gallery.index_templates().values()])
        vectors = basis.project(descriptors.reshape(-1, descriptor.size))
        return cls(descriptor, basis, gallery.has_template, vectors)

    def select(self, mask: Mask) -> GalleryVectors:
        """Return the vectors of `gallery[mask]`."""
        vectors = self.vectors[mask[self.has_template]]
        return GalleryVectors(self.descriptor, self.basis, self.has_template[mask], vectors)

    def compute_similarities(self, probes: Samples) -> Floats:
        """Return the (probes, gallery) similarities of the narrow pose search: -inf for rejected images."""
        similarities = np.full((len(probes), len(self.has_template)), -np.inf, np.float32)
        for row, probe in probes.index_templates().items():
            similarities[row] = self._compare_probe(probe, wide=False)
        return similarities

    def compute_wide_similarities(self, probe: Template) -> Floats:
        """Return the (gallery,) similarities of one probe in the wide pose search."""
        return self._compare_probe(probe, wide=True)

    def _compare_probe(self, probe: Template, wide: bool) -> Floats:
        queries = project_variants(self.descriptor, self.basis, probe, wide)
        similarities = np.full(len(self.has_template), -np.inf, np.float32)
        similarities[self.has_template] = -compute_min_distances(queries, self.vectors)
        return similarities


def select_shortlist(similarities: Floats, size: int = SHORTLIST_SIZE) -> Mask:
    """Return a mask of the `size` highest finite `similarities` along the last axis, ties included."""
    size = min(size, similarities.shape[-1])
    cutoffs = np.partition(similarities, -size)[..., [-size]]
    return np.asarray((similarities >= cutoffs) & np.isfinite(similarities))
