"""The first stage of the duplicate check: a shortlist, screened by raw similarity. Most captures end here."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Floats, Ints
from ..index.exported_gallery import export_gallery, export_vectors
from ..index.gallery_scorer import GalleryScorer
from ..index.id_filter import IdFilter
from ..index.vector_index import VectorIndex
from ..matching.cohort import has_kind
from ..matching.features import PackedFeatures, pack_features
from ..matching.path_points import transform_points
from ..matching.paths import PathProbe
from ..model.template import Template
from ..model.types import ImageKind
from ..storage.connection import Reader
from ..storage.repository import listing
from .template_spool import TemplateSpool

# The checks act only on high scores, and those are near the head of the shortlist.
DUPLICATE_SHORTLIST_SIZE = 12
WIDE_SHORTLIST_SIZE = 8
# A shortlist is extended by the number of the palm's own templates, up to this limit.
MAX_SHORTLIST_EXTENSION = 256
# A duplicate needs a score of at least 60. Discounting a sensor pattern raises no raw score that far.
MIN_SCREENING_SCORE = 35.0
# The searches that can each find one pair of palms divide one full scan among them, in up to this many parts.
MAX_SCAN_DIVISOR = 4
QUARTER_TURNS = (1j, -1 + 0j, -1j)
# Each batch makes one segment, and a few large segments are quicker to search than many small ones.
INDEXING_BATCH_SIZE = 65_536
PROJECTION_BATCH_SIZE = 1024

MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class DuplicateQuery:
    """A capture whose duplicates are sought."""

    probe: PathProbe
    descriptor: NDArray[np.int8]
    kind: ImageKind
    own_seqs: Collection[int]  # the templates whose label may name the same palm
    seq: int | None = None  # if it is stored or pending, and so is each capture that could find it
    capture_count: int = 1  # of this palm, each of which has a query
    template: Template | None = None  # if it may have alternative regions


class Suspects(NamedTuple):
    """The templates that need the adapted score."""

    seqs: list[int]
    wide_seqs: list[int]  # those of `seqs` that also need the wide search


class _KindGroup(NamedTuple):
    """The stored or the pending templates of one kind. Of two groups, the lesser searches the greater."""

    size: int
    is_stored: bool
    kind: ImageKind


@dataclass(frozen=True)
class DuplicateSearch:
    """Finds suspects among stored and pending templates. See `create_duplicate_search`.

    Kinds of image differ in rotation and scale, so a pair of two kinds needs the wide search. That takes
    about ten times as long as the first, so only the templates of the rarer kind run it.
    """

    gallery: GalleryScorer
    pending_vectors: VectorIndex
    pending_seqs: Mapping[ImageKind, Ints]  # those in `pending_vectors`, by kind
    # The stored templates whose wide shortlist has a pending template, by the latter's seq.
    _reverse_suspects: dict[int, list[int]] = field(default_factory=dict)
    _id_filters: dict[tuple[_KindGroup, ...], IdFilter] = field(default_factory=dict, init=False)

    def export(self) -> DuplicateSearch:
        """Return a picklable copy, for Dask workers."""
        vectors = export_vectors(self.pending_vectors)
        return replace(self, gallery=export_gallery(self.gallery), pending_vectors=vectors)

    def find_suspects(self, query: DuplicateQuery) -> Suspects:
        """Return the templates outside `query.own_seqs` that may show its palm. Usually there is none."""
        shortlists = self._find_nearest(query, self._project_query(query, wide=False))
        seqs = [seq for shortlist in shortlists for seq in shortlist]
        # A copy is far nearer than any other capture, so it heads its shortlist.
        first_seqs = [shortlist[0] for shortlist in shortlists if shortlist and _may_be_turned(query)]
        wide_seqs = self._list_wide_suspects(query)
        references = self.gallery.load_features(np.array(seqs, np.int64))
        for seq in first_seqs:
            [features] = references.select(np.array([seqs.index(seq)])).unpack()
            turned = pack_features([transform_points(features, turn, 0j) for turn in QUARTER_TURNS])
            if self._passes_screening(query.probe, turned):
                wide_seqs.append(seq)
        has_alternatives = query.template is not None and bool(query.template.alternatives)
        if wide_seqs or has_alternatives or self._passes_screening(query.probe, references):
            return Suspects(list(dict.fromkeys(seqs + wide_seqs)), wide_seqs)
        return Suspects([], [])

    def search_from_rare_kinds(self, reader: Reader, map_function: MapFunction) -> None:
        """Run the wide shortlist of each stored template whose kind is rarer than a pending kind.

        Call it once, before `find_suspects` is called for the pending templates.
        """
        snapshot = self.gallery.snapshot

        def find_nearest(job: tuple[Sequence[int], IdFilter]) -> dict[int, Ints]:
            seqs, id_filter = job
            shortlists = {}
            for seq, data in listing.read_descriptors(reader, seqs, snapshot.descriptor.size).items():
                variants = snapshot.descriptor.generate_variants(np.frombuffer(data, np.int8), wide=True)
                shortlists[seq] = self.pending_vectors.find_nearest(
                    snapshot.basis.project(variants), WIDE_SHORTLIST_SIZE, id_filter
                )
            return shortlists

        jobs = []
        for kind in snapshot.kinds:
            groups = [group for group in self._list_greater_groups(kind, True) if not group.is_stored]
            if groups:
                id_filter = self._get_id_filter(groups)
                pages = batched(self._list_stored_seqs(kind).tolist(), WIDE_SHORTLIST_SIZE, strict=False)
                jobs += [(page, id_filter) for page in pages]
        for shortlists in map_function(find_nearest, jobs):
            for stored_seq, shortlist in shortlists.items():
                for seq in shortlist.tolist():
                    self._reverse_suspects.setdefault(seq, []).append(stored_seq)

    def get_stored_kind(self, seq: int) -> ImageKind:
        """Return the kind of a searchable template."""
        [key] = self.gallery.snapshot.state.find_rows(np.array([seq]))["cohort_key"]
        kind: ImageKind = get_args(ImageKind)[key["kind"]]
        return kind

    def select_available_seqs(self, seqs: Sequence[int]) -> list[int]:
        """Return those of `seqs` that are searchable or pending."""
        rows = self.gallery.snapshot.state.find_rows(np.array(seqs, np.int64))
        return [*rows["seq"].tolist(), *filter(self.gallery.is_pending, seqs)]

    def _passes_screening(self, probe: PathProbe, references: PackedFeatures) -> bool:
        min_similarity = self.gallery.snapshot.scorer.calibration.compute_similarity(MIN_SCREENING_SCORE)
        return bool((probe.compute_raw_similarities(references) >= min_similarity).any())

    def _list_wide_suspects(self, query: DuplicateQuery) -> list[int]:
        seqs = [] if query.seq is None else list(self._reverse_suspects.get(query.seq, ()))
        filters: list[IdFilter | None] = [None] if _has_other_region(query.template) else []
        if groups := self._list_greater_groups(query.kind, self._is_stored(query)):
            if sum(group.size for group in groups) > WIDE_SHORTLIST_SIZE:
                filters.append(self._get_id_filter(groups))
            else:
                seqs += self._get_id_filter(groups).ids.tolist()
        if filters:
            variants = self._project_query(query, wide=True)
            for id_filter in filters:
                for shortlist in self._find_nearest(query, variants, wide=True, id_filter=id_filter):
                    seqs += shortlist
        return [seq for seq in seqs if seq not in query.own_seqs]

    def _project_query(self, query: DuplicateQuery, wide: bool) -> Floats:
        snapshot = self.gallery.snapshot
        variants = [snapshot.descriptor.generate_variants(query.descriptor, wide)]
        for alternative in query.template.alternatives if query.template else ():
            variants.append(snapshot.descriptor.generate_variants(alternative.descriptor))
        if _may_be_turned(query) and not wide:
            variants.append(_turn_ridge_field(query.descriptor))
        return snapshot.basis.project(np.concatenate(variants))

    def _find_nearest(
        self, query: DuplicateQuery, variants: Floats, wide: bool = False, id_filter: IdFilter | None = None
    ) -> list[list[int]]:
        """Return a shortlist of stored templates and one of pending ones, outside `query.own_seqs`."""
        size = WIDE_SHORTLIST_SIZE if wide else DUPLICATE_SHORTLIST_SIZE
        count = size + min(len(query.own_seqs), MAX_SHORTLIST_EXTENSION)

        def compute_scan_factor(is_mutual: bool) -> float:
            search_count = query.capture_count * (2 if is_mutual else 1)
            return 1.0 if wide else 1 / min(search_count, MAX_SCAN_DIVISOR)

        shortlists = []
        if self.gallery.snapshot.template_count:
            scan_factor = compute_scan_factor(is_mutual=self._is_stored(query))
            shortlists.append(self.gallery.snapshot.search_vectors(variants, count, id_filter, scan_factor))
        if len(self.pending_vectors):
            scan_factor = compute_scan_factor(is_mutual=query.seq is not None)
            shortlists.append(self.pending_vectors.find_nearest(variants, count, id_filter, scan_factor))
        return [[seq for seq in seqs.tolist() if seq not in query.own_seqs][:size] for seqs in shortlists]

    def _is_stored(self, query: DuplicateQuery) -> bool:
        return query.seq is not None and not self.gallery.is_pending(query.seq)

    def _list_greater_groups(self, kind: ImageKind, is_stored: bool) -> list[_KindGroup]:
        """Return the groups of other kinds that a stored or pending template of `kind` must search."""
        stored_counts = self.gallery.snapshot.state.kind_counts
        size = stored_counts[kind] if is_stored else len(self.pending_seqs.get(kind, ()))
        groups = [_KindGroup(count, True, other) for other, count in stored_counts.items()]
        groups += [_KindGroup(len(seqs), False, other) for other, seqs in self.pending_seqs.items()]
        return [group for group in groups if group.kind != kind and group > _KindGroup(size, is_stored, kind)]

    def _get_id_filter(self, groups: Sequence[_KindGroup]) -> IdFilter:
        key = tuple(groups)
        if key not in self._id_filters:
            seqs = [
                self._list_stored_seqs(group.kind) if group.is_stored else self.pending_seqs[group.kind]
                for group in groups
            ]
            self._id_filters[key] = IdFilter(np.concatenate(seqs))
        return self._id_filters[key]

    def _list_stored_seqs(self, kind: ImageKind) -> Ints:
        rows = self.gallery.snapshot.state.rows
        return np.asarray(rows["seq"][(rows["size"] > 0) & has_kind(rows["cohort_key"], kind)])


def create_duplicate_search(
    gallery: GalleryScorer, pending: TemplateSpool | None, searched_seqs: Iterable[int]
) -> DuplicateSearch:
    """Return a search of `gallery`, and of the `searched_seqs` of `pending`."""
    basis = gallery.snapshot.basis
    index = VectorIndex.create_empty(basis.dimension)
    seqs_by_kind = defaultdict(list)
    if pending:
        gallery = replace(gallery, pending=pending.create_pending_templates())
        for seqs in batched(searched_seqs, INDEXING_BATCH_SIZE, strict=False):
            vectors = []
            for page in batched(seqs, PROJECTION_BATCH_SIZE, strict=False):
                templates = list(map(pending.load_template, page))
                vectors.append(basis.project(np.array([template.descriptor for template in templates])))
                for seq, template in zip(page, templates, strict=True):
                    seqs_by_kind[template.kind].append(seq)
            index = index.with_vectors(np.array(seqs, np.int64), np.concatenate(vectors))
    return DuplicateSearch(gallery, index, {kind: np.array(seqs) for kind, seqs in seqs_by_kind.items()})


def _may_be_turned(query: DuplicateQuery) -> bool:
    """The ROI of a whole hand follows its fingers. That of a crop or a frame follows the image's sides."""
    return query.kind != "hand"


def _has_other_region(template: Template | None) -> bool:
    return template is not None and any(
        other.graph.placement != template.graph.placement for other in template.alternatives
    )


def _turn_ridge_field(descriptor: NDArray[np.int8]) -> Floats:
    """Return the (3, D) `RidgeField` of the ROI after one, two and three quarter turns."""
    grid_size = math.isqrt(len(descriptor) // 2)
    channels = descriptor.reshape(2, grid_size, grid_size).astype(np.float32)
    # The channels are of twice the ridges' angle, so each quarter turn negates them.
    return np.array([(-1) ** count * np.rot90(channels, count, axes=(1, 2)).ravel() for count in (1, 2, 3)])
