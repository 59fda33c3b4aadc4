"""The cache files that make searches fast. Their checksums are verified before any use.

`index.faiss` holds an `IndexState` without its segments, and is replaced atomically. Each segment is an
immutable file that is memory-mapped. `sketches.bin` holds the features; any process appends to it.
"""

import json
import mmap
import os
import secrets
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from .._utils.arrays import Bytes, Mask
from .._utils.files import open_atomic, open_private, write_text_atomic
from ..matching.cohort import create_cohort_keys
from ..matching.features import PackedFeatures, pack_features
from ..model.template import StoredTemplate
from .segment import ID_DTYPE, Segment
from .state import ROW_DTYPE, IndexState, Rows
from .vector_index import VectorIndex

MAGIC = b"graphstore index 3\n"
OBSOLETE_MAGICS = b"graphstore index 1\n", b"graphstore index 2\n"
SEGMENT_FILE_NAME = "segment-{}.bin"
EPOCH_FILE_NAME = "cache-epoch"
MAX_ZERO_WRITE_SIZE = 2**20
CRC_BYTES = 4
# Features start at multiples of this, so that a matcher may view them as wider integers.
FEATURE_ALIGNMENT = 8


class CorruptIndexError(Exception):
    """The index file or a segment's file is truncated or altered, or the latter is missing."""


@dataclass(frozen=True)
class IndexCache:
    """The cache files in `directory`. Failed writes are ignored: missing data is fetched from Neo4j again."""

    directory: Path
    epoch: str = ""  # replaced by each erasure in place; data that was read in an earlier one is not written

    @classmethod
    def open(cls, directory: Path) -> IndexCache:
        """Return the cache in `directory`, with its current epoch."""
        with suppress(OSError):
            return cls(directory, (directory / EPOCH_FILE_NAME).read_text(errors="replace"))
        return cls(directory)

    def begin_epoch(self) -> IndexCache:
        """Return the cache with a new epoch, which supersedes this one's. Raises OSError."""
        write_text_atomic(self.directory / EPOCH_FILE_NAME, secrets.token_hex(8))
        return IndexCache.open(self.directory)

    @property
    def index_path(self) -> Path:
        """The file that holds the `IndexState`."""
        return self.directory / "index.faiss"

    @property
    def feature_path(self) -> Path:
        """The file that holds the features."""
        return self.directory / "sketches.bin"

    def load_state(self, loaded_segments: Iterable[Segment] = ()) -> IndexState | None:
        """Return the saved state, if there is one. Raises CorruptIndexError.

        Any of `loaded_segments` that it needs is not read again.
        """
        try:
            content = self.index_path.read_bytes()
        except OSError:
            return None
        if content.startswith(OBSOLETE_MAGICS):
            return None
        body = memoryview(content)[:-CRC_BYTES]
        if not content.startswith(MAGIC) or zlib.crc32(body).to_bytes(CRC_BYTES) != content[-CRC_BYTES:]:
            raise CorruptIndexError
        offset = content.index(b"\n", len(MAGIC)) + 1
        header = json.loads(content[len(MAGIC) : offset])
        rows = np.frombuffer(body, ROW_DTYPE, header["rows"], offset).copy()
        offset += rows.nbytes
        tail_ids = np.frombuffer(body, ID_DTYPE, header["tail"], offset).copy()
        offset += tail_ids.nbytes
        tail_vectors = np.frombuffer(body, np.float32, offset=offset).reshape(-1, header["dimension"]).copy()
        loaded = {segment.name: segment for segment in loaded_segments}
        segments = tuple(
            loaded.get(name) or self._map_segment(name, size, header["dimension"])
            for name, size in header["segments"].items()
        )
        vectors = VectorIndex.create(segments, tail_ids, tail_vectors)
        return IndexState.create(header["origin"], header["basis"], rows, vectors)

    def save_state(self, state: IndexState) -> IndexState:
        """Replace the saved state, and return `state` with its segments mapped from their files.

        Calls for one directory must not overlap, since each deletes the segments that it does not use.
        """
        with suppress(OSError, CorruptIndexError):
            segments = tuple(map(self._save_segment, state.vectors.segments))
            state = replace(state, vectors=replace(state.vectors, segments=segments))
            self._write_index_file(state)
            self._remove_segment_files(kept=segments)
        return state

    def purge(self, state: IndexState) -> IndexState:
        """As `save_state`, and remove from the files all that is not part of `state`. Raises OSError."""
        self._remove_index_files(kept=state.vectors.segments)
        rows = state.rows[state.rows["size"] > 0]
        rows = rows[np.argsort(rows["start"])]
        with suppress(FileNotFoundError), self.feature_path.open("r+b") as file:
            gap_starts = np.concatenate([[0], np.maximum.accumulate(rows["start"] + rows["size"])])
            gap_stops = np.concatenate([rows["start"], [file.seek(0, os.SEEK_END)]])
            is_gap = gap_stops - gap_starts >= FEATURE_ALIGNMENT  # anything shorter is padding
            for start, stop in zip(gap_starts[is_gap].tolist(), gap_stops[is_gap].tolist(), strict=True):
                file.seek(start)
                for offset in range(start, stop, MAX_ZERO_WRITE_SIZE):
                    file.write(bytes(min(stop - offset, MAX_ZERO_WRITE_SIZE)))
            file.flush()
            os.fsync(file.fileno())
        return self.save_state(state)

    def get_file_version(self) -> tuple[int, int] | None:
        """Return a value that changes whenever the index file does."""
        with suppress(OSError):
            status = self.index_path.stat()
            return status.st_mtime_ns, status.st_size
        return None

    def clear(self) -> None:
        """As `delete_files`, but ignore a failure."""
        with suppress(OSError):
            self.delete_files()

    def delete_files(self) -> None:
        """Delete the index and the features. Raises OSError."""
        self._remove_index_files(kept=())
        self.feature_path.unlink(missing_ok=True)

    def append_features(self, batch: Sequence[StoredTemplate], features: Sequence[Bytes]) -> Rows:
        """Append each template's features, and return the templates' rows."""
        padded = [array.tobytes() + bytes(-len(array) % FEATURE_ALIGNMENT) for array in features]
        content, start = b"".join(padded), 0
        with suppress(OSError), open(self.feature_path, "ab", buffering=0, opener=open_private) as file:
            file.write(content)
            start = max(file.tell() - len(content), 0)
        rows = np.zeros(len(features), ROW_DTYPE)
        rows["seq"] = [stored.seq for stored in batch]
        rows["nonce"] = [stored.nonce for stored in batch]
        rows["cohort_key"] = create_cohort_keys((stored.label, stored.template) for stored in batch)
        rows["start"] = np.cumsum([start, *map(len, padded)])[:-1]
        rows["size"] = [len(array) for array in features]
        rows["crc"] = [zlib.crc32(array.data) for array in features]
        return rows

    def read_features(self, rows: Rows) -> tuple[PackedFeatures, Mask]:
        """Return the features of `rows`, and which of them have the right checksum."""
        if not len(rows):
            return pack_features([]), np.empty(0, np.bool_)
        file_offsets, sizes = rows["start"], rows["size"].astype(np.int64)
        padded_sizes = sizes + -sizes % FEATURE_ALIGNMENT
        buffer_offsets = np.concatenate([[0], np.cumsum(padded_sizes)])
        data = np.zeros(buffer_offsets[-1], np.uint8)
        buffer = data.data
        # Adjacent features take one read. A memory map would crash the process if the file were truncated.
        has_gap = file_offsets[1:] != (file_offsets + padded_sizes)[:-1]
        run_starts = np.flatnonzero(np.concatenate([[True], has_gap, [True]]))
        runs = zip(
            pairwise(buffer_offsets[run_starts].tolist()), file_offsets[run_starts[:-1]].tolist(), strict=True
        )
        with suppress(OSError), self.feature_path.open("rb", buffering=0) as file:
            for (start, stop), file_offset in runs:
                os.preadv(file.fileno(), [buffer[start:stop]], file_offset)
        spans = np.column_stack([buffer_offsets[:-1], buffer_offsets[:-1] + sizes])
        crcs = np.array([zlib.crc32(buffer[start:stop]) for start, stop in spans.tolist()])
        return PackedFeatures(data, spans), crcs == rows["crc"]

    def _write_index_file(self, state: IndexState) -> None:
        vectors = state.vectors
        header = {
            "origin": state.cache_key,
            "basis": state.basis_digest,
            "rows": len(state.rows),
            "tail": len(vectors.tail_ids.values),
            "dimension": vectors.dimension,
            "segments": {segment.name: len(segment) for segment in vectors.segments},
        }
        arrays = state.rows, vectors.tail_ids.values, vectors.tail_vectors.values
        crc = 0
        with open_atomic(self.index_path) as file:
            for part in MAGIC, json.dumps(header).encode(), b"\n", *(array.tobytes() for array in arrays):
                file.write(part)
                crc = zlib.crc32(part, crc)
            file.write(crc.to_bytes(CRC_BYTES))

    def _get_segment_path(self, name: str) -> Path:
        return self.directory / SEGMENT_FILE_NAME.format(name)

    def _save_segment(self, segment: Segment) -> Segment:
        path = self._get_segment_path(segment.name)
        if segment.is_mapped and path.exists():
            return segment
        with open_atomic(path) as file:
            file.writelines(segment.parts)
        return self._map_segment(segment.name, len(segment), segment.vectors.shape[1])

    def _map_segment(self, name: str, size: int, dimension: int) -> Segment:
        try:
            with self._get_segment_path(name).open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            segment = Segment.from_mapping(mapping, size, dimension)
        except (OSError, ValueError) as error:
            raise CorruptIndexError from error
        if segment.name != name:  # it includes the checksum
            raise CorruptIndexError
        return segment

    def _remove_index_files(self, kept: Iterable[Segment]) -> None:
        self.index_path.unlink(missing_ok=True)
        for path in self.directory.glob(".*.part"):  # of an `open_atomic` that was killed
            path.unlink(missing_ok=True)
        self._remove_segment_files(kept)

    def _remove_segment_files(self, kept: Iterable[Segment]) -> None:
        """A process that has mapped one of the files keeps its content."""
        kept_paths = {self._get_segment_path(segment.name) for segment in kept}
        for path in set(self.directory.glob(SEGMENT_FILE_NAME.format("*"))) - kept_paths:
            path.unlink(missing_ok=True)
