"""The palms and non-palms of the benchmark, reduced to the features of the palm check."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from graphstore import ImageKind, RejectedImage, generate_palm_image
from graphstore._utils.arrays import Floats
from graphstore._utils.executors import open_workers
from graphstore.extraction.palm_check import compute_palm_features
from graphstore.extraction.quality import measure_texture
from graphstore.extraction.roi.localisation import locate_palm, locate_regions
from graphstore.extraction.roi.region import Roi
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.images import read_image

from ..datasets import Datasets
from .negatives import GENERATORS, add_glove, generate_view
from .transforms import PALM_ALTERATIONS, quantise_image, resize_image, simulate_other_sensor

UNALTERED = "unaltered"
GENERATED = "generated"
# The `kind` argument of a view of a non-palm is one of these.
KIND_CHOICES: tuple[ImageKind | None, ...] = (None, None, None, "crop", "crop", "crop", "crop", "frame")
MAX_PICTURE_SIDE = 700  # of the short side, before views are cut
MAX_ALTERATION_COUNT = 4  # of one palm
GLOVE_PROBABILITY = 0.3  # for each alteration of a real hand
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")


@dataclass(frozen=True)
class Sample:
    """One image."""

    source: str  # a dataset, a directory of pictures, or a generator
    variant: str  # UNALTERED, or what was done to the image
    is_palm: bool
    # The features of each region that reaches the palm check. The image is accepted if one of them passes.
    regions: list[dict[str, float]]
    is_located: bool = True  # False if an alteration changed the kind of a palm's image, and so its region


def measure_palms(datasets: Datasets, count: int, seed: int) -> list[Sample]:
    """Return every dataset and generated palms, with about `count` alterations of each, and gloved hands."""
    jobs = []
    for manifest in sorted(datasets.directory.glob("*/manifest.csv")):
        name = manifest.parent.name
        captures = datasets.read_captures(name)
        stride = max(1, len(captures) // count)
        alteration_count = min(MAX_ALTERATION_COUNT, math.ceil(count / len(captures)))
        for index, capture in enumerate(captures):
            load_image = partial(_read_pixels, capture.path)
            jobs.append(partial(_measure_palm, name, load_image, 0 if index % stride else alteration_count))
    for kind in get_args(ImageKind):
        for palm in range(count if kind == "crop" else count // 4):
            load_image = partial(_generate_pixels, palm, seed, kind)
            jobs.append(partial(_measure_palm, GENERATED, load_image, 1))
    return _run_jobs(jobs, seed, "palms")


def measure_non_palms(directory: Path, view_count: int, count: int, seed: int) -> list[Sample]:
    """Return each picture under `directory` with `view_count` views, and about `count` per generator."""
    paths = sorted(path for path in directory.rglob("*") if path.suffix.lower() in PICTURE_SUFFIXES)
    jobs = [partial(_measure_picture, path, view_count) for path in paths]
    for name in GENERATORS:
        # Blurred noise has the widest range of parameters, and a glove takes longest.
        image_count = {"blurred noise": 2 * count, "clouds": count}.get(name, count // 3)
        jobs += [partial(_measure_generated, name)] * image_count
    return _run_jobs(jobs, seed, "non-palms")


def _run_jobs(
    jobs: Iterable[Callable[[np.random.Generator], list[Sample]]], seed: int, stream_name: str
) -> list[Sample]:
    def run_job(indexed_job: tuple[int, Callable[[np.random.Generator], list[Sample]]]) -> list[Sample]:
        index, job = indexed_job
        return job(np.random.default_rng([zlib.crc32(stream_name.encode()), seed, index]))

    with open_workers() as workers:
        return list(itertools.chain.from_iterable(workers.map(run_job, enumerate(jobs))))


def _read_pixels(path: Path) -> Floats:
    return read_image(path)[0]


def _generate_pixels(palm: int, seed: int, kind: ImageKind) -> Floats:
    return generate_palm_image(palm, seed=seed, kind=kind) / np.float32(255)


def _measure_palm(
    source: str, load_image: Callable[[], Floats], alteration_count: int, rng: np.random.Generator
) -> list[Sample]:
    pixels = load_image()
    samples = [Sample(source, UNALTERED, True, _measure_regions(_locate_regions(pixels)))]
    if not alteration_count or not samples[0].regions:
        return samples
    roi = locate_palm(pixels)
    for _ in range(alteration_count):
        # Noise, overlays and marks resemble non-palms most, so they are drawn more often.
        for variant in ("noise", str(rng.choice([*PALM_ALTERATIONS, "overlay", "mark"]))):
            rois = _locate_regions(PALM_ALTERATIONS[variant](pixels, rng))
            is_located = bool(rois) and rois[0].kind == roi.kind
            samples.append(Sample(source, variant, True, _measure_regions(rois), is_located))
        if source == GENERATED:
            continue
        for _ in range(2):
            rois = _locate_regions(simulate_other_sensor(pixels, roi, rng), "crop")
            samples.append(Sample(source, "other sensor", True, _measure_regions(rois)))
        if roi.kind == "hand" and rng.random() < GLOVE_PROBABILITY:
            rois = _locate_regions(add_glove(pixels, rng))
            samples.append(Sample("glove on a real hand", GENERATED, False, _measure_regions(rois)))
    return samples


def _measure_picture(path: Path, view_count: int, rng: np.random.Generator) -> list[Sample]:
    picture = _read_pixels(path)
    samples = [Sample(path.parent.name, UNALTERED, False, _measure_regions(_locate_regions(picture)))]
    picture = resize_image(picture, min(1, MAX_PICTURE_SIDE / min(picture.shape)))
    for _ in range(view_count):
        rois = _locate_regions(generate_view(picture, rng), _draw_kind(rng))
        samples.append(Sample(path.parent.name, "view", False, _measure_regions(rois)))
    return samples


def _measure_generated(name: str, rng: np.random.Generator) -> list[Sample]:
    rois = _locate_regions(GENERATORS[name](rng), None if name == "glove" else _draw_kind(rng))
    return [Sample(name, GENERATED, False, _measure_regions(rois))]


def _draw_kind(rng: np.random.Generator) -> ImageKind | None:
    return KIND_CHOICES[rng.integers(len(KIND_CHOICES))]


def _locate_regions(pixels: Floats, kind: ImageKind | None = None) -> list[Roi]:
    """Return the regions that can make an image acceptable."""
    try:
        rois = locate_regions(quantise_image(pixels), kind, DEFAULT_PROFILE.pipeline.roi)
    except RejectedImage:
        return []
    return [roi for roi in rois if not roi.is_fallback]


def _measure_regions(rois: Iterable[Roi]) -> list[dict[str, float]]:
    regions = []
    for roi in rois:
        with suppress(RejectedImage):
            regions.append(compute_palm_features(roi, measure_texture(roi, DEFAULT_PROFILE.pipeline.quality)))
    return regions
