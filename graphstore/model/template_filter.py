"""Selection of stored templates by label or id."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import InputError, NotFound
from .label import PalmLabel, normalize_text, validate_hand, validate_text
from .template import TemplateMetadata
from .types import Hand


@dataclass(frozen=True)
class TemplateFilter:
    """Selects the templates that agree with every field that is not None."""

    subject: str | None = None
    hand: Hand | None = None
    template: str | None = None
    session: str | None = None

    def __post_init__(self) -> None:
        if self.hand is not None:
            validate_hand("hand", self.hand)
        if self.subject is not None:
            validate_text("subject", self.subject)
        if self.template is not None:
            validate_text("template", self.template)
        if self.session is not None:
            validate_text("session", self.session)

    def __str__(self) -> str:
        parts = (
            self.template and f"template {self.template}",
            self.session and f"session {self.session!r}",
            self.hand and f"{self.hand} hand",
            self.subject and f"subject {self.subject!r}",
        )
        return " of ".join(filter(None, parts)) or "templates"

    def matches_label(self, label: PalmLabel) -> bool:
        """Return whether `label` agrees with the filter's subject and hand."""
        return self.subject in (None, label.subject) and self.hand in (None, label.hand)

    def matches(self, entry: TemplateMetadata) -> bool:
        """Return whether the filter selects `entry`."""
        if self.session is not None and normalize_text(self.session) != normalize_text(entry.session or ""):
            return False
        return self.matches_label(entry) and self.template in (None, entry.template)

    def compute_digest(self) -> str:
        """Return the hash that a pending erasure records. The hashed text is a stored format."""
        text = f"Selection(subject={self.subject!r}, hand={self.hand!r}, template={self.template!r})"
        return hashlib.sha256(text.encode()).hexdigest()

    def require_target(self) -> None:
        """Raise InputError unless the filter names a subject or a template."""
        if self.subject is None and self.template is None:
            raise InputError(
                "`subject` or `template` is required.",
                code="missing_target",
                parameters=["subject", "template"],
            )

    def create_not_found_error(self) -> NotFound:
        """Return the error for a filter that selects nothing."""
        return NotFound(
            f"This store has no {self}.", subject=self.subject, hand=self.hand, template=self.template
        )


def create_filters(
    subjects: str | Iterable[str] | None, hand: Hand | None, template: str | None
) -> list[TemplateFilter]:
    """Return a filter for each distinct subject, or a single filter if there is one subject or none."""
    if isinstance(subjects, str) or not isinstance(subjects, Iterable):
        return [TemplateFilter(subjects, hand, template)]
    filters = [TemplateFilter(subject, hand, template) for subject in dict.fromkeys(subjects)]
    return filters or [TemplateFilter(None, hand, template)]
