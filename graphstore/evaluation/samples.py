"""A labelled collection as parallel arrays, without duplicate files."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Ints, Mask
from .._utils.text import format_count, get_natural_sort_key
from ..errors import InputError, RejectedImage
from ..model.label import Label, may_be_same_hand
from ..model.template import Template
from ..model.types import Hand
from ..sources.collection import Capture
from ..sources.images import read_file
from .schema import Duplicate, Rejection

ExtractionResult = Template | RejectedImage


@dataclass(frozen=True, eq=False)
class Samples:
    """Images in order of session, palm and sample. Every field has one element per image.

    Subject, palm and session indices start at 0, and a subset keeps those of the whole collection.
    """

    captures: Sequence[Capture]
    labels: Sequence[Label]
    hashes: Sequence[str]  # the SHA-256 of each file
    subject_index: Ints
    palm_index: Ints
    session_index: Ints
    hand: NDArray[np.str_]
    templates: Sequence[ExtractionResult] = ()  # empty before extraction

    def __len__(self) -> int:
        return len(self.captures)

    def __getitem__(self, selection: Mask | Ints) -> Samples:
        indices = np.arange(len(self))[selection].tolist()
        return Samples(
            captures=[self.captures[index] for index in indices],
            labels=[self.labels[index] for index in indices],
            hashes=[self.hashes[index] for index in indices],
            subject_index=self.subject_index[selection],
            palm_index=self.palm_index[selection],
            session_index=self.session_index[selection],
            hand=self.hand[selection],
            templates=[self.templates[index] for index in indices] if self.templates else (),
        )

    @property
    def subject_count(self) -> int:
        """The number of distinct subjects."""
        return len(np.unique(self.subject_index))

    @property
    def palm_count(self) -> int:
        """The number of distinct palms."""
        return len(np.unique(self.palm_index))

    @property
    def has_template(self) -> Mask:
        """Whether extraction succeeded for each image."""
        return np.array([isinstance(result, Template) for result in self.templates], bool)

    @property
    def sample_index(self) -> Ints:
        """Each image's index among the images of its palm and session."""
        keys = self._session_palm_keys
        return np.arange(len(self)) - np.searchsorted(keys, keys)

    @property
    def sample_count(self) -> Ints:
        """For each image, the number of images of its palm and session."""
        keys = self._session_palm_keys
        return np.searchsorted(keys, keys, "right") - np.searchsorted(keys, keys)

    @property
    def _session_palm_keys(self) -> Ints:
        return self.session_index.astype(np.int64) << 32 | self.palm_index

    def index_templates(self) -> dict[int, Template]:
        """Return the templates by image index, without the rejected images."""
        return {index: result for index, result in enumerate(self.templates) if isinstance(result, Template)}

    def list_rejections(self) -> list[Rejection]:
        """Return the name of each rejected image, with the reason."""
        return [
            Rejection(path=capture.name, reason=str(result))
            for capture, result in zip(self.captures, self.templates, strict=True)
            if isinstance(result, RejectedImage)
        ]

    def compute_digest(self) -> str:
        """Return a SHA-256 of the images' contents and labels, independent of their paths and order."""
        lines = sorted(
            json.dumps([sha256, label.subject, label.hand, label.session, label.sample])
            for sha256, label in zip(self.hashes, self.labels, strict=True)
        )
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def find_genuine_pairs(probes: Samples, references: Samples) -> Mask:
    """Return a (probes, references) mask of the pairs that have the same subject and hand."""
    return np.equal.outer(probes.palm_index, references.palm_index)


def find_impostor_pairs(probes: Samples, references: Samples) -> Mask:
    """Return a (probes, references) mask of the pairs that cannot be of the same palm.

    Pairs with a rejected image are excluded, because they would lower the measured FMR.
    """
    may_share_palm = np.equal.outer(probes.subject_index, references.subject_index)
    for hand in get_args(Hand):
        compatible_hands = [other for other in get_args(Hand) if may_be_same_hand(hand, other)]
        may_share_palm[probes.hand == hand] &= np.isin(references.hand, compatible_hands)
    has_templates = np.logical_and.outer(probes.has_template, references.has_template)
    return np.asarray(has_templates & ~may_share_palm)


def read_samples(captures: Iterable[Capture]) -> tuple[Samples, list[Duplicate]]:
    """Return the labelled `captures` as samples without templates, and the duplicate files that were dropped.

    Raises:
        InputError: Some labels have a session and others do not.
    """
    originals: dict[str, Capture] = {}
    rows: list[tuple[Label, Capture, str]] = []
    duplicates = []
    for capture in captures:
        sha256 = _hash_file(capture)
        if sha256 in originals:
            duplicates.append(Duplicate(path=capture.name, copy_of=originals[sha256].name))
        elif capture.label:
            rows.append((capture.label, capture, sha256))
            if sha256:
                originals[sha256] = capture
    rows.sort(key=lambda row: _get_sort_key(row[0]))
    labels, unique_captures, hashes = zip(*rows, strict=True)
    samples = Samples(
        captures=unique_captures,
        labels=labels,
        hashes=hashes,
        subject_index=_assign_indices(label.subject for label in labels),
        palm_index=_assign_indices((label.subject, label.hand) for label in labels),
        session_index=_assign_session_indices(labels),
        hand=np.array([label.hand for label in labels]),
    )
    return samples[np.lexsort((samples.palm_index, samples.session_index))], duplicates


def _hash_file(capture: Capture) -> str:
    """Return the file's SHA-256. An unreadable file, which extraction will reject, has an empty hash."""
    try:
        return hashlib.sha256(read_file(capture.path)).hexdigest()
    except RejectedImage:
        return ""


def _get_sort_key(label: Label) -> tuple[list[str | int], Hand, list[str | int]]:
    return get_natural_sort_key(label.subject), label.hand, get_natural_sort_key(label.sample or "")


def _assign_indices(keys: Iterable[Hashable]) -> Ints:
    """Number the distinct `keys` in order of first occurrence."""
    indices: dict[Hashable, int] = {}
    return np.array([indices.setdefault(key, len(indices)) for key in keys], np.int32)


def _assign_session_indices(labels: Sequence[Label]) -> Ints:
    """Number the sessions in natural order, or per subject unless most subjects attended the first."""
    missing_count = sum(label.session is None for label in labels)
    if 0 < missing_count < len(labels):
        raise InputError(
            f"The session is missing for {format_count(missing_count, 'image')}. "
            "Label the session of every image or of none.",
            code="missing_session",
            missing_count=missing_count,
        )
    # Natural sort keys make the sessions `01` and `1` equal.
    keys = [tuple(get_natural_sort_key((label.session or "").casefold())) for label in labels]
    index_by_key = {key: index for index, key in enumerate(sorted(set(keys)))}
    global_indices = [index_by_key[key] for key in keys]

    sessions_by_subject: dict[str, set[int]] = defaultdict(set)
    for label, index in zip(labels, global_indices, strict=True):
        sessions_by_subject[label.subject].add(index)
    first_session_subject_count = sum(0 in sessions for sessions in sessions_by_subject.values())
    if 2 * first_session_subject_count > len(sessions_by_subject):
        return np.array(global_indices)
    return np.array(
        [
            sorted(sessions_by_subject[label.subject]).index(index)
            for label, index in zip(labels, global_indices, strict=True)
        ]
    )
