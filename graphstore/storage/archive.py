"""Archive files, in JSON lines: a header, templates, comparisons, user data, and a SHA-256 of those lines."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from .._utils.files import open_atomic, remove_temporary_files
from .._utils.progress import Progress
from ..errors import InputError, StoreUnavailable
from ..model.template import StoredTemplate
from ..model.types import ProfileName
from .archive_records import ARCHIVE_VERSION, MAX_LINE_BYTES, decode_line, encode_line
from .contents import ContentItem, SearchParameters, StoreContents
from .repository.comparisons import ComparisonRecord

MAGIC = b'{"format": "graphstore-archive", "version": '
READ_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Archive:
    """An archive file that has been read to its end and found valid."""

    path: Path
    checksum: str
    parameters: SearchParameters
    template_ids: frozenset[str]
    comparison_count: int

    @classmethod
    def verify(cls, path: str | Path) -> Archive:
        """Validate the checksum and every line of the file at `path`, or raise InputError."""
        path = Path(path)
        checksum = _verify_checksum(path)
        records = _read_records(path)
        parameters = next(records, None)
        if not isinstance(parameters, SearchParameters):
            raise create_damage_error(path, "it has no header")
        template_ids, comparison_count = [], 0
        for record in records:
            if isinstance(record, StoredTemplate):
                template_ids.append(record.id)
            elif isinstance(record, ComparisonRecord):
                comparison_count += 1
        if len(set(template_ids)) < len(template_ids):
            raise create_damage_error(path, "it holds a template twice")
        return cls(path, checksum, parameters, frozenset(template_ids), comparison_count)

    @property
    def profile(self) -> ProfileName:
        """The profile of the store that was exported."""
        return self.parameters.profile

    def read_contents(self) -> StoreContents:
        """Return the contents, which are read from the file as they are consumed."""
        items = (record for record in _read_records(self.path) if not isinstance(record, SearchParameters))
        return StoreContents(self.parameters, len(self.template_ids), self.comparison_count, items)


def write_archive(path: Path, contents: StoreContents, skip_damaged: bool, progress: Progress) -> int:
    """Write `contents` to `path` atomically, and return the number of templates written.

    If a template is damaged, StoreUnavailable is raised and `path` is unchanged, unless `skip_damaged`.
    """
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Name a file in a directory that exists.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _has_magic(path))):
        raise InputError(f"{path} exists and is not an archive, so it was not replaced. Choose another name.")
    digest, template_count = hashlib.sha256(), 0
    remove_temporary_files(path)
    with open_atomic(path) as file:
        items: Iterator[SearchParameters | ContentItem] = chain(
            [contents.parameters], contents.iterate_items(progress)
        )
        for item in items:
            line = encode_line(item)
            digest.update(line)
            file.write(line)
            template_count += isinstance(item, StoredTemplate)
        if (damaged_count := contents.template_count - template_count) and not skip_damaged:
            raise StoreUnavailable(
                f"The export would be incomplete: {damaged_count:,} of {contents.template_count:,} templates "
                f"are damaged. {path} was not written. Repair the store, or pass skip_damaged=True to export "
                "the intact ones.",
                code="damaged_templates",
                parameters=["skip_damaged"],
                damaged_count=damaged_count,
            )
        file.write(_format_trailer(digest.hexdigest()))
    return template_count


def create_damage_error(path: Path, problem: str) -> InputError:
    """Return the error for an archive that is invalid because of `problem`."""
    return InputError(
        f"{path} is damaged: {problem}. Nothing was imported; use another copy.",
        code="damaged_archive",
        path=str(path),
    )


def _format_trailer(sha256: str) -> bytes:
    return json.dumps({"sha256": sha256}).encode() + b"\n"


def _has_magic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _verify_checksum(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if not _has_magic(path):
        raise InputError(f"{path} is damaged, or is not a graphstore archive.", code="damaged_archive")
    digest = hashlib.sha256()
    remaining_bytes = path.stat().st_size - len(_format_trailer(digest.hexdigest()))
    with path.open("rb") as file:
        while remaining_bytes > 0 and (chunk := file.read(min(remaining_bytes, READ_CHUNK_BYTES))):
            digest.update(chunk)
            remaining_bytes -= len(chunk)
        trailer = file.read()
        file.seek(len(MAGIC))
        version = file.read(8).partition(b",")[0]
    if version.isdigit() and int(version) > ARCHIVE_VERSION:
        raise InputError(
            f"{path} is a version {int(version)} archive, newer than this graphstore. Upgrade it.",
            code="newer_format",
        )
    if trailer != _format_trailer(digest.hexdigest()):
        raise create_damage_error(path, "it is truncated or its checksum is wrong")
    return digest.hexdigest()


def _read_records(path: Path) -> Iterator[SearchParameters | ContentItem]:
    with path.open("rb") as file:
        for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
            if not file.peek(1):  # the last line is the checksum
                return
            try:
                yield decode_line(line)
            except Exception as error:  # the decoders raise many types, and each means the same
                raise create_damage_error(path, f"line {line_number} is not valid") from error
