"""Labels, their validation, and the rule that decides whether two of them may name one palm."""

import unicodedata
from dataclasses import dataclass
from typing import Protocol, get_args

from .._utils.text import INVALID_TEXT_PATTERN
from ..errors import InputError
from .types import Hand

MAX_LABEL_LENGTH = 256
# A shorter or numeric id would be found in a sample by coincidence.
MIN_NAME_LENGTH = 3


@dataclass(frozen=True, slots=True)
class Label:
    """Whose palm a capture shows, and when it was taken. All fields are text: `007` stays `007`."""

    subject: str
    hand: Hand = "unknown"
    session: str | None = None
    sample: str | None = None

    def to_dict(self) -> dict[str, str | None]:
        """Return the fields under the keys that manifests and archives use."""
        return {"subject": self.subject, "hand": self.hand, "session": self.session, "sample": self.sample}


class PalmLabel(Protocol):
    """Any object that names a palm."""

    @property
    def subject(self) -> str:
        """The subject's id."""

    @property
    def hand(self) -> Hand:
        """Which of the subject's hands."""


def may_be_same_hand(first: Hand, second: Hand) -> bool:
    """Return whether two hands of one subject may be the same hand: `unknown` may be either."""
    return first == second or "unknown" in (first, second)


def may_share_palm(first: PalmLabel, second: PalmLabel) -> bool:
    """Return whether two labels may name the same palm."""
    return first.subject == second.subject and may_be_same_hand(first.hand, second.hand)


def format_palm(label: PalmLabel) -> str:
    """Return the palm as messages name it: `subject='007', hand=left`."""
    return f"subject={label.subject!r}, hand={label.hand}"


def rename_in_sample(sample: str | None, subject: str, new_subject: str) -> str | None:
    """Return `sample` with `new_subject` for `subject`. A sample from a file name may have the id."""
    if sample is None or len(subject) < MIN_NAME_LENGTH or subject.isdigit():
        return sample
    return sample.replace(subject, new_subject)[:MAX_LABEL_LENGTH]


def normalize_text(text: str) -> str:
    """Return the canonical form of an id, a session or a sample: NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", text).strip()


def normalize_label(label: Label) -> Label:
    """Validate `label`, and return it with its text fields in canonical form."""
    validate_label(label)
    session = label.session and normalize_text(label.session)
    sample = label.sample and normalize_text(label.sample)
    return Label(normalize_text(label.subject), label.hand, session, sample)


def validate_hand(parameter: str, hand: Hand) -> None:
    """Raise InputError unless `hand`, the value of `parameter`, is a valid hand."""
    if hand not in get_args(Hand):
        raise InputError(
            f"`{parameter}` must be left, right or unknown, not {hand!r}.", parameters=[parameter]
        )


def validate_text(parameter: str, text: str) -> None:
    """Raise InputError unless `text`, the value of `parameter`, is a valid label field."""
    if not isinstance(text, str) or INVALID_TEXT_PATTERN.search(text) or not text.strip():
        raise InputError(
            f"`{parameter}` must be UTF-8 text that is not blank, not {text!a}.", parameters=[parameter]
        )
    if len(text) > MAX_LABEL_LENGTH:
        raise InputError(
            f"`{parameter}` {text[:20]!r}... exceeds the limit of {MAX_LABEL_LENGTH} characters.",
            parameters=[parameter],
        )


def validate_label(label: Label) -> None:
    """Raise InputError unless every field of `label` can be stored."""
    validate_text("subject", label.subject)
    validate_hand("hand", label.hand)
    if label.session is not None:
        validate_text("session", label.session)
    if label.sample is not None:
        validate_text("sample", label.sample)
