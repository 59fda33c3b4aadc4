"""The sensor patterns that a store's templates show."""

import logging
from collections.abc import Iterable, Iterator

from ..matching.pattern_detection import HALF_SAMPLE_SIZE, SensorPattern, detect_patterns, select_sample
from ..profiles import Profile
from ..storage.connection import Database
from ..storage.repository import sampling, templates
from .outcomes import Outcome

# This many of the newest templates hold the sample's newest palms, if each palm has up to 12 templates.
NEWEST_TEMPLATE_COUNT = 12 * HALF_SAMPLE_SIZE
SPREAD_TEMPLATE_COUNT = 4 * HALF_SAMPLE_SIZE

logger = logging.getLogger(__name__)


def find_sensor_patterns(database: Database, profile: Profile) -> list[SensorPattern]:
    """Return the patterns in a sample of the store's palms. There are none unless the profile adapts."""
    if not profile.scorer.is_adaptive:
        return []
    labels = sampling.sample_labels(database, NEWEST_TEMPLATE_COUNT, SPREAD_TEMPLATE_COUNT)
    fetched = templates.fetch_templates(database, [labels[index].seq for index in select_sample(labels)])
    sample = [stored for stored in fetched if profile.is_compatible(stored.template)]
    return detect_patterns(
        [stored.label.subject for stored in sample], [stored.template for stored in sample]
    )


def log_sensor_patterns(
    database: Database, profile: Profile, outcomes: Iterable[Outcome]
) -> Iterator[Outcome]:
    """Yield `outcomes` and then, if a template was added, log a warning for each of the store's patterns."""
    has_added = False
    for outcome in outcomes:
        has_added |= outcome.status == "added"
        yield outcome
    if has_added:
        for pattern in find_sensor_patterns(database, profile):
            logger.warning("%s", pattern)
