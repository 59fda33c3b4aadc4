"""A store directory and an archive of generated palms, written by release 0.1.0, open with nothing lost."""

import json
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from graphstore import HeldBack, NotFound, Store, generate_palm_image

from compatibility.contents import PENDING_DELETES, compute_scores, read_contents, read_fitted_models
from support.database import stop_local_servers
from support.files import find_files_containing

DATA_DIRECTORY = Path(__file__).with_name("data")
EXPECTED = json.loads((DATA_DIRECTORY / "store-1.json").read_text())
ERASED_SUBJECT = PENDING_DELETES[0]["subject"]


@contextmanager
def open_released_store(directory):
    with tarfile.open(DATA_DIRECTORY / "store-1.tar.xz") as archive:
        archive.extractall(directory)
    try:
        with Store.open(directory / "store") as store:
            yield store
    finally:
        stop_local_servers(directory)


def read_audit_log(store):
    return [json.loads(line) for line in (store.directory / "journal.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def released_store(tmp_path_factory):
    """One copy of the store, for the tests that change none of its contents."""
    with open_released_store(tmp_path_factory.mktemp("released")) as store:
        yield store


@pytest.fixture(scope="module")
def contents(released_store):
    return read_contents(released_store)


@pytest.mark.parametrize("section", EXPECTED["contents"])
def test_released_store_keeps_contents(contents, section):
    assert contents[section] == EXPECTED["contents"][section]


def test_released_store_keeps_counts_and_settings(released_store):
    info = released_store.info().to_dict()
    expected = EXPECTED["info"] | {
        "schema": info["schema"],
        "extractor": "default/2",
    }  # that of new templates
    assert {key: info[key] for key in expected} == expected


def test_released_store_keeps_basis_and_calibration(released_store):
    assert read_fitted_models(released_store) == EXPECTED["fitted_models"]


def test_released_store_gives_released_scores(released_store):
    # The tolerance allows for the rounding of another CPU's vector instructions.
    assert compute_scores(released_store) == pytest.approx(EXPECTED["scores"], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("kind", "subject"), [("crop", "001"), ("frame", "frame"), ("hand", "hand")])
def test_released_store_identifies_new_capture(released_store, kind, subject):
    answer = released_store.identify(DATA_DIRECTORY / f"generated-{kind}.png")
    assert (answer.match.subject, answer.match.hand) == (subject, "left")


@pytest.mark.parametrize("subject", ["Zoe\N{COMBINING DIAERESIS}", "trailing space "])
def test_released_store_finds_unnormalised_subject(released_store, subject):
    assert [metadata.subject for metadata in released_store.entries(subject)] == [subject] * 4


@pytest.mark.parametrize("arguments", EXPECTED["pending_deletes"])
def test_repeated_pending_delete_returns_zero(released_store, arguments):
    assert released_store.delete(**arguments, defer=True) == 0


def test_delete_that_was_never_requested_raises_not_found(released_store):
    with pytest.raises(NotFound):
        released_store.delete(ERASED_SUBJECT, "left", defer=True)


def test_compact_finishes_released_erasure(tmp_path):
    with open_released_store(tmp_path) as store:
        released_lines = read_audit_log(store)
        assert [ERASED_SUBJECT] in [line["subjects"] for line in released_lines]
        assert find_files_containing(store.directory, "O'Hara")

        store.compact()

        assert not store.info().pending_erasure
        assert find_files_containing(store.directory, "O'Hara") == []
        assert read_contents(store) == EXPECTED["contents"]
        assert store.check() == []
        for released_line, line in zip(
            released_lines, read_audit_log(store)[: len(released_lines)], strict=True
        ):
            if released_line["subjects"] == [ERASED_SUBJECT]:
                released_line |= {"subjects": [None], "templates": [None]}
            assert line == released_line


def test_released_store_takes_new_capture_and_holds_back_duplicate(store):
    store.restore(DATA_DIRECTORY / "version-1.palms")
    released = store.template(next(store.entries("007", "left")).template).template
    with pytest.raises(HeldBack, match="007"):
        store.enrol(replace(released, sha256="0" * 64), "other", "left")
    assert store.enrol(generate_palm_image(500), "other", "left").status == "added"


def test_restore_reads_archive_version_1(store):
    assert store.restore(DATA_DIRECTORY / "version-1.palms") == 4
    assert [(metadata.subject, metadata.hand, metadata.session) for metadata in store.entries()] == [
        ("007", "left", "1"),
        ("007", "left", "2"),
        ("007", "right", "1"),
        ('=Zoë "{x}"', "unknown", None),
    ]
    counts = store.query(
        "RETURN COUNT { (:Vertex) } AS vertices, COUNT { ()-[:VEIN]->() } AS veins, "
        "COUNT { (:McsVertex) } AS mcs_vertices, COUNT { ()-[:MCS_EDGE]->() } AS mcs_edges, "
        "reduce(sum = 0, x IN COLLECT { MATCH (v:Vertex) RETURN v.x } | sum + x) AS x"
    )
    assert counts == [json.loads((DATA_DIRECTORY / "version-1.json").read_text())]
