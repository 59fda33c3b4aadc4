"""The reasons for which enrolment holds a capture back."""

from dataclasses import dataclass

from ..model.conflict import ConflictCode as ConflictCode
from ..model.label import format_palm
from ..model.types import Hand

# Only `duplicate_image` and `duplicate_palm` differ between a stored template and a file of the source.
STORED_MESSAGES: dict[ConflictCode, str] = {
    "duplicate_image": "the same image is enrolled under {palm} ({evidence})",
    "duplicate_palm": "this palm is already enrolled under {palm} ({evidence})",
    "palm_mismatch": "it matches no capture of {palm} (closest: {evidence})",
    "hand_required": (
        "it matches no palm of subject={subject!r} (closest: {evidence}); "
        "if it shows the other palm, name the hand: left or right"
    ),
    "third_palm": "it would be a third palm of subject={subject!r} (closest: {evidence})",
}
SOURCE_MESSAGES: dict[ConflictCode, str] = STORED_MESSAGES | {
    "duplicate_image": "the source also has this image under {palm} ({evidence})",
    "duplicate_palm": "the source also has this palm under {palm} ({evidence})",
}


@dataclass(frozen=True, slots=True)
class EnrolmentConflict:
    """The stored template, or the other file of the source, that a capture's label conflicts with."""

    code: ConflictCode
    subject: str
    hand: Hand
    template: str | None  # its id, if it was in the store
    path: str | None  # if it is a file of the source
    score: float | None  # against the capture; None if the images are identical
    votes: tuple[int, int] | None = None  # the source's captures for and against, if a vote decided
    pending_template: str | None = None  # for a file of the source, the id that it gets if it is enrolled

    def format_reason(self) -> str:
        """Return the reason as `Outcome.reason` gives it."""
        image = f"file {self.path}" if self.path else "another of the images"
        evidence = f"template {self.template}" if self.template else image
        if self.score is not None:
            evidence += f", score {self.score:.0f}"
        messages = STORED_MESSAGES if self.template else SOURCE_MESSAGES
        reason = messages[self.code].format(palm=format_palm(self), subject=self.subject, evidence=evidence)
        if self.votes is None:
            return reason
        own_count, other_count = self.votes
        result = "tied" if own_count == other_count else "outvoted"
        return f"{reason}; {result} {other_count} to {own_count}"
