"""What an erasure needs to know of a local Neo4j's files. Only its text logs are ever written."""

import os
from dataclasses import dataclass
from pathlib import Path

from .server import LOCAL_DATABASE_NAME

PAGE_SIZE = 8192
NAME_RECORD_SIZE, NAME_HEADER_SIZE = 38, 8
IN_USE_FLAG, CONTINUATION_FLAG, NO_NEXT_RECORD = 0x10, 0x80, 0xFFFFFFFF


@dataclass(frozen=True)
class Tokens:
    """Names that Neo4j has stored. It keeps a name even after its last use is deleted."""

    labels: set[str]
    relationship_types: set[str]
    property_keys: set[str]


@dataclass(frozen=True)
class DatabaseFiles:
    """The files of the server in `home`."""

    home: Path

    @property
    def record_directory(self) -> Path:
        """The directory of the record files."""
        return self.home / "data" / "databases" / LOCAL_DATABASE_NAME

    def list_transaction_logs(self) -> set[Path]:
        """Return the files of the transaction log, whose names are never reused."""
        return set(self._transaction_directory.glob("neostore.transaction.db.*"))

    def get_checkpoint_position(self) -> tuple[int, int]:
        """Return a value that increases when a checkpoint has been completed."""
        version = max(int(path.suffix[1:]) for path in self._transaction_directory.glob("checkpoint.*"))
        return version, (self._transaction_directory / f"checkpoint.{version}").stat().st_size

    def read_tokens(self) -> Tokens:
        """Return the tokens, as of the last checkpoint."""
        return Tokens(
            _read_names(self.record_directory / "neostore.labeltokenstore.db.names"),
            _read_names(self.record_directory / "neostore.relationshiptypestore.db.names"),
            _read_names(self.record_directory / "neostore.propertystore.db.index.keys"),
        )

    def truncate_text_logs(self) -> None:
        """Empty the diagnostic logs, since an error message may quote a query or a value."""
        for path in self.home / "server.log", *self.home.glob("logs/*"):
            os.truncate(path, 0)

    @property
    def _transaction_directory(self) -> Path:
        return self.home / "data" / "transactions" / LOCAL_DATABASE_NAME


def _read_names(path: Path) -> set[str]:
    content = path.read_bytes()
    records = [
        content[start : start + NAME_RECORD_SIZE]
        for page_start in range(0, len(content), PAGE_SIZE)
        for start in range(page_start, page_start + PAGE_SIZE - NAME_RECORD_SIZE + 1, NAME_RECORD_SIZE)
    ]

    def read_chain(record: bytes) -> bytes:
        size, next_index = int.from_bytes(record[1:4]), int.from_bytes(record[4:NAME_HEADER_SIZE])
        data = record[NAME_HEADER_SIZE : NAME_HEADER_SIZE + size]
        return data if next_index == NO_NEXT_RECORD else data + read_chain(records[next_index])

    return {
        read_chain(record).decode()
        for record in records
        if record[0] & (IN_USE_FLAG | CONTINUATION_FLAG) == IN_USE_FLAG
    }
