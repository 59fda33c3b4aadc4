"""Creating and opening a store."""

import socket

import pytest

from graphstore import InputError, Store, StoreUnavailable
from graphstore.storage.directory import StoreDirectory

from support.database import execute_cypher


def test_create_refuses_directory_with_other_files(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(InputError, match="other files"):
        Store.open(tmp_path, create=True)


@pytest.mark.parametrize("is_listening", [False, True], ids=["refusing", "silent"])
def test_create_on_unreachable_server_leaves_no_store(tmp_path, is_listening):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if is_listening:
            listener.listen()
        with pytest.raises(StoreUnavailable, match="Cannot use Neo4j"):
            Store.open(tmp_path, create=True, uri=f"bolt://127.0.0.1:{listener.getsockname()[1]}")
    assert not StoreDirectory(tmp_path).has_store()


@pytest.mark.parametrize("uri", ["127.0.0.1", "http://127.0.0.1:0", "bolt://127.0.0.1:65536", "bolt://a..b"])
def test_create_refuses_invalid_uri(tmp_path, uri):
    with pytest.raises(InputError, match="bolt://HOST"):
        Store.open(tmp_path, create=True, uri=uri)


def test_wrong_password_error_names_variable(store, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "wrong")
    with pytest.raises(StoreUnavailable, match="NEO4J_PASSWORD"):
        Store.open(store.directory)


def test_open_refuses_newer_schema(store):
    execute_cypher(store, "CREATE (:Migration {version: 999})")
    try:
        with pytest.raises(StoreUnavailable, match="newer"):
            Store.open(store.directory)
    finally:
        execute_cypher(store, "MATCH (m:Migration {version: 999}) DELETE m")


def test_open_refuses_altered_migration_and_reapplies_unrecorded_one(store):
    list_query = "MATCH (m:Migration) RETURN m.version, m.checksum ORDER BY m.version"
    expected_migrations = store.query(list_query)
    execute_cypher(store, "MATCH (m:Migration) SET m.checksum = 'other'")
    try:
        with pytest.raises(StoreUnavailable, match="checksum"):
            Store.open(store.directory)
    finally:
        execute_cypher(store, "MATCH (m:Migration) DELETE m")
    Store.open(store.directory).close()
    assert store.query(list_query) == expected_migrations
