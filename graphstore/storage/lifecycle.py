"""Creating and opening a store's database."""

from contextlib import closing
from typing import cast, get_args

from ..errors import InputError, StoreUnavailable
from ..model.types import ProfileName
from .connection import Database
from .directory import StoreDirectory
from .migration_runner import apply_migrations
from .record_overwriting import recover_database
from .repository import listing, metadata


def open_database(
    directory: StoreDirectory,
    create: bool = False,
    profile: ProfileName | None = None,
    uri: str | None = None,
) -> tuple[Database, ProfileName]:
    """Return the migrated database of the store in `directory`, and the store's profile.

    With `create`, a missing store is created. An existing one must agree with `profile` and `uri`, if given.
    """
    if create and not directory.has_store():
        _create_store(directory, profile, uri)
    stored_uri = directory.read_generation().uri
    if uri not in (None, stored_uri):
        raise InputError(
            f"{directory.path} is a store on {stored_uri or 'a local Neo4j'}. "
            "Omit `uri`, or use another `folder`.",
            parameters=["uri", "folder"],
        )
    directory.remove_inactive_generations()
    database = Database(directory)
    try:
        recover_database(database)
        return database, prepare_database(database, profile, create)
    except BaseException:
        database.close()
        raise


def prepare_database(database: Database, profile: ProfileName | None, create: bool) -> ProfileName:
    """Apply the migrations, create the Store node if allowed, and return the store's profile."""
    apply_migrations(database)
    store_metadata = metadata.find_metadata(database)
    if store_metadata is None:
        # If only the Store node was deleted, the templates still name the profile.
        extractor = listing.find_any_extractor(database)
        if extractor or create:
            new_profile = cast(
                ProfileName, extractor.partition("/")[0] if extractor else profile or "default"
            )
            database.execute_write(lambda transaction: metadata.create_store_node(transaction, new_profile))
        store_metadata = metadata.read_metadata(database)
    stored_profile = store_metadata.profile
    if stored_profile not in get_args(ProfileName):
        raise StoreUnavailable(
            f"This store has the unknown profile {stored_profile!r}. Upgrade palm-graphstore.",
            code="newer_format",
        )
    if profile not in (None, stored_profile):
        raise InputError(
            f"This store has the {stored_profile} profile, whose templates cannot be compared with the "
            f"{profile} profile's. Use another `folder`.",
            parameters=["folder"],
        )
    return stored_profile


def _create_store(directory: StoreDirectory, profile: ProfileName | None, uri: str | None) -> None:
    """The store exists only once a generation is active, so a kill leaves no partial store."""
    directory.initialize()
    with directory.lock_for_writing():
        if directory.has_store():  # another process created it first
            return
        directory.remove_inactive_generations()
        try:
            generation = directory.create_generation(uri)
            with closing(Database(directory, generation)) as database:
                prepare_database(database, profile, create=True)
            directory.activate(generation)
        finally:
            directory.remove_inactive_generations()
