"""A store's counts and settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..index.vector_index import describe_index_type
from ..matching.pattern_detection import SensorPattern
from ..model.types import ProfileName
from ..profiles import Profile
from ..storage.connection import Database
from ..storage.repository import conflicts, metadata
from .sensor_patterns import find_sensor_patterns


@dataclass(frozen=True)
class Info:
    """What `graphstore info` prints."""

    folder: str
    database: str  # "local", or the server's URI
    profile: ProfileName
    extractor: str
    subjects: int
    palms: int
    templates: int
    comparisons: int
    index: str
    basis: str  # "shipped" or "trained"
    calibration: str  # "shipped" or "fitted"
    schema: int
    pending_erasure: bool  # whether the disk still holds deleted data
    disk_bytes: int
    sensor_patterns: Sequence[SensorPattern]  # in a sample of the palms

    KEYS = (
        *("folder", "database", "profile", "extractor", "subjects", "palms", "templates", "comparisons"),
        *("index", "basis", "calibration", "schema", "pending_erasure", "disk_bytes", "sensor_patterns"),
    )

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore info` prints. Sensor patterns are counted."""
        return {key: getattr(self, key) for key in self.KEYS} | {"sensor_patterns": len(self.sensor_patterns)}


def read_info(database: Database, profile: Profile) -> Info:
    """Return the store's counts and settings."""
    directory = database.directory
    store_metadata, counts = metadata.read_metadata(database), metadata.count_nodes(database)
    is_erasure_pending = store_metadata.is_erasure_pending or conflicts.has_expired_capture(database)
    return Info(
        folder=str(directory.path),
        database=database.generation.uri or "local",
        profile=store_metadata.profile,
        extractor=profile.extractor,
        subjects=counts.subject_count,
        palms=counts.palm_count,
        templates=counts.template_count,
        comparisons=counts.comparison_count,
        index=describe_index_type(store_metadata.template_count),
        basis="trained" if store_metadata.basis_digest else "shipped",
        calibration="fitted" if store_metadata.calibration else "shipped",
        schema=counts.migration_count,
        pending_erasure=is_erasure_pending or bool(directory.list_inactive_generations()),
        disk_bytes=directory.compute_disk_usage(),
        sensor_patterns=find_sensor_patterns(database, profile),
    )
