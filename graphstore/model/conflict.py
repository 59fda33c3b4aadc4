"""Conflicts that await review: held-back captures, and the findings of `dedupe`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from .graph import VeinGraph
from .types import ConflictAction, Hand

ConflictCode = Literal["duplicate_image", "duplicate_palm", "palm_mismatch", "hand_required", "third_palm"]
FindingCode = Literal["duplicate", "contradiction"]
ConflictOrigin = Literal["enrolment", "dedupe"]


@dataclass(frozen=True)
class Conflict:
    """A capture or a template whose label disagrees with another template."""

    id: str
    origin: ConflictOrigin  # with `enrolment`, the first side is a held-back capture
    code: ConflictCode | FindingCode
    subject: str
    hand: Hand
    template: str | None  # None for a held-back capture, which is not enrolled
    source: str | None  # the path of a held-back capture
    other_subject: str
    other_hand: Hand
    other_template: str | None  # None if it is not enrolled: it was held back too, or deleted since
    score: float | None  # None if the images are identical
    created: datetime
    expires: datetime
    # Only `Conflicts.get` loads the graphs. One that no longer exists stays None.
    graph: VeinGraph | None = None
    other_graph: VeinGraph | None = None

    KEYS = (
        *("id", "origin", "code", "subject", "hand", "template", "source"),
        *("other_subject", "other_hand", "other_template", "score", "created", "expires", "actions"),
    )

    @property
    def actions(self) -> list[ConflictAction]:
        """The actions that can resolve this conflict."""
        has_two_subjects = self.subject != self.other_subject
        availability: dict[ConflictAction, bool] = {
            "enrol": self.origin == "enrolment",
            "move": True,
            "merge": has_two_subjects or self.code == "duplicate",
            "discard": True,
            "different": has_two_subjects and self.code != "duplicate_image",
        }
        return [action for action, is_available in availability.items() if is_available]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore conflicts list` prints: all but the graphs."""
        times = {"created": self.created, "expires": self.expires}
        formatted_times = {key: time.isoformat(timespec="seconds") for key, time in times.items()}
        return {key: getattr(self, key) for key in self.KEYS} | formatted_times


@dataclass(frozen=True)
class Resolution:
    """The result of resolving a conflict: where its capture or template is now. All None after `discard`."""

    id: str  # of the conflict
    action: ConflictAction
    subject: str | None = None
    hand: Hand | None = None
    template: str | None = None

    KEYS = ("id", "action", "subject", "hand", "template")

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore conflicts resolve` prints."""
        return {key: getattr(self, key) for key in self.KEYS}
