"""The vector index, and its files."""

import numpy as np
import pytest

from graphstore.index.cache import CorruptIndexError, IndexCache
from graphstore.index.id_filter import IdFilter
from graphstore.index.state import ROW_DTYPE, IndexState
from graphstore.index.vector_index import MAX_EXACT_SIZE, VectorIndex

from support.files import find_files_containing

DIMENSION = 32
VECTORS = np.random.default_rng(0).standard_normal((60_000, DIMENSION), np.float32)
IDS = 7 + 3 * np.arange(len(VECTORS))


def add_rows(index, start, stop):
    return index.with_vectors(IDS[start:stop], VECTORS[start:stop])


def create_index(*stops):
    index = VectorIndex.create_empty(DIMENSION)
    for stop in stops:
        index = add_rows(index, len(index), stop)
    return index


def save_index(cache, index):
    return cache.save_state(IndexState.create("key", "basis", np.empty(0, ROW_DTYPE), index)).vectors


@pytest.fixture(scope="module")
def index():
    """A segment that is searched in part, one that is searched whole, and a tail."""
    index = create_index(55_000, 58_000, 58_100)
    assert [len(segment) for segment in index.segments] == [55_000, 3000]
    return index


def test_find_nearest_searches_every_segment_and_the_tail(index):
    rows = [0, 54_999, 56_000, 58_099]
    assert set(index.find_nearest(VECTORS[rows], 4)) == set(IDS[rows])


@pytest.mark.parametrize("variant_count", [1, 11, 300])
def test_find_nearest_ranks_noisy_copy_first(index, variant_count):
    rng = np.random.default_rng(1)
    for row in range(0, len(index), 2000):
        variants = rng.standard_normal((variant_count, DIMENSION), np.float32)
        variants[-1] = VECTORS[row] + 0.1 * variants[-1]
        nearest_ids = index.find_nearest(variants, 50)
        assert (nearest_ids[0], len(set(nearest_ids))) == (IDS[row], 50)


@pytest.mark.parametrize("size", [0, 5, MAX_EXACT_SIZE + 1])
def test_find_nearest_returns_every_id_if_count_exceeds_size(size):
    assert sorted(create_index(size).find_nearest(VECTORS[:3], size + 1)) == list(IDS[:size])


@pytest.mark.parametrize("step", [2, 50, 5000])
def test_find_nearest_returns_only_allowed_ids(index, step):
    allowed_ids = IDS[: len(index) : step]
    nearest_ids = index.find_nearest(VECTORS[[1, 5000, 56_001, 58_001]], 10, IdFilter(allowed_ids))
    assert (nearest_ids[0], len(nearest_ids)) == (IDS[5000], 10)
    assert set(nearest_ids) <= set(allowed_ids)
    assert not len(index.find_nearest(VECTORS[:1], 10, IdFilter(allowed_ids[:0])))


def test_with_vectors_shares_storage_and_leaves_earlier_versions_unchanged(index):
    base = add_rows(index, 58_100, 58_110)
    first, second = add_rows(base, 59_000, 59_001), add_rows(base, 59_001, 59_002)
    assert first.segments == base.segments
    assert np.shares_memory(first.tail_vectors.values, base.tail_vectors.values)
    assert [version.ids[-1] for version in (base, first, second)] == list(IDS[[58_109, 59_000, 59_001]])


def test_segments_stay_few_as_index_grows():
    index = create_index(*range(100, 30_001, 100))
    assert len(index.segments) <= 3
    assert list(index.ids) == list(IDS[:30_000])


def test_without_ids_equals_index_that_never_held_them():
    index = create_index(5000, 6100, 6110)
    remaining = index.without_ids(IDS[[0, *range(5000, 5100), 6109]])
    assert [segment.name for segment in remaining.segments] == [
        add_rows(create_index(), 1, 5000).segments[0].name
    ]
    assert sorted(remaining.ids) == [*IDS[1:5000], *IDS[5100:6109]]
    assert index.without_ids(IDS[[6109]]).segments == index.segments


def test_saved_index_is_mapped_and_gives_same_results(index, tmp_path):
    cache = IndexCache(tmp_path)
    expected = list(index.find_nearest(VECTORS[:11], 100))
    for saved in save_index(cache, index), cache.load_state().vectors:
        assert all(segment.is_mapped for segment in saved.segments)
        assert list(saved.find_nearest(VECTORS[:11], 100)) == expected

    save_index(cache, create_index(10))  # as another process might
    assert [path.name for path in tmp_path.iterdir()] == ["index.faiss"]
    assert list(saved.find_nearest(VECTORS[:11], 100)) == expected
    save_index(cache, saved)
    assert len(cache.load_state().vectors) == len(index)


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"", lambda data: data[:1000], lambda data: data[:-1] + bytes([data[-1] ^ 1]), None],
    ids=["empty", "truncated", "bit-flipped", "missing"],
)
def test_load_state_rejects_corrupt_segment(tmp_path, corrupt):
    cache = IndexCache(tmp_path)
    save_index(cache, create_index(5000))
    [path] = tmp_path.glob("segment-*")
    if corrupt:
        path.write_bytes(corrupt(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(CorruptIndexError):
        cache.load_state()


def test_purge_leaves_no_deleted_vector_in_any_file(tmp_path):
    cache, rows = IndexCache(tmp_path), np.zeros(5000, ROW_DTYPE)
    rows["seq"] = IDS[:5000]
    state = cache.save_state(IndexState.create("key", "basis", rows, create_index(4990, 5000)))
    traces = VECTORS[1].astype(np.float16).tobytes(), VECTORS[4999].tobytes()
    assert len(find_files_containing(tmp_path, *traces)) == 2
    cache.purge(state.select_rows(~np.isin(state.seqs, IDS[[1, 4999]])).without_stale_vectors())
    assert find_files_containing(tmp_path, *traces) == []
    assert len(cache.load_state().vectors) == 4998
