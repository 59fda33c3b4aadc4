"""Resource settings of an open store."""

from dataclasses import dataclass

DEFAULT_QUERY_TIMEOUT_SECONDS = 120.0


@dataclass(frozen=True)
class StoreSettings:
    """Sizes and limits that are not stored, and apply to one `Store` object."""

    # The number of templates that the vector index passes to the matcher.
    shortlist_size: int = 100
    # The number of templates that one thread scores at a time in an exhaustive search.
    scan_chunk_size: int = 512
    # Vectors of deleted templates are skipped until there are this many; then their segments are rebuilt.
    max_stale_vector_count: int = 256
    # Writes that add data are refused below this much free disk space. Neo4j grows a file by 32 MB at a time.
    min_free_bytes: int = 40_000_000
    # At most this many held-back captures are kept for review, and as many findings of `dedupe`.
    max_conflict_count: int = 1000


DEFAULT_SETTINGS = StoreSettings()
