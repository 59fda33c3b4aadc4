"""A read-only scan of a local Neo4j's record files for residue: bytes of values that no longer exist.

Neo4j frees a record by clearing a flag, and a record that it reuses keeps whatever the new value does not
cover. The scan needs no copy of the deleted values, since it accepts nothing but zeros in those bytes.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..._utils.arrays import Bytes
from ..._utils.jit import kernel

# The layout of the format `record-aligned-1.1`, whose integers are big-endian. No record spans two pages.
RECORD_FORMAT = "record-aligned-1.1"
PAGE_SIZE = 8192
PAGES_PER_READ = 256
MAX_LISTED_COUNT = 20_000
RELATIONSHIP_RECORD_SIZE = 34
PROPERTY_RECORD_SIZE, PROPERTY_HEADER_SIZE, BLOCK_COUNT = 41, 9, 4
DYNAMIC_RECORD_SIZE, DYNAMIC_HEADER_SIZE, DYNAMIC_IN_USE_FLAG = 128, 8, 0x10
DYNAMIC_DATA_SIZE = DYNAMIC_RECORD_SIZE - DYNAMIC_HEADER_SIZE
BYTE_ARRAY_HEADER = 2, 8, 8  # precedes the elements of a byte array, so filler leaves it behind

LONG_TYPE, DOUBLE_TYPE, SHORT_STRING_TYPE, SHORT_ARRAY_TYPE, POINT_TYPE, TEMPORAL_TYPE = 6, 8, 11, 12, 13, 14
DATE_TYPE, LOCAL_TIME_TYPE, LOCAL_DATE_TIME_TYPE, TIME_TYPE, DURATION_TYPE = 1, 2, 3, 4, 6
SHORT_STRING_HEADER_BITS, SHORT_ARRAY_HEADER_BITS = 39, 44
BITS_PER_CHARACTER = 8, 4, 4, 5, 5, 5, 6, 6, 6, 7, 8, 4, 4  # by the encoding of a short string

# The states of a record.
UNWRITTEN, FREE_CLEAN, FREE_RESIDUE, LIVE_CLEAN, LIVE_RESIDUE = range(5)


@dataclass(frozen=True)
class FileScan:
    """The state of one record file."""

    free_count: int  # of the records that Neo4j will reuse before it extends the file
    free_residue_count: int
    live_residue_count: int
    live_residue_ids: list[int] = field(repr=False)  # all of them, unless there are over `MAX_LISTED_COUNT`


@dataclass(frozen=True)
class RecordScan:
    """The state of each file that holds values or the edges of graphs."""

    relationships: FileScan
    properties: FileScan
    strings: FileScan
    arrays: FileScan

    @property
    def has_free_residue(self) -> bool:
        """Whether a free record holds residue."""
        return any(file.free_residue_count for file in self.files)

    @property
    def live_residue_count(self) -> int:
        """The number of records that are in use and hold residue."""
        return sum(file.live_residue_count for file in self.files)

    @property
    def files(self) -> tuple[FileScan, ...]:
        """The fields, in order."""
        return self.relationships, self.properties, self.strings, self.arrays


def scan_records(database_path: Path) -> RecordScan:
    """Scan the files in `database_path`, which hold the transactions up to the last checkpoint at least."""
    names = "relationshipstore.db", "propertystore.db", "propertystore.db.strings", "propertystore.db.arrays"
    sizes = RELATIONSHIP_RECORD_SIZE, PROPERTY_RECORD_SIZE, DYNAMIC_RECORD_SIZE, DYNAMIC_RECORD_SIZE
    classifiers = _classify_relationships, _classify_properties, _classify_dynamic, _classify_dynamic
    paths = [database_path / f"neostore.{name}" for name in names]
    with ThreadPoolExecutor(len(paths)) as executor:
        return RecordScan(*executor.map(_scan_file, paths, sizes, classifiers))


def _scan_file(path: Path, record_size: int, classify_records: Callable[[Bytes], Bytes]) -> FileScan:
    state_counts = np.zeros(LIVE_RESIDUE + 1, np.int64)
    record_count = written_end = 0
    live_residue_ids: list[int] = []
    pages = np.empty((PAGES_PER_READ, PAGE_SIZE), np.uint8)
    with path.open("rb") as file:
        while page_count := file.readinto(pages.data) // PAGE_SIZE:
            states = classify_records(pages[:page_count])
            state_counts += np.bincount(states, minlength=len(state_counts))
            if len(live_residue_ids) < state_counts[LIVE_RESIDUE] <= MAX_LISTED_COUNT:
                live_residue_ids += (np.flatnonzero(states == LIVE_RESIDUE) + record_count).tolist()
            if states.any():
                written_end = record_count + len(states) - int((states[::-1] != UNWRITTEN).argmax())
            record_count += page_count * (PAGE_SIZE // record_size)
    live_count = state_counts[LIVE_CLEAN] + state_counts[LIVE_RESIDUE]
    return FileScan(
        int(written_end - live_count),
        int(state_counts[FREE_RESIDUE]),
        int(state_counts[LIVE_RESIDUE]),
        live_residue_ids,
    )


@kernel
def _classify_relationships(pages: Bytes) -> Bytes:
    """A free record still names its two nodes, which gives a graph's topology. Filler consists of loops."""
    states = np.empty((len(pages), PAGE_SIZE // RELATIONSHIP_RECORD_SIZE), np.uint8)
    for page, index in np.ndindex(states.shape):
        data, start = pages[page], index * RELATIONSHIP_RECORD_SIZE
        if data[start] & 1:
            states[page, index] = LIVE_CLEAN
        elif _read_integer(data, start + 1, 4) != _read_integer(data, start + 5, 4):
            states[page, index] = FREE_RESIDUE
        else:
            is_written = _has_set_bit(data, start, start + RELATIONSHIP_RECORD_SIZE)
            states[page, index] = FREE_CLEAN if is_written else UNWRITTEN
    return states.ravel()


@kernel
def _classify_properties(pages: Bytes) -> Bytes:
    """A record has four blocks. Its values are followed by a zero block, and the rest is residue."""
    states = np.empty((len(pages), PAGE_SIZE // PROPERTY_RECORD_SIZE), np.uint8)
    for page, index in np.ndindex(states.shape):
        data, start = pages[page], index * PROPERTY_RECORD_SIZE
        blocks_start, used_count = start + PROPERTY_HEADER_SIZE, 0
        while used_count < BLOCK_COUNT:
            block = _read_integer(data, blocks_start + 8 * used_count, 8)
            if not block:
                break
            used_count += count_value_blocks(block)
        value_end = blocks_start + 8 * used_count
        states[page, index] = _classify_record(
            data, start, blocks_start, value_end, start + PROPERTY_RECORD_SIZE, used_count > 0
        )
    return states.ravel()


@kernel
def count_value_blocks(first_block: int) -> int:
    """Return the number of blocks of the value that starts with `first_block`."""
    value_type, fields = (first_block >> 24) & 0xF, first_block >> 28
    if value_type == DOUBLE_TYPE:
        return 2
    if value_type == LONG_TYPE:
        return 1 if fields & 1 else 2
    if value_type == SHORT_STRING_TYPE:
        encoding = min(fields & 0x1F, len(BITS_PER_CHARACTER) - 1)
        return (SHORT_STRING_HEADER_BITS + ((fields >> 5) & 0x3F) * BITS_PER_CHARACTER[encoding] + 63) // 64
    if value_type == SHORT_ARRAY_TYPE:
        element_bits = (fields >> 10) & 0x3F
        return (SHORT_ARRAY_HEADER_BITS + ((fields >> 4) & 0x3F) * (element_bits or 64) + 63) // 64
    if value_type == POINT_TYPE:
        return 1 + ((fields >> 4) & 0xF)
    if value_type == TEMPORAL_TYPE:
        return _count_temporal_blocks(fields & 0xF, (fields >> 4) & 1)
    return 1


@kernel
def _count_temporal_blocks(temporal_type: int, is_inlined: int) -> int:
    if temporal_type in (DATE_TYPE, LOCAL_TIME_TYPE):
        return 1 if is_inlined else 2
    if temporal_type in (TIME_TYPE, LOCAL_DATE_TIME_TYPE):
        return 2
    return 4 if temporal_type == DURATION_TYPE else 3


@kernel
def _classify_dynamic(pages: Bytes) -> Bytes:
    """A record holds a part of a string or an array. The bytes after that part are residue."""
    states = np.empty((len(pages), PAGE_SIZE // DYNAMIC_RECORD_SIZE), np.uint8)
    for page, index in np.ndindex(states.shape):
        data, start = pages[page], index * DYNAMIC_RECORD_SIZE
        is_live, data_start = data[start] & DYNAMIC_IN_USE_FLAG, start + DYNAMIC_HEADER_SIZE
        offset = min(_read_integer(data, start + 1, 3), DYNAMIC_DATA_SIZE) if is_live else 0
        while offset < len(BYTE_ARRAY_HEADER) and data[data_start + offset] == BYTE_ARRAY_HEADER[offset]:
            offset += 1
        states[page, index] = _classify_record(
            data, start, data_start, data_start + offset, start + DYNAMIC_RECORD_SIZE, is_live != 0
        )
    return states.ravel()


@kernel
def _classify_record(
    data: Bytes, start: int, header_end: int, value_end: int, record_end: int, is_live: bool
) -> int:
    """Return the state of one record. Any set bit from `value_end` to `record_end` is residue."""
    has_residue = _has_set_bit(data, value_end, record_end)
    if is_live:
        return LIVE_RESIDUE if has_residue else LIVE_CLEAN
    if has_residue:
        return FREE_RESIDUE
    return FREE_CLEAN if _has_set_bit(data, start, header_end) else UNWRITTEN


@kernel
def _read_integer(data: Bytes, start: int, size: int) -> int:
    value = np.int64(0)
    for offset in range(size):
        value = (value << 8) | np.int64(data[np.uint64(start + offset)])
    return int(value)


@kernel
def _has_set_bit(data: Bytes, start: int, stop: int) -> bool:
    bits = 0
    for byte in data[start:stop]:
        bits |= byte
    return bits != 0
