"""Authentication: the store's named keys, and the two token files in its directory."""

import re
import secrets
from pathlib import Path

from filelock import FileLock

from graphstore import TOKEN_SCOPES, InputError, Key, Keys
from graphstore._utils.files import write_text_atomic

TOKEN_PATTERN = re.compile(rb"[!-~]{32,}")


class Authenticator:
    """Maps bearer tokens to keys. Unless `keys_only`, a token file that is missing is created.

    Raises:
        InputError: A token file is invalid, or both files hold the same token.
    """

    def __init__(self, store_directory: Path, keys_only: bool = False) -> None:
        self._keys = Keys(store_directory)
        self.token_paths = {name: store_directory / f"{name}.token" for name in TOKEN_SCOPES if not keys_only}
        with FileLock(store_directory / "token.lock", mode=0o600):  # two servers may start concurrently
            self._keys_by_token = {
                _load_token(path): Key(name, (TOKEN_SCOPES[name],)) for name, path in self.token_paths.items()
            }
        if len(self._keys_by_token) < len(self.token_paths):
            raise InputError(
                f"The two tokens in {store_directory} are equal. Remove one file to generate a new token.",
                code="invalid_token_file",
            )

    def has_credentials(self) -> bool:
        """Return whether any token or key is valid now."""
        return bool(self.token_paths) or any(not key.revoked for key in self._keys.list())

    def find_key(self, authorization: str) -> Key | None:
        """Return the key in an Authorization header, or None if it is not valid. Raises StoreUnavailable."""
        scheme, _, credentials = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return None
        secret = credentials.strip()
        for token, key in self._keys_by_token.items():
            if secrets.compare_digest(token, secret.encode()):
                return key
        return self._keys.authenticate(secret)


def _load_token(path: Path) -> bytes:
    if not path.exists():
        write_text_atomic(path, secrets.token_hex(32) + "\n")
    token = path.read_bytes().strip()
    if not TOKEN_PATTERN.fullmatch(token):
        raise InputError(
            f"{path} must hold one token of at least 32 ASCII characters. Remove it to generate a new one.",
            code="invalid_token_file",
        )
    return token
