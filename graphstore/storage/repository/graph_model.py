"""The labels, relationships, properties and indexes that graphstore writes. Anything else is user data."""

from ...matching.measures import MEASURE_NAMES
from ...model.codec import ARRAY_FORMATS, OPTIONAL_FIELDS, SCALAR_FIELDS
from .erasure import FILLER_KEYS, FILLER_LABEL, PADDING_KEYS

CONFLICT_KEYS = (
    *("id", "origin", "code", "created", "subject", "hand", "template"),
    *("other_subject", "other_hand", "other_template", "score"),
    *("sha256", "session", "sample", "source", "attributes"),
)
# Joins two subjects that a review found to be different people. It is copied and archived as user data is.
DIFFERENT_TYPE = "GRAPHSTORE_DIFFERENT_FROM"

NODE_PROPERTIES = {
    "Store": [
        *("key", "uuid", "profile", "last_seq", "erasing", "calibration"),
        *("basis", "basis_digest", "is_basis_current", "importing", "imported_batch_count"),
        *("reservation_count", "subject_revision"),
    ],
    "Migration": ["version", "name", "checksum"],
    "Subject": ["id"],
    "Palm": ["hand"],
    "Template": [
        *("id", "seq", "nonce", "session", "sample", "source", *SCALAR_FIELDS, *OPTIONAL_FIELDS),
        *("vertex_count", "edge_count", "total_length", "component_sizes", "checksum", "descriptor"),
    ],
    "Vertex": ["index", "x", "y", "degree"],
    "Comparison": ["score", "genuine", "edit_cost", *MEASURE_NAMES],
    "McsVertex": ["x", "y", "probe_index", "reference_index"],
    "GraphstoreConflict": [*CONFLICT_KEYS, *SCALAR_FIELDS, *OPTIONAL_FIELDS, *ARRAY_FORMATS],
}

# Each type's start label, end label and properties.
RELATIONSHIP_TYPES: dict[str, tuple[str, str, list[str]]] = {
    "HAS_PALM": ("Subject", "Palm", []),
    "HAS_TEMPLATE": ("Palm", "Template", []),
    "HAS_VERTEX": ("Template", "Vertex", []),
    "VEIN": ("Vertex", "Vertex", ["length", "slope", "arc_length", "path"]),
    "PROBE": ("Comparison", "Template", []),
    "REFERENCE": ("Comparison", "Template", []),
    "HAS_MCS_VERTEX": ("Comparison", "McsVertex", []),
    "MCS_EDGE": ("McsVertex", "McsVertex", ["length"]),
}

# These exist only inside a transaction, an import or an erasure.
TEMPORARY_LABELS = FILLER_LABEL, "GraphstoreImport"
TEMPORARY_KEYS = *FILLER_KEYS, *PADDING_KEYS, "lock", "graphstore_import_ref"

# These properties of the Store node are copied and archived as user data is.
COPIED_KEYS = "attribute_names", "conflict_retention_days"

PROPERTY_KEYS = frozenset(TEMPORARY_KEYS + COPIED_KEYS).union(
    *NODE_PROPERTIES.values(), *(properties for _, _, properties in RELATIONSHIP_TYPES.values())
)

SCHEMA_NAMES = (
    "store_key",
    "migration_version",
    "subject_id",
    "template_id",
    "template_seq",
    "template_sha256",
)
