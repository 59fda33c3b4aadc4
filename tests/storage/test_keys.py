"""Named keys, in the library and on the command line."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphstore import InputError, Keys, NotFound, Store, StoreUnavailable

from support.files import find_files_containing


def test_secret_authenticates_until_revoked_and_is_not_stored(store):
    created = store.keys.create("desk", ["enrol", "decide", "enrol"], {"Site": "north", "floor": 2})
    other_process_keys = Keys(store.directory)
    assert other_process_keys.authenticate(created.secret) == created.key
    assert (created.key.scopes, created.key.where) == (("decide", "enrol"), {"site": "north", "floor": "2"})
    assert find_files_containing(store.directory, created.secret) == []
    assert created.secret not in repr(created)
    key_file = store.directory / "keys.json"
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert store.keys.authenticate(json.loads(key_file.read_text())["keys"][0]["sha256"]) is None

    revoked = store.keys.revoke("desk")
    assert other_process_keys.authenticate(created.secret) is None
    assert store.keys.revoke("desk") == revoked and store.keys.list() == [revoked]
    assert [entry["action"] for entry in store.audit_log.read()] == ["create_key", "revoke_key"]


@pytest.mark.parametrize(
    ("name", "scopes", "where", "expected_code"),
    [
        ("admin", ["read"], None, "key_exists"),
        ("revoked", ["read"], None, "key_exists"),
        ("", ["read"], None, "invalid_key_name"),
        ("a/b", ["read"], None, "invalid_key_name"),
        ("desk\n", ["read"], None, "invalid_key_name"),
        ("desk", [], None, "invalid_scope"),
        ("desk", ["write"], None, "invalid_scope"),
        ("desk", ["read"], {"site": ""}, "invalid_attribute"),
        ("desk", ["read"], {"site": None}, "invalid_attribute"),
    ],
)
def test_create_rejects_invalid_key(store, name, scopes, where, expected_code):
    store.keys.create("revoked", ["read"])
    store.keys.revoke("revoked")
    with pytest.raises(InputError) as raised:
        store.keys.create(name, scopes, where)
    assert raised.value.code == expected_code and len(store.keys.list()) == 1


def test_revoke_explains_token_files(store):
    with pytest.raises(NotFound, match=r"admin\.token"):
        store.keys.revoke("admin")


def test_concurrent_creations_are_all_kept(store):
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(lambda index: Keys(store.directory).create(f"key-{index}", ["read"]), range(16)))
    assert len(store.keys.list()) == 16


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1, "keys": [{}]}', '{"format": 2}'])
def test_damaged_key_file_is_refused_and_kept(store, content):
    (store.directory / "keys.json").write_text(content)
    with pytest.raises(StoreUnavailable):
        store.keys.create("desk", ["read"])
    assert (store.directory / "keys.json").read_text() == content


def test_keys_survive_compact(local_store_directory):
    with Store.open(local_store_directory, create=True) as store:
        created = store.keys.create("desk", ["enrol"])
        store.compact()
        assert store.keys.authenticate(created.secret) == created.key


def test_keys_commands_create_list_and_revoke(store, run_cli, tmp_path):
    def run_keys(*arguments):
        return run_cli("keys", *arguments, "--store", store.directory)

    secret = run_keys("create", "desk", "--scope", "enrol", "--scope", "read", "--where", "site=north").stdout
    key = store.keys.authenticate(secret.strip())
    assert (key.scopes, key.where) == (("enrol", "read"), {"site": "north"})
    assert json.loads(run_keys("list", "--format", "jsonl").stdout) == key.to_dict()
    assert run_keys("revoke", "desk").exit_code == 0 and store.keys.authenticate(secret.strip()) is None

    invalid = run_keys("create", "other", "--scope", "write")
    assert invalid.exit_code == 2 and "--scope must be" in invalid.stderr
    assert run_keys("revoke", "other").exit_code == 2
    assert (
        run_cli("keys", "create", "desk", "--scope", "read", "--store", tmp_path / "missing").exit_code == 3
    )
    assert not (tmp_path / "missing").exists()
