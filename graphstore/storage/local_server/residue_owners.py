"""Finds the nodes and relationships whose records hold residue, by following pointers in the record files.

The files may lag behind the database. A wrong result is harmless, since only a later scan proves an erasure.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._utils.arrays import Bytes, Ints
from .record_scan import (
    BLOCK_COUNT,
    DYNAMIC_IN_USE_FLAG,
    DYNAMIC_RECORD_SIZE,
    PAGE_SIZE,
    PAGES_PER_READ,
    PROPERTY_HEADER_SIZE,
    PROPERTY_RECORD_SIZE,
    RELATIONSHIP_RECORD_SIZE,
    RecordScan,
    count_value_blocks,
)

NODE_RECORD_SIZE = 15
# The offsets of pointers within a record. Their high bits are ignored: a file has under 2**32 records.
NODE_PROPERTY_OFFSET, RELATIONSHIP_PROPERTY_OFFSET = 5, 29
PREVIOUS_PROPERTY_OFFSET, NEXT_PROPERTY_OFFSET, NEXT_DYNAMIC_OFFSET = 1, 5, 4
STRING_TYPE, ARRAY_TYPE = 9, 10
# These bound a walk along a chain that a concurrent write has left inconsistent.
MAX_PROPERTY_CHAIN_LENGTH, MAX_DYNAMIC_CHAIN_LENGTH = 256, 2**18


@dataclass(frozen=True)
class ResidueOwner:
    """A node or a relationship whose properties are stored over a part of deleted data."""

    is_node: bool
    record_id: int
    free_block_counts: tuple[int, ...]  # of each of its property records


class _RecordFile:
    """A read-only view of one file of fixed-size records."""

    def __init__(self, path: Path, record_size: int) -> None:
        page_count, self._page_length = path.stat().st_size // PAGE_SIZE, PAGE_SIZE // record_size
        pages = np.memmap(path, np.uint8, "r", shape=(page_count, PAGE_SIZE))
        self._pages = pages[:, : self._page_length * record_size]
        self._record_size = record_size
        self.record_count = page_count * self._page_length

    def read_record(self, record_id: int) -> bytes:
        page, index = divmod(record_id, self._page_length)
        return self._pages[page, index * self._record_size : (index + 1) * self._record_size].tobytes()

    def iterate_chunks(self) -> Iterator[tuple[Ints, Bytes]]:
        """Yield record ids, and those records as an (n, record size) array."""
        for page in range(0, len(self._pages), PAGES_PER_READ):
            records = np.asarray(self._pages[page : page + PAGES_PER_READ]).reshape(-1, self._record_size)
            yield np.arange(len(records)) + page * self._page_length, records


def find_residue_owners(database_path: Path, scan: RecordScan) -> list[ResidueOwner]:
    """Return the owners of the live records in which `scan` found residue."""
    properties = _RecordFile(database_path / "neostore.propertystore.db", PROPERTY_RECORD_SIZE)
    references = []  # a property block's value type and pointer, as it holds them
    for suffix, value_type, file_scan in (
        ("strings", STRING_TYPE, scan.strings),
        ("arrays", ARRAY_TYPE, scan.arrays),
    ):
        if file_scan.live_residue_ids:
            values = _RecordFile(database_path / f"neostore.propertystore.db.{suffix}", DYNAMIC_RECORD_SIZE)
            heads = _find_dynamic_heads(values, file_scan.live_residue_ids)
            references += [head << 4 | value_type for head in heads]
    record_ids = {*scan.properties.live_residue_ids, *_find_referring_records(properties, references)}
    heads = {_walk_chain(properties, record_id, PREVIOUS_PROPERTY_OFFSET)[-1] for record_id in record_ids}

    owners: list[ResidueOwner] = []
    for is_node, name, record_size, offset in (
        (True, "nodestore", NODE_RECORD_SIZE, NODE_PROPERTY_OFFSET),
        (False, "relationshipstore", RELATIONSHIP_RECORD_SIZE, RELATIONSHIP_PROPERTY_OFFSET),
    ):
        if len(owners) == len(heads):
            break
        for ids, records in _RecordFile(database_path / f"neostore.{name}.db", record_size).iterate_chunks():
            pointers = _read_pointers(records, offset)
            is_owner = (records[:, 0] & 1 == 1) & np.isin(pointers, list(heads))
            for record_id, head in zip(ids[is_owner].tolist(), pointers[is_owner].tolist(), strict=True):
                chain = map(properties.read_record, _walk_chain(properties, head, NEXT_PROPERTY_OFFSET))
                owners.append(ResidueOwner(is_node, record_id, tuple(map(_count_free_blocks, chain))))
    return owners


def _find_dynamic_heads(values: _RecordFile, record_ids: Collection[int]) -> set[int]:
    """Return the first record of each value that has one of `record_ids`."""
    previous_ids = np.arange(values.record_count, dtype=np.uint32)  # a first record points to itself
    for ids, records in values.iterate_chunks():
        next_ids = _read_pointers(records, NEXT_DYNAMIC_OFFSET)
        is_linked = (records[:, 0] & DYNAMIC_IN_USE_FLAG != 0) & (next_ids < values.record_count)
        previous_ids[next_ids[is_linked]] = ids[is_linked]
    heads = np.array(list(record_ids), np.uint32)
    for _ in range(MAX_DYNAMIC_CHAIN_LENGTH):
        if np.array_equal(heads, previous_ids[heads]):
            break
        heads = previous_ids[heads]
    return set(heads.tolist())


def _find_referring_records(properties: _RecordFile, references: Collection[int]) -> Iterator[int]:
    if not references:
        return
    expected = np.array(list(references), np.uint64)
    for ids, records in properties.iterate_chunks():
        blocks = np.ascontiguousarray(records[:, PROPERTY_HEADER_SIZE:]).view(">u8")
        # The low 24 bits are the property's key. A free record's first block is zero.
        yield from ids[np.isin(blocks >> 24, expected).any(axis=1) & (blocks[:, 0] != 0)].tolist()


def _walk_chain(properties: _RecordFile, record_id: int, pointer_offset: int) -> list[int]:
    """Return `record_id` and the property records that follow it in one direction."""
    chain: list[int] = []
    while record_id < properties.record_count and len(chain) < MAX_PROPERTY_CHAIN_LENGTH:
        chain.append(record_id)
        record_id = int.from_bytes(properties.read_record(record_id)[pointer_offset : pointer_offset + 4])
    return chain


def _count_free_blocks(record: bytes) -> int:
    blocks = np.frombuffer(record, ">i8", offset=PROPERTY_HEADER_SIZE).tolist()
    used_count = 0
    while used_count < BLOCK_COUNT and blocks[used_count]:
        used_count += count_value_blocks(blocks[used_count])
    return BLOCK_COUNT - used_count


def _read_pointers(records: Bytes, offset: int) -> NDArray[np.uint32]:
    return np.ascontiguousarray(records[:, offset : offset + 4]).view(">u4")[:, 0].astype(np.uint32)
