"""Everything that a store holds, as a stream. Export, import and compaction share it."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from .._utils.progress import Progress
from ..errors import InputError
from ..model.label import validate_label
from ..model.template import StoredTemplate, was_enrolled_under_other_subject
from ..model.types import ProfileName
from .connection import Database
from .record_overwriting import recover_database
from .repository import comparisons, listing, metadata, templates, user_data_reader
from .repository.comparisons import ComparisonRecord
from .user_data_items import UserDataItem

ContentItem = StoredTemplate | ComparisonRecord | UserDataItem

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchParameters:
    """What a search depends on, besides the templates."""

    profile: ProfileName
    basis: bytes | None  # None for the shipped one
    calibration: str | None  # JSON; None for the shipped one
    is_basis_current: bool  # false if `basis` may have been fitted on a template that is no longer stored


@dataclass(frozen=True)
class StoreContents:
    """A store's data. `items` can be consumed once."""

    parameters: SearchParameters
    template_count: int
    comparison_count: int
    items: Iterator[ContentItem]  # the templates in order of enrolment, the comparisons, then the user data

    def iterate_items(self, progress: Progress) -> Iterator[ContentItem]:
        """Yield `items`, and report each to `progress`."""
        total = self.template_count + self.comparison_count
        for done, item in enumerate(self.items, 1):
            yield item
            progress(min(done, total), total)


def read_contents(database: Database) -> StoreContents:
    """Return the store's contents. Damaged templates are counted in `template_count`, but not yielded."""
    recover_database(database)
    store_metadata = metadata.read_metadata(database)
    seqs = list(listing.list_owned_templates(database))

    def generate_items() -> Iterator[ContentItem]:
        # Neo4j scans for user data while this process decodes the templates.
        with ThreadPoolExecutor(1) as executor:
            scan = executor.submit(user_data_reader.scan_for_user_data, database)
            yield from read_templates(database, seqs)
            yield from comparisons.stream_comparisons(database)
            yield from user_data_reader.stream_user_data(database, scan.result())

    parameters = SearchParameters(
        store_metadata.profile,
        metadata.read_basis(database),
        store_metadata.calibration,
        is_basis_current=not metadata.is_basis_stale(database),
    )
    comparison_count = metadata.count_nodes(database).comparison_count
    return StoreContents(
        parameters, listing.count_owned_templates(database), comparison_count, generate_items()
    )


def read_templates(database: Database, seqs: Sequence[int]) -> Iterator[StoredTemplate]:
    """Yield the intact templates with these `seqs`, as a copy of the store should hold them."""
    for page in templates.fetch_template_pages(database, seqs):
        yield from _select_copyable(page.templates)


def _select_copyable(page: list[StoredTemplate]) -> Iterator[StoredTemplate]:
    """Yield the templates that have exactly one valid label, without any path that names a former subject."""
    label_counts = Counter(stored.seq for stored in page)
    for stored in page:
        try:
            validate_label(stored.label)
            if label_counts[stored.seq] > 1:
                raise InputError("It has more than one label.")
        except InputError as error:
            logger.warning("Template %s was left out: %s", stored.id, error)
            continue
        is_moved = was_enrolled_under_other_subject(stored.id, stored.template.sha256, stored.label.subject)
        yield replace(stored, source=None) if is_moved else stored
