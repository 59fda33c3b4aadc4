"""The results of enrolment."""

from dataclasses import dataclass, field
from typing import Any

from ..errors import HeldBack
from ..model.assessment import Assessment
from ..model.label import Label, normalize_text
from ..model.template import TemplateMetadata
from ..model.types import EnrolmentStatus, Hand
from .conflicts import EnrolmentConflict


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result for one image. It is reported only after its transaction has been committed."""

    path: str | None
    status: EnrolmentStatus
    subject: str
    hand: Hand
    template: str | None = None  # its id, if it is in the store
    reason: str | None = None
    conflict: EnrolmentConflict | None = None  # why it was held back
    # If it was skipped: which of `session` and `sample` differ from the stored values, which were kept.
    outdated_fields: tuple[str, ...] = ()
    # The stable form of `reason`: the rejection's or the conflict's code, `already_enrolled`, or
    # `kind_mismatch`. None if the image was added without remark.
    code: str | None = None
    # If it was held back and is kept for review. A dry run has none, and its outcomes are otherwise equal.
    conflict_id: str | None = field(default=None, compare=False)
    assessment: Assessment | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `graphstore ingest` prints."""
        return {
            "path": self.path,
            "status": self.status,
            "subject": self.subject,
            "hand": self.hand,
            "template": self.template,
            "reason": self.reason,
            "code": self.code,
            "conflict": self.conflict_id,
            "assessment": self.assessment and self.assessment.to_dict(),
        }

    def create_held_back_error(self, index: int) -> HeldBack:
        """Return the exception for this outcome, which has a `conflict`, of the image at `index`."""
        assert self.conflict
        return HeldBack(
            self.conflict.format_reason(),
            code=self.conflict.code,
            parameters=["hand", "force"] if self.conflict.code == "hand_required" else ["force"],
            subject=self.subject,
            hand=self.hand,
            other_subject=self.conflict.subject,
            other_hand=self.conflict.hand,
            other_template=self.conflict.template,
            score=self.conflict.score,
            conflict=self.conflict_id,
            index=index,
            assessment=self.assessment and self.assessment.to_dict(),
        )


@dataclass
class Summary:
    """The count of each status.

    Attributes:
        problems: The images that were refused or held back.
        unchecked: The images that were added although the store's templates are of another kind.
        outdated: The skipped images whose stored session or sample differs from that in the source.
    """

    added: int = 0
    skipped: int = 0  # already enrolled
    held_back: int = 0
    refused: int = 0
    problems: list[Outcome] = field(default_factory=list)
    outdated: list[Outcome] = field(default_factory=list)
    unchecked: list[Outcome] = field(default_factory=list)

    def add_outcome(self, outcome: Outcome) -> None:
        """Count `outcome`."""
        setattr(self, outcome.status, getattr(self, outcome.status) + 1)
        if outcome.status in ("held_back", "refused"):
            self.problems.append(outcome)
        if outcome.status == "added" and outcome.reason:
            self.unchecked.append(outcome)
        if outcome.outdated_fields:
            self.outdated.append(outcome)


def create_skipped_outcome(
    path: str | None, label: Label, existing: TemplateMetadata, assessment: Assessment
) -> Outcome:
    """Return the outcome of an image that is enrolled as `existing`. A value of None corrects nothing."""
    values = {"session": (existing.session, label.session), "sample": (existing.sample, label.sample)}
    differences = {
        name: f"{name}={old_value!r}, not {new_value!r}"
        for name, (old_value, new_value) in values.items()
        if new_value is not None and new_value != normalize_text(old_value or "")
    }
    reason = "enrolled already"
    if differences:
        parameters = " and ".join(f"`to_{name}`" for name in differences)
        reason += f" with {', and '.join(differences.values())}; `relabel` with {parameters} changes it"
    return Outcome(
        path,
        "skipped",
        existing.subject,
        existing.hand,
        existing.template,
        reason,
        outdated_fields=tuple(differences),
        code="already_enrolled",
        assessment=assessment,
    )
