"""Writes a store's contents into a database, for import and compaction. Running it again resumes it."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, groupby
from typing import Any

from .._utils.executors import get_cpu_count
from .._utils.progress import Progress
from ..index.basis import Basis
from ..index.synchronizer import IndexSynchronizer
from ..model.template import StoredTemplate
from ..storage.connection import Database, Transaction
from ..storage.contents import SearchParameters, StoreContents
from ..storage.repository import comparisons, listing, metadata, templates, user_data_reader, user_data_writer
from ..storage.repository.comparisons import ComparisonRecord
from ..storage.user_data_items import UserNode, UserRelationship, UserSchemaItem

USER_DATA_BATCH_SIZE = 2000
MAX_WRITER_COUNT = 4  # each transaction takes a part of the heap of Neo4j


class ContentLoader:
    """Loads one `StoreContents`. With `keep_seqs`, the templates keep their seqs and get no new ones."""

    def __init__(self, database: Database, synchronizer: IndexSynchronizer, *, keep_seqs: bool) -> None:
        self._database = database
        self._synchronizer = synchronizer
        self._keep_seqs = keep_seqs
        self._added_count = 0
        self._user_batch_count = 0

    def load(self, contents: StoreContents, progress: Progress) -> int:
        """Write the parts of `contents` that the database lacks, and return the number of templates added."""
        self._database.execute_write(partial(_write_parameters, parameters=contents.parameters))
        loaders: dict[type, Callable[[Iterable[Any]], None]] = {
            StoredTemplate: self.load_templates,
            ComparisonRecord: self._load_comparisons,
            UserNode: self._load_user_nodes,
            UserRelationship: self._load_user_relationships,
            UserSchemaItem: self._load_user_schema,
        }
        for item_type, items in groupby(contents.iterate_items(progress), type):
            loaders[item_type](items)
        while self._database.execute_write(user_data_writer.unmark_node_batch):
            pass
        self._database.execute_write(metadata.increment_subject_revision)
        self._database.execute_write(metadata.end_import)
        self._synchronizer.save_index()
        return self._added_count

    def load_templates(self, items: Iterable[StoredTemplate]) -> None:
        """Write those of `items` that the database lacks, in concurrent transactions."""
        snapshot = self._synchronizer.get_snapshot()
        with ThreadPoolExecutor(min(get_cpu_count() + 1, MAX_WRITER_COUNT)) as executor:
            batches = map(self._prepare_batch, batched(items, templates.WRITE_BATCH_SIZE, strict=False))
            for batch in executor.map(self._write_batch, batches, buffersize=2 * MAX_WRITER_COUNT):
                snapshot = (
                    self._synchronizer.add_committed(snapshot, batch) or self._synchronizer.get_snapshot()
                )
                self._added_count += len(batch)

    def _prepare_batch(self, batch: Sequence[StoredTemplate]) -> list[StoredTemplate]:
        """Return the new templates with their seqs, and create their palms, which batches may share."""

        def prepare(transaction: Transaction) -> list[StoredTemplate]:
            new_templates = _select_new(transaction, batch)
            templates.create_palms(transaction, new_templates)
            return new_templates if self._keep_seqs else templates.assign_seqs(transaction, new_templates)

        return self._database.execute_write(prepare)

    def _write_batch(self, batch: Sequence[StoredTemplate]) -> Sequence[StoredTemplate]:
        # The ids are checked again, since a transaction is repeated after a lost connection.
        self._database.execute_concurrent_write(
            lambda transaction: templates.create_subgraphs(transaction, _select_new(transaction, batch))
        )
        return batch

    def _load_comparisons(self, items: Iterable[ComparisonRecord]) -> None:
        for batch in batched(items, comparisons.WRITE_BATCH_SIZE, strict=False):
            self._database.execute_write(partial(comparisons.write_comparisons, records=batch))

    def _load_user_nodes(self, items: Iterable[UserNode]) -> None:
        for batch in batched(items, USER_DATA_BATCH_SIZE, strict=False):
            self._write_once(partial(user_data_writer.write_nodes, nodes=batch))

    def _load_user_relationships(self, items: Iterable[UserRelationship]) -> None:
        marked_nodes = user_data_writer.list_marked_nodes(self._database)
        for batch in batched(items, USER_DATA_BATCH_SIZE, strict=False):
            self._write_once(
                partial(user_data_writer.write_relationships, relationships=batch, marked_nodes=marked_nodes)
            )

    def _load_user_schema(self, items: Iterable[UserSchemaItem]) -> None:
        existing_names = {item.name for item in user_data_reader.list_user_schema(self._database)}
        for item in items:
            if item.name not in existing_names:
                self._database.execute_schema_change(item.statement)

    def _write_once(self, work: Callable[[Transaction], None]) -> None:
        """User data has no ids that would reveal a repeat, so the database counts the committed batches."""
        self._user_batch_count += 1

        def write_unless_committed(transaction: Transaction) -> None:
            if metadata.advance_import(transaction, self._user_batch_count):
                work(transaction)

        self._database.execute_write(write_unless_committed)


def _select_new(transaction: Transaction, batch: Sequence[StoredTemplate]) -> list[StoredTemplate]:
    existing_ids = listing.find_existing_ids(transaction, [stored.id for stored in batch])
    return [stored for stored in batch if stored.id not in existing_ids]


def _write_parameters(transaction: Transaction, parameters: SearchParameters) -> None:
    digest = Basis.from_bytes(parameters.basis).digest if parameters.basis else None
    metadata.set_basis(transaction, parameters.basis, digest, parameters.is_basis_current)
    metadata.set_calibration(transaction, parameters.calibration)
