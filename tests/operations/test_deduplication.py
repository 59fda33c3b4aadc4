"""`dedupe`, on stores that were filled with `force`."""

import pytest

from support.manifests import create_rows, create_unrelated_rows, write_manifest

ADA_ROWS = create_rows(0, "ada", "left", [1, 2, 3])
BOB_ROWS = create_rows(1, "bob", "left", [1, 2, 3])


def find_conflicts(store, directory, rows):
    """Return the pairs of subjects that share a palm, and the files that contradict their label."""
    assert store.ingest(write_manifest(directory / "source", rows), force=True).added == len(rows)
    conflicts = store.dedupe()
    duplicates = [
        sorted([conflict.subject, conflict.other_subject])
        for conflict in conflicts
        if conflict.kind == "duplicate"
    ]
    contradictions = [
        store.template(conflict.template).source for conflict in conflicts if conflict.kind == "contradiction"
    ]
    return sorted(duplicates), sorted(contradictions)


@pytest.mark.parametrize("step", [1, -1], ids=["first", "last"])
def test_dedupe_finds_misfiled_images(store, tmp_path, step):
    rows = [*create_rows(1, "ada", "left", [8, 9]), *ADA_ROWS, *create_unrelated_rows(3), *BOB_ROWS]
    assert find_conflicts(store, tmp_path, rows[::step]) == ([["ada", "bob"]], ["1-8.png", "1-9.png"])


def test_dedupe_finds_only_image_misfiled(store, tmp_path):
    assert find_conflicts(store, tmp_path, [(1, 9, "ada", "left"), *BOB_ROWS]) == ([["ada", "bob"]], [])


def test_dedupe_reports_tied_pair_once(store, tmp_path):
    _, contradictions = find_conflicts(store, tmp_path, [(0, 1, "ada", "left"), (1, 1, "ada", "left")])
    assert contradictions in (["0-1.png"], ["1-1.png"])


def test_dedupe_finds_third_palm(store, tmp_path):
    rows = [(2, 1, "ada", "unknown"), *ADA_ROWS, *create_rows(1, "ada", "unknown", [1, 2])]
    assert find_conflicts(store, tmp_path, rows) == ([], ["2-1.png"])


def test_dedupe_finds_minority_among_many_interleaved_palms(store, tmp_path):
    rows = []
    for sample in range(1, 21):
        rows += [(100 + sample, 1, "ada", "left"), (0, sample, "ada", "left")]
    assert find_conflicts(store, tmp_path, rows) == ([], [f"{palm}-1.png" for palm in range(101, 121)])
