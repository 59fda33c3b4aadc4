"""Labelled datasets of real palms, split into references (session 1) and probes (later sessions)."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphstore import Capture, Profile, RejectedImage, Template, read_source
from graphstore._utils.arrays import Floats, Ints, Mask
from graphstore._utils.executors import open_workers
from graphstore.index.reference_set import ReferenceSet
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.images import decode_image

from .harness import create_parser

DATASET_NAMES = ("polyu-roi", "polyu-frames", "casia-hands", "tongji-prints", "put")
# Sensors that the first release was not tuned on. The last two have one session.
ALL_DATASET_NAMES = (*DATASET_NAMES, "casia-crops", "coep-hands", "tongji-hands")
# Lower than any real similarity or score, so that a genuine pair with a rejected image counts as an error.
REJECTED_VALUE = -1.0

type ImageTransform = Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class CaptureSet:
    """Labelled captures whose subject ids are integers."""

    captures: list[Capture]

    @property
    def paths(self) -> list[Path]:
        """The image path of each capture."""
        return [capture.path for capture in self.captures]

    @property
    def subjects(self) -> Ints:
        """The subject number of each capture."""
        return np.array([int(capture.label.subject) for capture in self.captures])

    @property
    def hands(self) -> np.ndarray:
        """The hand of each capture."""
        return np.array([capture.label.hand for capture in self.captures])

    def compute_genuine_mask(self, references: CaptureSet) -> Mask:
        """Return a (captures, references) mask of the pairs that show the same palm."""
        return (self.subjects[:, None] == references.subjects) & (self.hands[:, None] == references.hands)

    def extract_templates(
        self, profile: Profile = DEFAULT_PROFILE, transform: ImageTransform | None = None
    ) -> list[Template | None]:
        """Return each capture's template, or None if it is rejected. `transform` is applied first."""

        def extract_template(path: Path) -> Template | None:
            decoded = decode_image(path)
            pixels, sha256 = decoded.pixels, decoded.sha256
            if transform is not None:
                pixels = transform(pixels, np.random.default_rng(int(sha256[:8], 16)))
                pixels = np.ascontiguousarray(np.rint(np.clip(pixels, 0, 1) * 255) / 255, np.float32)
            try:
                return profile.extract(pixels, sha256, colour=decoded.colour if transform is None else None)
            except RejectedImage:
                return None

        with open_workers() as workers:
            return list(workers.map(extract_template, self.paths))


@dataclass(frozen=True)
class Datasets:
    """The datasets in `directory`, each limited to its first `subject_count` subjects unless that is None."""

    directory: Path
    subject_count: int | None = None

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> Datasets:
        """Return the datasets named by the options of `create_dataset_parser`."""
        return cls(options.data_directory, options.subjects)

    def read_captures(self, name: str) -> list[Capture]:
        """Return the captures of dataset `name`, in manifest order."""
        captures = read_source(self.directory / name / "manifest.csv", labelled=True).captures
        subjects = set(list_subjects(captures)[: self.subject_count])
        return [capture for capture in captures if capture.label.subject in subjects]

    def split_sessions(self, name: str) -> tuple[CaptureSet, CaptureSet]:
        """Return the references and the probes of dataset `name`."""
        captures = self.read_captures(name)
        references = [capture for capture in captures if capture.label.session == "1"]
        probes = [capture for capture in captures if capture.label.session != "1"]
        return CaptureSet(references), CaptureSet(probes)

    def list_pairs(self, name: str) -> tuple[CaptureSet, CaptureSet, Mask]:
        """Return the references, the probes and a mask of their pairs. With one session, all are paired."""
        references, probes = self.split_sessions(name)
        if references.captures and probes.captures:
            return references, probes, np.ones((len(probes.captures), len(references.captures)), bool)
        captures = CaptureSet(references.captures + probes.captures)
        return captures, captures, np.tri(len(captures.captures), k=-1, dtype=bool)


def create_dataset_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of DATA and --subjects."""
    parser = create_parser(description)
    parser.add_argument("--subjects", type=int, metavar="N", help="use the first N subjects of each dataset")
    return parser


def list_subjects(captures: Sequence[Capture]) -> list[str]:
    """Return the distinct subject ids, in order of first occurrence."""
    return list(dict.fromkeys(capture.label.subject for capture in captures))


def compute_similarity_matrix(
    probes: Sequence[Template | None],
    references: Sequence[Template | None],
    pair_mask: Mask | None = None,
    profile: Profile = DEFAULT_PROFILE,
) -> Floats:
    """Return the (probes, references) similarities of the first search, or NaN outside `pair_mask`."""

    def compute_row(reference_set: ReferenceSet, probe: Template, selection: Mask) -> Floats:
        return profile.scorer.compute_similarities(probe.graph, reference_set.features.select(selection))

    return _compute_matrix(probes, references, pair_mask, profile, compute_row)


def compute_score_matrix(
    probes: Sequence[Template | None], references: Sequence[Template | None], pair_mask: Mask | None = None
) -> Floats:
    """Return the scores that `graphstore compare` prints, with NaN where `pair_mask` is false."""

    def compute_row(reference_set: ReferenceSet, probe: Template, selection: Mask) -> Floats:
        return reference_set.score_probe(probe, selection=selection)

    return _compute_matrix(probes, references, pair_mask, DEFAULT_PROFILE, compute_row)


def _compute_matrix(
    probes: Sequence[Template | None],
    references: Sequence[Template | None],
    pair_mask: Mask | None,
    profile: Profile,
    compute_row: Callable[[ReferenceSet, Template, Mask], Floats],
) -> Floats:
    if pair_mask is None:
        pair_mask = np.ones((len(probes), len(references)), bool)
    columns = np.flatnonzero([reference is not None for reference in references])
    reference_set = ReferenceSet.from_templates(profile, [references[column] for column in columns])

    def fill_row(probe_index: int) -> Floats:
        row = np.where(pair_mask[probe_index], REJECTED_VALUE, np.nan)
        if (probe := probes[probe_index]) is not None:
            selection = pair_mask[probe_index, columns]
            row[columns[selection]] = compute_row(reference_set, probe, selection)
        return row

    with open_workers() as workers:
        return np.array(list(workers.map(fill_row, range(len(probes)))))


def sample_pairs(pair_mask: Mask, pair_count: int) -> Mask:
    """Return a seeded sample of about `pair_count` of the true cells of `pair_mask`."""
    return pair_mask & (np.random.default_rng(0).random(pair_mask.shape) < pair_count / pair_mask.sum())
