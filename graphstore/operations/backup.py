"""Export to an archive, and import from one."""

from functools import partial
from pathlib import Path

from .._utils.progress import Progress
from ..errors import InputError
from ..index.basis import Basis
from ..index.synchronizer import IndexSynchronizer
from ..profiles import Profile
from ..storage.archive import Archive, create_damage_error, write_archive
from ..storage.connection import Database, Transaction
from ..storage.contents import read_contents
from ..storage.repository import listing, metadata
from .fitting import refit_stale_basis
from .loading import ContentLoader


def export_store(
    database: Database,
    profile: Profile,
    synchronizer: IndexSynchronizer,
    path: Path,
    skip_damaged: bool,
    progress: Progress,
) -> int:
    """Write an archive of one moment, while writers wait. Return the number of templates."""
    if path.resolve().is_relative_to(database.directory.path):
        raise InputError("An archive inside the store would survive an erasure. Write it somewhere else.")
    with database.directory.lock_for_writing():
        contents = refit_stale_basis(database, profile, synchronizer, read_contents(database))
        return write_archive(path, contents, skip_damaged, progress)


def import_archive(
    database: Database,
    profile: Profile,
    synchronizer: IndexSynchronizer,
    source: str | Path | Archive,
    progress: Progress,
) -> int:
    """Import into a new store, or finish an interrupted import. Return the templates added."""
    archive = source if isinstance(source, Archive) else Archive.verify(source)
    if archive.profile != profile.name:
        raise InputError(
            f"The archive has the {archive.profile} profile and this store the {profile.name} profile. "
            "Import it into a new store."
        )
    _validate_basis(archive, profile)
    with database.directory.lock_for_writing():
        database.execute_write(partial(_begin_or_resume_import, archive=archive))
        loader = ContentLoader(database, synchronizer, keep_seqs=False)
        return loader.load(archive.read_contents(), progress)


def _begin_or_resume_import(transaction: Transaction, archive: Archive) -> None:
    """An import into a used store would restore deleted people, and bypass the label checks."""
    is_resumed = metadata.find_unfinished_import(transaction) == archive.checksum
    is_used = metadata.read_last_seq(transaction) > 0
    if (is_used and not is_resumed) or not archive.template_ids >= listing.list_ids(transaction):
        raise InputError(
            "This store has been used, so nothing was imported. Import the archive into a new store.",
            code="store_in_use",
        )
    metadata.begin_import(transaction, archive.checksum)
    metadata.reserve_seqs(transaction, 1)  # marks the store as used, even if the archive has no template


def _validate_basis(archive: Archive, profile: Profile) -> None:
    if archive.parameters.basis is None:
        return
    try:
        shape = Basis.from_bytes(archive.parameters.basis).components.shape
    except Exception as error:  # NumPy and zipfile raise many types, and each means the same
        raise create_damage_error(archive.path, "its basis cannot be read") from error
    if shape != (profile.descriptor.dimension, profile.descriptor.size):
        raise create_damage_error(archive.path, f"its basis has the shape {shape}")
