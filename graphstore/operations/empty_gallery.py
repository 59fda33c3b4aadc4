"""The gallery of a store that does not exist yet."""

import os
from pathlib import Path

from ..index.basis import load_default_basis
from ..index.cache import IndexCache
from ..index.gallery_scorer import GalleryScorer
from ..index.snapshot import GallerySnapshot
from ..index.state import IndexState
from ..profiles import Profile


def create_empty_gallery(profile: Profile) -> GalleryScorer:
    """Return a scorer with no templates, and the shipped basis and calibration. It touches no file."""
    basis = load_default_basis(profile.descriptor)
    state = IndexState.create_empty(profile.extractor, basis.digest, basis.dimension)
    snapshot = GallerySnapshot(state, IndexCache(Path(os.devnull)), profile.descriptor, basis, profile.scorer)
    return GalleryScorer(snapshot, rebuild_features=lambda cache, seqs: {})
