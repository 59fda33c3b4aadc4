"""The settings and workers of one evaluation, and the extraction and scoring that run on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Floats, Mask
from .._utils.executors import Workers
from .._utils.progress import Progress, ignore_progress
from ..index.reference_set import ReferenceSet
from ..matching.features import PackedFeatures, pack_features
from ..model.template import Template
from ..model.types import ImageKind, MirrorAxis
from ..operations.batch_extraction import extract_all
from ..profiles import Profile
from .cache import open_cache
from .samples import ExtractionResult, Samples

# Called with a stage's name. The context manager yields that stage's progress callback.
StageProgress = Callable[[str], AbstractContextManager[Progress]]

# One job scores one tile of the score matrix.
TILE_PROBE_COUNT = 16
TILE_REFERENCE_COUNT = 4096
# Scores are rounded to the precision of the score files, so that other tools compute the same rates.
SCORE_DECIMALS = 4


def ignore_stage_progress(stage: str) -> AbstractContextManager[Progress]:
    """Discard the progress of `stage`. This is the default `progress` argument."""
    return nullcontext(ignore_progress)


class _Tile(NamedTuple):
    probes: list[tuple[Template, PackedFeatures]]  # each with its cohort
    references: ReferenceSet
    pair_mask: Mask  # (probes, references): the pairs to score


@dataclass(frozen=True)
class EvaluationContext:
    """What the experiments of one evaluation share. The settings are those of `evaluate`."""

    profile: Profile
    workers: Workers
    kind: ImageKind | None = None
    seed: int = 0
    cache_path: Path | None = None
    scheduler: str | None = None
    progress: StageProgress = ignore_stage_progress

    def map_jobs[Job, Result](
        self, stage: str, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        """Yield `function(job)` for each job in order, and report the progress of `stage`."""
        with self.progress(stage) as report_progress:
            for done_count, result in enumerate(self.workers.map(function, jobs), 1):
                report_progress(done_count, len(jobs))
                yield result

    def extract_templates(self, samples: Samples, mirror_axis: MirrorAxis | None = None) -> Samples:
        """Return `samples` with their templates. Only images that are not in the cache are extracted."""
        settings_key = f"{self.profile.extractor} {self.kind} {mirror_axis}"  # stored in the cache
        stage = "Mirroring" if mirror_axis else "Extracting"
        results: dict[int, ExtractionResult] = {}
        with open_cache(self.cache_path) as cache, self.progress(stage) as report_progress:
            for index, sha256 in enumerate(samples.hashes):
                if template := cache.get_template(sha256, settings_key):
                    results[index] = template
            uncached_indices = [index for index in range(len(samples)) if index not in results]
            captures = (samples.captures[index] for index in uncached_indices)
            extractions = extract_all(captures, self.profile, self.kind, self.scheduler, mirror_axis)
            for index, (_, result) in zip(uncached_indices, extractions, strict=True):
                results[index] = result
                if isinstance(result, Template):
                    cache.put_template(result, settings_key)
                report_progress(len(results), len(samples))
        return replace(samples, templates=[results[index] for index in range(len(samples))])

    def compute_scores(
        self,
        probes: Samples,
        references: Samples,
        pair_mask: Mask,
        cohorts: Mapping[int, PackedFeatures] | None = None,
    ) -> Floats:
        """Return the (probes, references) scores: -inf outside `pair_mask` and for rejected images.

        With `cohorts`, by probe index, the scores discount sensor patterns as a store's do.
        """
        probe_templates = probes.index_templates()
        reference_templates = references.index_templates()
        cohorts = cohorts or dict.fromkeys(probe_templates, pack_features([]))
        tile_indices = []
        tiles = []
        for columns in batched(reference_templates, TILE_REFERENCE_COUNT, strict=False):
            tile_templates = [reference_templates[column] for column in columns]
            reference_set = ReferenceSet.from_templates(self.profile, tile_templates)
            for rows in batched(probe_templates, TILE_PROBE_COUNT, strict=False):
                tile_index = np.ix_(rows, columns)
                tile_mask = pair_mask[tile_index]
                if tile_mask.any():
                    tile_indices.append(tile_index)
                    tile_probes = [(probe_templates[row], cohorts[row]) for row in rows]
                    tiles.append(_Tile(tile_probes, reference_set, tile_mask))

        scores = np.full(pair_mask.shape, -np.inf, np.float32)
        results = self.map_jobs("Comparing", _score_tile, tiles)
        for tile_index, tile_scores in zip(tile_indices, results, strict=True):
            scores[tile_index] = tile_scores
        return scores


def _score_tile(tile: _Tile) -> Floats:
    scores = np.full(tile.pair_mask.shape, -np.inf, np.float32)
    for row, (probe, column_mask) in enumerate(zip(tile.probes, tile.pair_mask, strict=True)):
        if column_mask.any():
            row_scores = tile.references.score_probe(*probe, column_mask)
            scores[row, column_mask] = row_scores.round(SCORE_DECIMALS)
    return scores
