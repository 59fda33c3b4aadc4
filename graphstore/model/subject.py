"""A subject, with its attributes and palms."""

from dataclasses import dataclass
from typing import Any

from .template import TemplateMetadata
from .types import Hand


@dataclass(frozen=True)
class Palm:
    """One hand of a subject, with its templates in order of enrolment."""

    hand: Hand
    templates: list[TemplateMetadata]

    def to_dict(self) -> dict[str, Any]:
        """Return the hand, and each template as `graphstore list` prints it."""
        return {"hand": self.hand, "templates": [entry.to_dict() for entry in self.templates]}


@dataclass(frozen=True)
class Subject:
    """One person. `attributes` has every property of the `Subject` node except `id`, as JSON values."""

    id: str
    attributes: dict[str, Any]
    palms: list[Palm]

    def to_dict(self) -> dict[str, Any]:
        """Return the subject as the HTTP API sends it."""
        palms = [palm.to_dict() for palm in self.palms]
        return {"id": self.id, "attributes": self.attributes, "palms": palms}
