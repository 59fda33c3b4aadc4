"""Temporary storage for the templates of a source, between extraction and enrolment."""

import pickle
import tempfile
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .._utils.arrays import Bytes
from ..errors import StoreUnavailable
from ..index.gallery_scorer import PendingTemplates
from ..matching.cohort import COHORT_KEY_DTYPE, create_cohort_keys
from ..model.template import StoredTemplate, Template, TemplateMetadata
from ..profiles import Profile

# Pending templates are numbered from here, so that they and stored templates share one key space.
FIRST_PENDING_SEQ = 2**62
MAX_IN_MEMORY_BYTES = 8_000_000


class TemplateSpool(Mapping[int, StoredTemplate]):
    """Pending templates by seq. Beyond `MAX_IN_MEMORY_BYTES` they go to a private, unlinked file.

    Reads are thread-safe.

    Attributes:
        entries: The metadata of each template, in order of insertion.
    """

    def __init__(self, profile: Profile, directory: Path | None = None) -> None:
        self.entries: list[TemplateMetadata] = []
        self._profile = profile
        self._directory = str(directory or tempfile.gettempdir())
        self._file = tempfile.SpooledTemporaryFile(MAX_IN_MEMORY_BYTES, dir=self._directory)  # noqa: SIM115
        self._offsets = array("q", [0])  # two records per template: its features, and its pickle
        self._cohort_keys = bytearray()
        self._lock = threading.Lock()

    def append(self, stored: StoredTemplate) -> None:
        """Add a template under the next pending seq. Raises StoreUnavailable if it cannot be written."""
        stored = replace(stored, seq=FIRST_PENDING_SEQ + len(self))
        features = self._profile.scorer.encode_features(stored.template.graph)
        try:
            self._file.seek(self._offsets[-1])
            for record in features.tobytes(), pickle.dumps(stored):
                self._offsets.append(self._offsets[-1] + self._file.write(record))
            self._file.flush()
        except OSError as error:
            raise StoreUnavailable(
                f"Cannot write a temporary file in {self._directory}: {error}. No data is lost: "
                "free some space and retry.",
                code="disk_full",
                path=self._directory,
            ) from error
        self.entries.append(stored.to_metadata())
        self._cohort_keys += create_cohort_keys([(stored.label, stored.template)]).tobytes()

    def get_entry(self, seq: int) -> TemplateMetadata:
        """Return the metadata of one template."""
        return self.entries[seq - FIRST_PENDING_SEQ]

    def read_features(self, seq: int) -> Bytes:
        """Return the matcher's features of one template."""
        return np.frombuffer(self._read_record(2 * (seq - FIRST_PENDING_SEQ)), np.uint8)

    def load_template(self, seq: int) -> Template:
        """Return one template, without its label."""
        return self[seq].template

    def export_templates(self, seqs: Iterable[int]) -> Callable[[int], Template]:
        """Return a picklable `load_template` for `seqs` alone. Decoding is left to its caller."""
        return partial(_decode_template, {seq: self._read_pickle(seq) for seq in seqs})

    def create_pending_templates(self) -> PendingTemplates:
        """Return the templates so far, as a `GalleryScorer` reads them."""
        keys = np.frombuffer(bytes(self._cohort_keys), COHORT_KEY_DTYPE)
        return PendingTemplates(FIRST_PENDING_SEQ, keys, self.read_features)

    def close(self) -> None:
        """Discard the templates."""
        with suppress(OSError):  # on a full disk, the flush fails again
            self._file.close()

    def __getitem__(self, seq: int) -> StoredTemplate:
        if seq not in self:
            raise KeyError(seq)
        stored: StoredTemplate = pickle.loads(self._read_pickle(seq))
        return stored

    def __contains__(self, seq: object) -> bool:
        return isinstance(seq, int) and 0 <= seq - FIRST_PENDING_SEQ < len(self)

    def __iter__(self) -> Iterator[int]:
        return (entry.seq for entry in self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def _read_pickle(self, seq: int) -> bytes:
        return self._read_record(2 * (seq - FIRST_PENDING_SEQ) + 1)

    def _read_record(self, index: int) -> bytes:
        start, stop = self._offsets[index : index + 2]
        with self._lock:
            self._file.seek(start)
            return self._file.read(stop - start)


def _decode_template(pickles: Mapping[int, bytes], seq: int) -> Template:
    stored: StoredTemplate = pickle.loads(pickles[seq])
    return stored.template
