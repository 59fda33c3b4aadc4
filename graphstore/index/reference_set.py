"""References in memory, for scoring probes one to one without a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from .._utils.arrays import Floats, Ints, Mask
from ..extraction.descriptors import Descriptor
from ..matching.adaptive_scorer import CLEAR_MATE_SCORE, create_probe_scorer
from ..matching.features import PackedFeatures
from ..matching.identification import select_wide_candidates
from ..matching.scorer import Scorer
from ..model.template import Template
from ..profiles import Profile
from .basis import load_default_basis, project_variants


@dataclass(frozen=True, eq=False)
class ReferenceSet:
    """The features and the EigenPalm vectors of some templates."""

    scorer: Scorer
    descriptor: Descriptor
    features: PackedFeatures
    vectors: Floats  # (references, d)

    @classmethod
    def from_templates(cls, profile: Profile, templates: Sequence[Template]) -> ReferenceSet:
        """Encode and project `templates`."""
        descriptor = profile.descriptor
        descriptors = np.array([template.descriptor for template in templates]).reshape(-1, descriptor.size)
        features = profile.scorer.pack_references(template.graph for template in templates)
        return cls(profile.scorer, descriptor, features, load_default_basis(descriptor).project(descriptors))

    def score_probe(
        self, probe: Template, cohort: PackedFeatures | None = None, selection: Mask | None = None
    ) -> Floats:
        """Return the score against each reference in `selection`, discounting a pattern of `cohort`.

        Of the pairs that the first search leaves in doubt, those that `identify` would choose get the wide
        search. Labels play no part in that.
        """
        indices = np.arange(len(self.vectors)) if selection is None else np.flatnonzero(selection)
        probe_scorer = create_probe_scorer(self.scorer, probe, cohort)
        scores = np.zeros(len(self.vectors))
        scores[indices] = probe_scorer.score_references(self.features.select(indices))
        if self.scorer.is_adaptive:
            unclear = indices[scores[indices] < CLEAR_MATE_SCORE]
            wide = select_wide_candidates(
                unclear, scores[unclear], partial(self._find_nearest, probe, unclear)
            )
            scores[wide] = np.maximum(scores[wide], probe_scorer.score_widely(self.features.select(wide)))
        return scores[indices]

    def _find_nearest(self, probe: Template, indices: Ints, count: int) -> Ints:
        queries = project_variants(self.descriptor, load_default_basis(self.descriptor), probe, wide=True)
        return np.asarray(indices[np.argsort(compute_min_distances(queries, self.vectors[indices]))[:count]])


def compute_min_distances(queries: Floats, vectors: Floats) -> Floats:
    """Return the squared L2 distance from each of the (n, d) `vectors` to its nearest of `queries`."""
    if not len(vectors):
        return np.empty(0, np.float32)
    # NumPy's matrix product would start BLAS threads, which then busy-wait beside the worker threads.
    products = cv2.gemm(queries, vectors, -2, np.empty(0), 0, flags=cv2.GEMM_2_T)
    return np.asarray((products + np.vecdot(queries, queries)[:, None]).min(0) + np.vecdot(vectors, vectors))
