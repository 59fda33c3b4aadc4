"""The API keys of a store directory. `keys.json` holds a SHA-256 of each secret, never the secret."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from .._utils.files import write_text_atomic
from ..errors import InputError, NotFound, StoreUnavailable
from ..model.attributes import Where, normalize_where
from ..model.key import SCOPES, TOKEN_SCOPES, CreatedKey, Key, Scope
from .audit_log import AuditLog, format_current_time
from .directory import StoreDirectory

KEY_FILE_FORMAT = 1
KEY_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
SECRET_PREFIX = "gsk_"  # lets a secret scanner recognise a leaked key
SECRET_BYTE_COUNT = 32  # too many to guess, so a slow or salted hash would add nothing

# Methods below shadow the built-in `list` inside the class.
KeyList = list[Key]


class Keys:
    """Creates, lists and revokes the keys of the store in `directory`. It is `Store.keys`.

    It needs no database, and is safe to share between threads and processes. A change applies to a running
    server's next request. Methods raise StoreUnavailable if there is no store or `keys.json` is damaged.
    """

    def __init__(self, directory: str | Path) -> None:
        self._directory = StoreDirectory(directory)
        self._path = self._directory.path / "keys.json"
        self._audit_log = AuditLog(self._directory.path)

    def create(self, name: str, scopes: Iterable[Scope], where: Where | None = None) -> CreatedKey:
        """Create a key, and return it with its secret.

        Args:
            name: Identifies the key in the audit log, so a revoked key's name is not reused.
            scopes: One or more of `decide`, `enrol`, `review`, `read` and `admin`.
            where: Confines the key to the subjects that have these attribute values.

        Raises:
            InputError: An argument is invalid, or `name` is in use (code `key_exists`).
        """
        _validate_name(name)
        key = Key(name, _normalize_scopes(scopes), normalize_where(where) or None, format_current_time())
        secret = SECRET_PREFIX + secrets.token_hex(SECRET_BYTE_COUNT)
        with self._create_lock():
            keys_by_digest = self._read_keys()
            if name in TOKEN_SCOPES or any(other.name == name for other in keys_by_digest.values()):
                raise InputError(
                    f"The key name {name!r} is in use, reserved or revoked. Choose another `name`.",
                    code="key_exists",
                    parameters=["name"],
                    name=name,
                )
            self._write_keys({**keys_by_digest, _compute_digest(secret): key})
        self._audit_log.append("create_key", name=name, scopes=key.scopes)
        return CreatedKey(key, secret)

    def list(self) -> KeyList:
        """Return every key, revoked ones included, in order of creation."""
        return [*self._read_keys().values()]

    def revoke(self, name: str) -> Key:
        """Revoke the key `name` unless it is revoked already, and return it. Raises NotFound."""
        with self._create_lock():
            keys_by_digest = self._read_keys()
            digest = next((digest for digest, key in keys_by_digest.items() if key.name == name), None)
            if digest is None:
                raise _create_not_found_error(name)
            if keys_by_digest[digest].revoked:
                return keys_by_digest[digest]
            revoked_key = replace(keys_by_digest[digest], revoked=format_current_time())
            self._write_keys({**keys_by_digest, digest: revoked_key})
        self._audit_log.append("revoke_key", name=name)
        return revoked_key

    def authenticate(self, secret: str) -> Key | None:
        """Return the key that has `secret`, or None if there is none or it is revoked."""
        key = self._read_keys().get(_compute_digest(secret))
        return key if key and not key.revoked else None

    def _create_lock(self) -> FileLock:
        self._directory.read_generation()  # the lock would create a missing directory
        return FileLock(self._directory.path / "keys.lock", mode=0o600)

    def _read_keys(self) -> Mapping[str, Key]:
        """Read the file on every call: its size and modification time can miss a change."""
        try:
            return _parse_key_file(self._path.read_bytes())
        except FileNotFoundError:
            self._directory.read_generation()
            return {}
        except (OSError, ValueError, TypeError, KeyError, InputError) as error:
            raise StoreUnavailable(
                f"Cannot read {self._path}: {error!r}. Restore it, or remove it and create new keys.",
                code="invalid_key_file",
                path=str(self._path),
            ) from error

    def _write_keys(self, keys_by_digest: Mapping[str, Key]) -> None:
        records = [key.to_dict() | {"sha256": digest} for digest, key in keys_by_digest.items()]
        write_text_atomic(
            self._path, json.dumps({"format": KEY_FILE_FORMAT, "keys": records}, indent=2) + "\n"
        )


@lru_cache(maxsize=1)
def _parse_key_file(content: bytes) -> Mapping[str, Key]:
    fields = json.loads(content)
    if fields["format"] > KEY_FILE_FORMAT:
        raise StoreUnavailable(
            "keys.json was written by a newer graphstore. Upgrade palm-graphstore.", code="newer_format"
        )
    return {
        record["sha256"]: Key(
            record["name"],
            _normalize_scopes(record["scopes"]),
            normalize_where(record["where"]) or None,
            record["created"],
            record["revoked"],
        )
        for record in fields["keys"]
    }


def _compute_digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _validate_name(name: str) -> None:
    if not isinstance(name, str) or not KEY_NAME_PATTERN.fullmatch(name):
        raise InputError(
            "A key's `name` must be 1 to 64 ASCII letters, digits, '.', '_' or '-', and begin with a letter "
            f"or a digit, not {name!a:.80}.",
            code="invalid_key_name",
            parameters=["name"],
        )


def _normalize_scopes(scopes: Iterable[Scope]) -> tuple[Scope, ...]:
    requested_scopes = [scopes] if isinstance(scopes, str) else list(scopes)
    if not requested_scopes or any(scope not in SCOPES for scope in requested_scopes):
        raise InputError(
            f"`scopes` must be one or more of {', '.join(SCOPES)}, not {requested_scopes!a:.80}.",
            code="invalid_scope",
            parameters=["scopes"],
        )
    return tuple(scope for scope in SCOPES if scope in requested_scopes)


def _create_not_found_error(name: str) -> NotFound:
    message = f"This store has no key {name!r}."
    if name in TOKEN_SCOPES:
        message += f" To replace {name}.token, remove that file and restart the server."
    return NotFound(message, code="key_not_found", name=name)
