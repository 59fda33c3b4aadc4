"""The token files."""

import stat

import pytest

from graphstore import InputError
from graphstore.service.auth import Authenticator


def test_token_is_private_and_persists_until_removed(store):
    path = Authenticator(store.directory).token_paths["decision"]
    authorization = f"Bearer {path.read_text()}"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert Authenticator(store.directory).find_key(authorization).name == "decision"
    path.unlink()
    assert Authenticator(store.directory).find_key(authorization) is None


def test_short_or_duplicate_token_is_rejected(tmp_path):
    paths = Authenticator(tmp_path).token_paths
    for text in "", "short", paths["admin"].read_text():
        paths["decision"].write_text(text)
        with pytest.raises(InputError, match="Remove"):
            Authenticator(tmp_path)
