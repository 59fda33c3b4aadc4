"""Keeps the vector index and the feature cache consistent with Neo4j."""

import logging
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import batched

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from .._utils.arrays import Bytes, Ints
from .._utils.forks import ProcessLocal
from ..matching.calibration import Calibration
from ..matching.scorer import Scorer
from ..model.graph import VeinGraph
from ..model.template import StoredTemplate
from ..profiles import Profile
from ..settings import DEFAULT_SETTINGS, StoreSettings
from ..storage.connection import Database
from ..storage.repository import listing, templates
from ..storage.repository.metadata import StoreMetadata, read_basis, read_metadata
from .basis import Basis, load_default_basis
from .cache import CorruptIndexError, IndexCache
from .gallery_scorer import GalleryScorer
from .snapshot import GallerySnapshot
from .state import ROW_DTYPE, IndexState, Rows
from .vector_index import VectorIndex

DESCRIPTOR_PAGE_SIZE = 8192
MIN_LOGGED_TEMPLATE_COUNT = 2000
# The index file is saved once this many rows, and this fraction of all rows, are unsaved. Saving takes time
# in proportion to the size, as does the catch-up that it spares other processes.
MIN_UNSAVED_ROW_COUNT, MIN_UNSAVED_FRACTION = 128, 0.01

logger = logging.getLogger(__name__)

_parse_calibration = lru_cache(maxsize=4)(Calibration.from_json)


class IndexSynchronizer:
    """Produces current snapshots of one database's gallery. It is thread-safe."""

    def __init__(
        self, database: Database, profile: Profile, settings: StoreSettings = DEFAULT_SETTINGS
    ) -> None:
        self._database = database
        self._profile = profile
        self._settings = settings
        self._lock = ProcessLocal(threading.RLock)
        self._file_lock = ProcessLocal(partial(FileLock, database.directory.path / "cache.lock", mode=0o600))
        self._snapshot: GallerySnapshot | None = None
        self._trained_basis: Basis | None = None
        self._file_version: tuple[int, int] | None = None  # of the index file, when last read or written
        self._unsaved_count = 0
        self._prebuilt_vectors: dict[str, VectorIndex] = {}  # by the digest of their basis

    def get_snapshot(self) -> GallerySnapshot:
        """Return a snapshot with every template committed before this call. If current, it is one query."""
        # The generation is read first, so that data from before an erasure never enters a later generation.
        cache = IndexCache.open(self._database.data_path)
        metadata, snapshot = read_metadata(self._database), self._snapshot
        if not (snapshot and snapshot.cache == cache and self._is_current(snapshot.state, metadata)):
            with self._lock.get(), self._file_lock.get():
                snapshot = self._catch_up(IndexCache.open(cache.directory), read_metadata(self._database))
        return replace(
            snapshot, scorer=self._create_scorer(metadata), subject_revision=metadata.subject_revision
        )

    def get_gallery_scorer(self) -> GalleryScorer:
        """Return a scorer over a current snapshot."""
        return GalleryScorer(self.get_snapshot(), self.rebuild_features)

    def load_scorer(self) -> Scorer:
        """Return the profile's scorer with the store's calibration, without loading the index."""
        return self._create_scorer(read_metadata(self._database))

    def encode_features(self, stored: StoredTemplate) -> Bytes:
        """Return a stored template's features. Raises StoreUnavailable for another extractor's template."""
        self._profile.require_compatible(stored.template, stored.id)
        return self._profile.scorer.encode_features(stored.template.graph)

    def add_committed(self, base: GallerySnapshot, batch: Sequence[StoredTemplate]) -> GallerySnapshot | None:
        """Index templates that were committed directly after `base` was taken, without reading them back.

        Return the new snapshot. If `base` is outdated, return None and leave them to `get_snapshot`.
        """
        with self._lock.get(), self._file_lock.get():
            if not (self._snapshot and self._snapshot.state is base.state and _is_writable(base.cache)):
                return None
            batch = [stored for stored in batch if stored.seq > base.state.last_seq]
            nonces = {stored.seq: stored.nonce for stored in batch}
            rows, index = self._index_templates(base, base.state.vectors, batch, nonces)
            return self._publish(base, base.state.with_rows([rows], index))

    def rebuild_features(self, cache: IndexCache, seqs: Sequence[int]) -> dict[int, Bytes]:
        """Recompute from Neo4j the features of those `seqs` that exist, and append them to `cache`."""
        pages = templates.fetch_template_pages(self._database, seqs)
        batch = [stored for page in pages for stored in page.templates]
        features = [self.encode_features(stored) for stored in batch]
        with self._lock.get(), self._file_lock.get():
            snapshot = self._snapshot
            if batch and snapshot and snapshot.cache == cache and _is_writable(cache):
                rows = cache.append_features(batch, features)
                self._snapshot = replace(snapshot, state=snapshot.state.with_updated_rows(rows))
                self._unsaved_count += len(rows)
        return {stored.seq: array for stored, array in zip(batch, features, strict=True)}

    def read_descriptors(self, seqs: Sequence[int]) -> Iterator[tuple[Ints, NDArray[np.int8]]]:
        """Yield pages of the `seqs` that exist, with their (n, D) descriptors."""
        size = self._profile.descriptor.size
        for page in batched(seqs, DESCRIPTOR_PAGE_SIZE, strict=False):
            descriptors = listing.read_descriptors(self._database, page, size)
            matrix = np.frombuffer(b"".join(descriptors.values()), np.int8).reshape(-1, size)
            yield np.array(list(descriptors), np.int64), matrix

    def save_index(self) -> None:
        """Write the index file, unless it is current."""
        with self._lock.get():
            if self._snapshot and self._unsaved_count:
                cache = self._snapshot.cache
                with suppress(OSError), self._file_lock.get():  # the directory may have been removed
                    if _is_writable(cache):
                        self._snapshot = replace(self._snapshot, state=cache.save_state(self._snapshot.state))
                        self._file_version, self._unsaved_count = cache.get_file_version(), 0

    def purge_cache(self, subjects: Mapping[int, str]) -> None:
        """Remove from the cache files all that depends on a deleted template or a former subject id.

        `subjects` has the current id by seq, for every template that may have been relabelled.
        """
        with self._lock.get(), self._file_lock.get():
            state = self._find_cached_state()
            cache, self._snapshot = IndexCache.open(self._database.data_path).begin_epoch(), None
            if state is None:
                cache.delete_files()
            else:
                cache.purge(state.without_stale_vectors().with_subjects(subjects))

    @contextmanager
    def prebuild_vectors(self, basis: Basis | None) -> Iterator[None]:
        """Index with `basis` before the block stores it, so that no search waits. None is the shipped one."""
        basis = basis or load_default_basis(self._profile.descriptor)
        if state := self._find_cached_state():
            empty = VectorIndex.create_empty(basis.dimension)
            self._prebuilt_vectors[basis.digest] = self._add_vectors(empty, state.searchable_seqs, basis)
        try:
            yield
            self._find_cached_state()
        finally:
            self._prebuilt_vectors.clear()

    def clear_cache(self) -> None:
        """Delete the cache files. The next snapshot is built from Neo4j."""
        with self._lock.get():
            IndexCache(self._database.data_path).clear()
            self._snapshot = None

    def compute_cache_key(self, metadata: StoreMetadata) -> str:
        """Return the key that a cache must have to be used with this store and release."""
        return f"{metadata.uuid} {self._profile.extractor} {self._feature_format}"

    def _find_cached_state(self) -> IndexState | None:
        """Return the current state, or None if this directory has no cache to keep."""
        has_cache = IndexCache(self._database.data_path).feature_path.exists()
        return self.get_snapshot().state if has_cache else None

    @cached_property
    def _feature_format(self) -> int:
        """The checksum of a fixed graph's features, which changes if a release encodes them differently."""
        graph = VeinGraph.from_chords(np.array([[9, 20], [70, 90], [140, 31]]), np.array([[0, 1], [1, 2]]))
        return zlib.crc32(self._profile.scorer.encode_features(graph).tobytes())

    def _create_scorer(self, metadata: StoreMetadata) -> Scorer:
        if metadata.calibration is None:
            return self._profile.scorer
        return replace(self._profile.scorer, calibration=_parse_calibration(metadata.calibration))

    def _load_basis(self, metadata: StoreMetadata) -> Basis:
        if metadata.basis_digest is None:
            self._trained_basis = None
        elif self._trained_basis is None or self._trained_basis.digest != metadata.basis_digest:
            data = read_basis(self._database)
            self._trained_basis = Basis.from_bytes(data) if data else None
        return self._trained_basis or load_default_basis(self._profile.descriptor)

    def _is_current(self, state: IndexState, metadata: StoreMetadata) -> bool:
        """Templates are immutable, so an equal count and an equal newest template imply equal sets."""
        return (
            state.cache_key == self.compute_cache_key(metadata)
            and state.basis_digest
            == (metadata.basis_digest or load_default_basis(self._profile.descriptor).digest)
            and len(state.rows) == metadata.template_count
            and state.newest_nonce == metadata.newest_nonce
        )

    def _catch_up(self, cache: IndexCache, metadata: StoreMetadata) -> GallerySnapshot:
        basis = self._load_basis(metadata)
        state = self._load_latest_state(cache, self.compute_cache_key(metadata), basis)
        snapshot = GallerySnapshot(
            state, cache, self._profile.descriptor, basis, self._create_scorer(metadata)
        )
        if self._is_current(state, metadata):
            self._snapshot = snapshot
            return snapshot
        missing_nonces = self._find_appended(state, metadata)
        if missing_nonces is None:
            state, missing_nonces = self._reconcile(snapshot)
        if state.basis_digest != basis.digest:
            state = self._rebuild_vectors(state, basis)
        elif state.stale_vector_count > self._settings.max_stale_vector_count:
            self._unsaved_count += state.stale_vector_count
            state = state.without_stale_vectors()
        return self._publish(snapshot, self._index_missing(snapshot, state, missing_nonces))

    def _load_latest_state(self, cache: IndexCache, cache_key: str, basis: Basis) -> IndexState:
        """Return the in-memory or on-disk state with the higher `last_seq`, or an empty one if neither
        matches `cache_key`."""
        state = None
        if self._snapshot and self._snapshot.cache == cache and self._snapshot.state.cache_key == cache_key:
            state = self._snapshot.state
        if state is None or cache.get_file_version() != self._file_version:
            self._file_version = cache.get_file_version()
            with suppress(CorruptIndexError):
                saved = cache.load_state(state.vectors.segments if state else ())
                if (
                    saved
                    and saved.cache_key == cache_key
                    and (state is None or saved.last_seq >= state.last_seq)
                ):
                    state, self._unsaved_count = saved, 0
        if state is None:
            cache.clear()
            state = IndexState.create_empty(cache_key, basis.digest, basis.dimension)
        return state

    def _find_appended(self, state: IndexState, metadata: StoreMetadata) -> dict[int, int] | None:
        """Return the nonces of the templates after `state.last_seq`, or None if earlier ones changed too."""
        nonces = listing.list_nonces(self._database, max(state.last_seq, 1))
        if not len(state.rows):
            return nonces if not len(state.vectors) else None
        if nonces.pop(state.last_seq, None) != state.newest_nonce:
            return None
        if len(state.rows) + len(nonces) == metadata.template_count:
            return nonces
        # The counts also differ if another template was committed after `metadata` was read.
        return (
            nonces
            if listing.count_templates_up_to(self._database, state.last_seq) == len(state.rows)
            else None
        )

    def _reconcile(self, snapshot: GallerySnapshot) -> tuple[IndexState, dict[int, int]]:
        """Return the state without the rows that Neo4j lacks, and the nonces of the rows that it lacks."""
        state, stored_nonces = snapshot.state, listing.list_nonces(self._database)
        stored_seqs = np.array(list(stored_nonces), np.int64)
        is_stored = np.isin(state.seqs, stored_seqs) & np.isin(
            state.rows["nonce"], list(stored_nonces.values())
        )
        missing_seqs = stored_seqs[~np.isin(stored_seqs, state.seqs[is_stored])]
        if np.isin(missing_seqs, state.vectors.ids).any():
            # The cache is that of a diverged copy, in which these seqs belong to other templates.
            snapshot.cache.clear()
            basis = snapshot.basis
            return IndexState.create_empty(state.cache_key, basis.digest, basis.dimension), stored_nonces
        self._unsaved_count += int((~is_stored).sum())
        missing_nonces = {seq: stored_nonces[seq] for seq in missing_seqs.tolist()}
        return state.select_rows(is_stored), missing_nonces

    def _rebuild_vectors(self, state: IndexState, basis: Basis) -> IndexState:
        vectors = self._prebuilt_vectors.get(basis.digest) or VectorIndex.create_empty(basis.dimension)
        vectors = self._add_vectors(vectors, np.setdiff1d(state.searchable_seqs, vectors.ids), basis)
        self._unsaved_count += len(vectors)
        return replace(state, basis_digest=basis.digest, vectors=vectors)

    def _add_vectors(self, vectors: VectorIndex, seqs: Ints, basis: Basis) -> VectorIndex:
        for page_seqs, descriptors in self.read_descriptors(seqs.tolist()):
            vectors = vectors.with_vectors(page_seqs, basis.project(descriptors))
        return vectors

    def _index_missing(
        self, snapshot: GallerySnapshot, state: IndexState, nonces: dict[int, int]
    ) -> IndexState:
        """Return `state` with a row for each seq in `nonces`, fetched from Neo4j."""
        if len(nonces) >= MIN_LOGGED_TEMPLATE_COUNT:
            logger.info("Indexing %s templates from Neo4j ...", f"{len(nonces):,}")
        new_rows, index = [], state.vectors
        for page in templates.fetch_template_pages(self._database, list(nonces)):
            page_nonces = {seq: nonces[seq] for seq in page.requested_seqs}
            rows, index = self._index_templates(snapshot, index, page.templates, page_nonces)
            new_rows.append(rows)
        return state.with_rows(new_rows, index)

    def _select_compatible(self, batch: Sequence[StoredTemplate]) -> list[StoredTemplate]:
        compatible = []
        for stored in batch:
            if self._profile.is_compatible(stored.template):
                compatible.append(stored)
            else:
                extractor = stored.template.extractor
                logger.warning("Template %s is from extractor %s, and is not searched.", stored.id, extractor)
        return compatible

    def _index_templates(
        self,
        snapshot: GallerySnapshot,
        index: VectorIndex,
        batch: Sequence[StoredTemplate],
        nonces: dict[int, int],
    ) -> tuple[Rows, VectorIndex]:
        """Cache the features of `batch`. Return a row for each seq in `nonces`, and the extended `index`."""
        batch = self._select_compatible(batch)
        rows = snapshot.cache.append_features(batch, [self.encode_features(stored) for stored in batch])
        self._unsaved_count += len(batch)
        descriptors = np.array([stored.template.descriptor for stored in batch])
        vectors = snapshot.basis.project(descriptors.reshape(len(batch), self._profile.descriptor.size))
        unsearchable_seqs = sorted(nonces.keys() - set(rows["seq"].tolist()))
        empty_rows = np.array(
            [(seq, nonces[seq], 0, 0, 0, (0, 0, 0, 0)) for seq in unsearchable_seqs], ROW_DTYPE
        )
        return np.concatenate([rows, empty_rows]), index.with_vectors(rows["seq"], vectors)

    def _publish(self, snapshot: GallerySnapshot, state: IndexState) -> GallerySnapshot:
        self._snapshot = replace(snapshot, state=state)
        if self._unsaved_count >= max(MIN_UNSAVED_ROW_COUNT, MIN_UNSAVED_FRACTION * len(state.rows)):
            self.save_index()
        return self._snapshot


def _is_writable(cache: IndexCache) -> bool:
    """Data from before an erasure must not be written after it."""
    return cache == IndexCache.open(cache.directory)
