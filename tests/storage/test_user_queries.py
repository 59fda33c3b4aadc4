"""Users' Cypher through the library."""

import gc
import select
import socket
import weakref

import pytest

from graphstore import InputError

from support.query_store import open_query_store


@pytest.fixture(scope="module")
def store(reset_server, tmp_path_factory):
    with open_query_store(tmp_path_factory.mktemp("query") / "store", reset_server()) as store:
        yield store


def test_query_accepts_parameters_named_like_its_own(store):
    records = store.query(
        "UNWIND [1, 2] AS n RETURN n, $timeout AS t, $cypher AS c", {"timeout": 5}, cypher="x"
    )
    assert records == [{"n": 1, "t": 5, "c": "x"}, {"n": 2, "t": 5, "c": "x"}]


def test_to_pandas_keeps_values_and_columns(store):
    assert store.query("UNWIND [1, 2] AS n RETURN n").to_pandas()["n"].sum() == 3
    assert list(store.query("UNWIND [] AS n RETURN n").to_pandas().columns) == ["n"]


def test_stream_releases_consumed_nodes(store):
    with store.stream("MATCH (v:Vertex) RETURN v") as records:
        first_node = weakref.ref(next(records)["v"])
        next(records)
        gc.collect()
        assert first_node() is None


def test_local_server_blocks_file_urls(store, tmp_path):
    (tmp_path / "private.csv").write_text("private\n")
    with pytest.raises(InputError, match="allow_csv_import_from_file_urls"):
        store.query("LOAD CSV FROM $url AS row RETURN row", url=(tmp_path / "private.csv").as_uri())


def test_local_server_blocks_network_urls(store):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(InputError, match="blocked"):
            store.query("LOAD CSV FROM $url AS row RETURN row", url=url)
        assert select.select([listener], [], [], 0)[0] == []
