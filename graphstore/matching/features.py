"""The matcher interface. A template's features are the bytes that a matcher derives from its graph."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._utils.arrays import Bytes, Floats, Ints, Mask
from ..model.graph import VeinGraph


class Matcher(Protocol):
    """Registers vein graphs and computes their raw similarity."""

    def encode_features(self, graph: VeinGraph) -> Bytes:
        """Return what scoring needs of a reference. It depends on `graph` alone, so it may be cached."""

    def compute_similarities(self, probe: VeinGraph, data: Bytes, spans: Ints) -> Floats:
        """Return the raw similarity to each reference `data[spans[i, 0] : spans[i, 1]]`, on one thread."""

    def register(self, probe: VeinGraph, reference: VeinGraph) -> Floats:
        """Return the probe's vertices in the reference's coordinates, (V, 2)."""


class PackedFeatures(NamedTuple):
    """The features of several references in one buffer."""

    data: Bytes
    spans: Ints  # (n, 2): each reference's start and stop in `data`

    def select(self, selection: Ints | Mask | slice) -> PackedFeatures:
        """Return a subset of the references, without copying `data`."""
        return PackedFeatures(self.data, self.spans[selection])

    def unpack(self) -> list[Bytes]:
        """Return a copy of each reference's features."""
        return [self.data[start:stop].copy() for start, stop in self.spans.tolist()]


def pack_features(features: Sequence[Bytes]) -> PackedFeatures:
    """Concatenate the features of several references."""
    offsets = np.cumsum([0, *map(len, features)])
    data = np.concatenate([np.empty(0, np.uint8), *features])
    return PackedFeatures(data, np.column_stack([offsets[:-1], offsets[1:]]))
