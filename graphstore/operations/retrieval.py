"""Listing and fetching stored templates."""

from collections.abc import Iterator

from ..model.template import StoredTemplate, TemplateMetadata
from ..model.template_filter import TemplateFilter
from ..storage.connection import Database
from ..storage.repository import listing, subjects, templates


def list_entries(database: Database, template_filter: TemplateFilter) -> Iterator[TemplateMetadata]:
    """Yield the metadata of the selected templates, ordered by subject, hand and seq."""
    if template_filter.subject is None and template_filter.template is None:
        yield from filter(template_filter.matches_label, listing.stream_all_metadata(database))
    else:
        yield from listing.select_metadata(database, subjects.resolve_filter(database, template_filter))


def fetch_template(database: Database, template_id: str) -> StoredTemplate:
    """Return the template with this id, or raise NotFound."""
    template_filter = TemplateFilter(template=template_id)
    seqs = [entry.seq for entry in listing.select_metadata(database, template_filter)]
    if fetched := templates.fetch_templates(database, seqs[:1]):
        return fetched[0]
    raise template_filter.create_not_found_error()
