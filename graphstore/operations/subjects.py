"""Reading subjects, and changing their attributes."""

from collections import defaultdict
from collections.abc import Mapping

from ..model.attributes import AttributeChanges, Where, normalize_attributes, normalize_where
from ..model.label import normalize_text, validate_text
from ..model.page import DEFAULT_PAGE_SIZE, Page, create_page, decode_cursor, validate_limit
from ..model.subject import Palm, Subject
from ..model.template import TemplateMetadata
from ..model.template_filter import TemplateFilter
from ..model.types import Hand
from ..storage.audit_log import AuditEntry, AuditLog
from ..storage.connection import Database, Transaction
from ..storage.cypher_values import to_json_value
from ..storage.repository import attributes as attribute_repository
from ..storage.repository import listing, metadata, subjects
from ..storage.repository.attributes import AttributesBySubject


class Subjects:
    """The subjects of one store. It is `Store.subjects`."""

    def __init__(self, database: Database, audit_log: AuditLog) -> None:
        self._database = database
        self._audit_log = audit_log

    def get(self, id: str) -> Subject:
        """Return one subject. Raises NotFound."""
        selection = subjects.resolve_filter(self._database, TemplateFilter(id))
        stored = attribute_repository.read_attributes(self._database, [str(selection.subject)])
        if not stored:
            raise selection.create_not_found_error()
        return _read_subjects(self._database, stored)[0]

    def list(
        self,
        cursor: str | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
        search: str | None = None,
        where: Where | None = None,
    ) -> Page[Subject]:
        """Return a page of subjects, ordered by id. Raises InputError.

        Args:
            cursor: The previous page's `next_cursor`.
            limit: The page size, from 1 to 1,000.
            search: Text that the id must contain, in any letter case.
            where: Attribute values that the subject must all have.
        """
        validate_limit(limit)
        if text := normalize_text(search or ""):
            validate_text("search", text)
        stored = attribute_repository.list_subjects(
            self._database, decode_cursor(cursor), limit + 1, text, normalize_where(where)
        )
        return create_page(_read_subjects(self._database, stored), limit, lambda subject: subject.id)

    def set_attributes(self, id: str, attributes: AttributeChanges) -> Subject:
        """Set `attributes`, keep the others, and return the subject. A value of None removes one.

        Raises:
            NotFound: There is no such subject.
            InputError: A name or a value is invalid, or a limit would be exceeded.
        """
        changes = normalize_attributes(attributes)
        update_attributes(self._database, self._audit_log, {self.get(id).id: changes})
        return self.get(id)


def update_attributes(
    database: Database, audit_log: AuditLog, requested: Mapping[str, AttributeChanges]
) -> None:
    """Apply canonical attribute changes, by stored subject id, in one transaction if any value differs."""
    if not requested or not attribute_repository.find_changes(database, requested):
        return

    def write_changes(transaction: Transaction) -> AttributesBySubject:
        changes = attribute_repository.find_changes(transaction, requested)
        attribute_repository.write_changes(transaction, changes)
        metadata.increment_subject_revision(transaction)
        metadata.end_import(transaction)  # resuming it would restore the old values
        return changes

    # The lock also covers the log, so that an erasure cannot come between the commit and its entry.
    with database.directory.lock_for_writing():
        audit_log.append_all(create_audit_entries(database.execute_write(write_changes)))


def create_audit_entries(changes_by_subject: AttributesBySubject) -> list[AuditEntry]:
    """Return an entry for each subject. It has no values, since an erasure would not remove them."""
    return [
        AuditEntry("set_attributes", [subject], details={"names": sorted(changes)})
        for subject, changes in changes_by_subject.items()
    ]


def _read_subjects(database: Database, stored: AttributesBySubject) -> list[Subject]:
    entries: dict[str, dict[Hand, list[TemplateMetadata]]] = defaultdict(dict)
    for entry in listing.find_metadata(database, subjects=stored):
        entries[entry.subject].setdefault(entry.hand, []).append(entry)
    return [
        Subject(subject, to_json_value(values), [Palm(*item) for item in entries[subject].items()])
        for subject, values in stored.items()
    ]
