"""The Store node: the store's identity, fitted parameters, sequence counter and pending erasures."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import StoreUnavailable
from ...model.types import ProfileName
from ..connection import Reader, Transaction

# Every part takes constant time, since each search runs this query.
READ_METADATA_QUERY = """
MATCH (s:Store {key: 0})
CALL () { MATCH (t:Template) RETURN count(t) AS template_count }
RETURN s.uuid AS uuid, s.profile AS profile, s.basis_digest AS basis_digest, s.calibration AS calibration,
  s.erasing IS NOT NULL AS is_erasure_pending, template_count,
  coalesce(s.subject_revision, 0) AS subject_revision,
  COLLECT {
    MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq > 0
    WITH t ORDER BY t.seq DESC LIMIT 1 RETURN t.nonce
  }[0] AS newest_nonce
"""

CREATE_STORE_QUERY = """
CALL () { MATCH (t:Template) WHERE t.seq > 0 RETURN max(t.seq) AS max_seq }
MERGE (s:Store {key: 0})
ON CREATE SET s.uuid = $uuid, s.profile = $profile, s.last_seq = coalesce(max_seq, 0)
"""

COUNT_NODES_QUERY = """
RETURN COUNT { (:Subject) } AS subject_count, COUNT { (:Subject)-[:HAS_PALM]->() } AS palm_count,
  COUNT { (t:Template) WHERE t.seq > 0 } AS template_count,
  COUNT { (:Comparison)-[:PROBE]->() } AS comparison_count,
  COUNT { (m:Migration) WHERE m.version IS :: INTEGER NOT NULL } AS migration_count
"""

READ_BASIS_QUERY = "MATCH (s:Store {key: 0}) RETURN s.basis AS basis"
IS_BASIS_STALE_QUERY = """
MATCH (s:Store {key: 0}) RETURN s.basis_digest IS NOT NULL AND s.is_basis_current IS NULL AS is_stale
"""
READ_LAST_SEQ_QUERY = "MATCH (s:Store {key: 0}) RETURN s.last_seq AS last_seq"
RESERVE_SEQS_QUERY = """
MATCH (s:Store {key: 0})
SET s.last_seq = s.last_seq + $count, s.reservation_count = coalesce(s.reservation_count, 0) + 1
RETURN s.last_seq AS last_seq
"""
READ_RESERVATION_COUNT_QUERY = "MATCH (s:Store {key: 0}) RETURN coalesce(s.reservation_count, 0) AS count"
INCREMENT_SUBJECT_REVISION_QUERY = """
MATCH (s:Store {key: 0}) SET s.subject_revision = coalesce(s.subject_revision, 0) + 1
"""
SET_PROPERTIES_QUERY = "MATCH (s:Store {key: 0}) SET s += $properties"

# The list holds a digest of each request, so that an interrupted deletion can be repeated.
# An erasure in place replaces it by `true`, which needs no record of its own, until the next deletion.
RECORD_ERASURE_QUERY = """
MATCH (s:Store {key: 0})
SET s.erasing = coalesce(nullIf(s.erasing, true), []) + $digests REMOVE s.is_basis_current
"""
LIST_REQUESTS_QUERY = "MATCH (s:Store {key: 0}) RETURN coalesce(nullIf(s.erasing, true), []) AS digests"
COMPLETE_ERASURE_QUERY = (
    "MATCH (s:Store {key: 0}) WHERE s.erasing = true REMOVE s.erasing RETURN true AS done"
)

READ_IMPORT_QUERY = "MATCH (s:Store {key: 0}) RETURN s.importing AS checksum"
ADVANCE_IMPORT_QUERY = """
MATCH (s:Store {key: 0}) WHERE coalesce(s.imported_batch_count, 0) < $batch_count
SET s.imported_batch_count = $batch_count RETURN true AS is_new
"""


@dataclass(frozen=True)
class StoreMetadata:
    """What a search must know to tell whether its caches are current."""

    uuid: str  # replaced by each erasure, except for one in place
    profile: ProfileName
    basis_digest: str | None  # None while the shipped basis is in use
    calibration: str | None  # JSON; None while the shipped calibration is in use
    is_erasure_pending: bool  # whether deleted data is still on disk
    template_count: int
    newest_nonce: int | None  # of the template with the highest seq
    # Rises whenever a `where` may select other templates among those that exist. It restarts with `uuid`.
    subject_revision: int


@dataclass(frozen=True)
class NodeCounts:
    """The number of nodes with each label."""

    subject_count: int
    palm_count: int
    template_count: int
    comparison_count: int
    migration_count: int


def find_metadata(reader: Reader) -> StoreMetadata | None:
    """Return the metadata, or None if the database has no Store node."""
    records = reader.read(READ_METADATA_QUERY)
    return StoreMetadata(**records[0]) if records else None


def read_metadata(reader: Reader) -> StoreMetadata:
    """Return the metadata, or raise StoreUnavailable if the database has no Store node."""
    if metadata := find_metadata(reader):
        return metadata
    raise StoreUnavailable(
        "This store's database no longer holds a store. Restore a backup.", code="store_data_missing"
    )


def create_store_node(transaction: Transaction, profile: ProfileName) -> None:
    """Create the Store node, unless it exists."""
    transaction.write(CREATE_STORE_QUERY, uuid=str(uuid.uuid4()), profile=profile)


def count_nodes(reader: Reader) -> NodeCounts:
    """Return the node counts."""
    return NodeCounts(**reader.read(COUNT_NODES_QUERY)[0])


def read_basis(reader: Reader) -> bytes | None:
    """Return the serialised trained basis, if there is one."""
    basis: bytes | None = reader.read(READ_BASIS_QUERY)[0]["basis"]
    return basis


def is_basis_stale(reader: Reader) -> bool:
    """Return whether the trained basis may have been fitted on a template that has been deleted since."""
    return bool(reader.read(IS_BASIS_STALE_QUERY)[0]["is_stale"])


def set_basis(transaction: Transaction, basis: bytes | None, digest: str | None, is_current: bool) -> None:
    """Store a serialised basis, or select the shipped one. `is_current` negates `is_basis_stale`."""
    properties = {"basis": basis, "basis_digest": digest, "is_basis_current": is_current or None}
    transaction.write(SET_PROPERTIES_QUERY, properties=properties)


def set_calibration(transaction: Transaction, calibration: str | None) -> None:
    """Store a calibration's JSON. None selects the shipped one."""
    transaction.write(SET_PROPERTIES_QUERY, properties={"calibration": calibration})


def read_last_seq(reader: Reader) -> int:
    """Return the highest seq that has been reserved."""
    return int(reader.read(READ_LAST_SEQ_QUERY)[0]["last_seq"])


def set_last_seq(transaction: Transaction, last_seq: int) -> None:
    """Mark every seq up to `last_seq` as used."""
    transaction.write(SET_PROPERTIES_QUERY, properties={"last_seq": last_seq})


def reserve_seqs(transaction: Transaction, count: int) -> range:
    """Return `count` unused seqs."""
    last_seq = transaction.write(RESERVE_SEQS_QUERY, count=count)[0]["last_seq"]
    return range(last_seq - count + 1, last_seq + 1)


def read_reservation_count(reader: Reader) -> int:
    """Return the number of committed calls of `reserve_seqs`. Each enrolment transaction makes one."""
    return int(reader.read(READ_RESERVATION_COUNT_QUERY)[0]["count"])


def increment_subject_revision(transaction: Transaction) -> None:
    """Record that the attributes or the subject of an existing template have changed."""
    transaction.write(INCREMENT_SUBJECT_REVISION_QUERY)


def record_pending_erasure(transaction: Transaction, request_digests: Sequence[str] = ()) -> None:
    """Record that the disk holds deleted data."""
    transaction.write(RECORD_ERASURE_QUERY, digests=list(request_digests))


def list_pending_requests(reader: Reader) -> list[str]:
    """Return the digests of the deletions whose erasure has not begun."""
    return list(reader.read(LIST_REQUESTS_QUERY)[0]["digests"])


def begin_erasure_in_place(transaction: Transaction) -> None:
    """Delete the requests' digests, which depend on subjects' ids. The erasure stays pending."""
    transaction.write(SET_PROPERTIES_QUERY, properties={"erasing": True})


def complete_erasure_in_place(transaction: Transaction) -> bool:
    """Clear the pending erasure and return true, unless data was deleted since `begin_erasure_in_place`."""
    return bool(transaction.write(COMPLETE_ERASURE_QUERY))


def complete_erasure(transaction: Transaction) -> None:
    """Clear the pending erasures. The new uuid invalidates the caches of every directory on the server."""
    transaction.write(SET_PROPERTIES_QUERY, properties={"uuid": str(uuid.uuid4()), "erasing": None})


def find_unfinished_import(reader: Reader) -> str | None:
    """Return the checksum of the archive whose import can be resumed, if there is one."""
    checksum: str | None = reader.read(READ_IMPORT_QUERY)[0]["checksum"]
    return checksum


def begin_import(transaction: Transaction, checksum: str) -> None:
    """Record the import of the archive with this checksum as unfinished."""
    transaction.write(SET_PROPERTIES_QUERY, properties={"importing": checksum})


def advance_import(transaction: Transaction, batch_count: int) -> bool:
    """Record that `batch_count` batches of user data are written. Return false if that is already so."""
    return bool(transaction.write(ADVANCE_IMPORT_QUERY, batch_count=batch_count))


def end_import(transaction: Transaction) -> None:
    """Remove the record of an unfinished import, so that it cannot be resumed."""
    transaction.write(SET_PROPERTIES_QUERY, properties={"importing": None, "imported_batch_count": None})
