"""The vector index and the feature file are caches: verified before use, and rebuilt from Neo4j."""

import shutil

import numpy as np
import pytest

from graphstore import Store, StoreSettings, generate_palm_image

from support.database import execute_cypher

CACHE_FILES = ["index.faiss", "sketches.bin"]


def find_cache_file(store, name):
    [path] = store.directory.glob(f"data-*/{name}")
    return path


def identify_probes(store):
    return [store.identify(generate_palm_image(palm, 2), top=2) for palm in range(0, 12, 3)]


def flip_bits(path):
    content = np.fromfile(path, np.uint8)
    content[100::997] ^= 4
    content.tofile(path)


CORRUPTIONS = {
    "missing": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "bit-flipped": flip_bits,
}


@pytest.mark.parametrize("name", CACHE_FILES)
def test_identify_ignores_corrupt_cache(populated_store, name):
    expected = identify_probes(populated_store)
    populated_store.close()
    for corruption, corrupt in CORRUPTIONS.items():
        corrupt(find_cache_file(populated_store, name))
        with Store.open(populated_store.directory) as store:
            assert identify_probes(store) == expected, corruption
            corrupt(find_cache_file(store, "sketches.bin"))  # while the store is open, too
            assert identify_probes(store) == expected, corruption


@pytest.mark.parametrize("name", CACHE_FILES)
def test_check_reports_and_rebuilds_corrupt_cache(populated_store, name):
    populated_store.close()
    flip_bits(find_cache_file(populated_store, name))
    with Store.open(populated_store.directory) as store:
        assert [("index" in fault.problem, fault.repaired) for fault in store.check()] == [(True, False)]
        assert [fault.repaired for fault in store.check(repair=True)] == [True]
    with Store.open(populated_store.directory) as store:
        assert store.check() == []


@pytest.mark.parametrize("has_same_uuid", [False, True], ids=["another store", "a diverged copy"])
def test_cache_of_another_store_is_not_used(reset_server, tmp_path, has_same_uuid):
    for name, first_palm in ("other", 0), ("own", 50):
        with Store.open(tmp_path / name, create=True, uri=reset_server()) as store:
            if has_same_uuid:
                execute_cypher(store, "MATCH (s:Store) SET s.uuid = 'same'")
            for palm in range(first_palm, first_palm + 3):
                store.enrol(generate_palm_image(palm), str(palm))
    for name in CACHE_FILES:
        shutil.copy(next((tmp_path / "other").glob(f"data-*/{name}")), find_cache_file(store, name))
    with Store.open(tmp_path / "own") as store:
        assert store.identify(generate_palm_image(51, 2)).match.subject == "51"
        assert not store.identify(generate_palm_image(1, 2))
    with Store.open(tmp_path / "own") as store:
        assert store.check() == []


def test_two_directories_on_one_database_stay_consistent(populated_store, server_uri, tmp_path):
    settings = StoreSettings(max_stale_vector_count=5)
    with Store.open(tmp_path / "other", create=True, uri=server_uri, settings=settings) as other:
        assert identify_probes(other) == identify_probes(populated_store)
        other.delete("006", defer=True)
        for sample in range(1, 5):  # restores the template count
            other.enrol(generate_palm_image(50, 1, sample), "new")
        assert populated_store.identify(generate_palm_image(50, 2)).match.subject == "new"
        assert not populated_store.identify(generate_palm_image(10, 2))
        other.delete("005", defer=True)
        assert identify_probes(other) == identify_probes(populated_store)
        other.train()
        assert identify_probes(other) == identify_probes(populated_store)
        assert populated_store.check() == []
