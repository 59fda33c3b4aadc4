"""Captures (image files with optional labels) and collections of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .._utils.text import INVALID_TEXT_PATTERN, format_count
from ..errors import InputError
from ..model.attributes import AttributeChanges
from ..model.label import Label, normalize_text
from ..model.types import Hand

HAND_SYNONYMS: dict[str, Hand] = {
    **dict.fromkeys(("l", "lh", "left", "lefthand", "leftpalm"), "left"),
    **dict.fromkeys(("r", "rh", "right", "righthand", "rightpalm"), "right"),
    **dict.fromkeys(("", "u", "unknown", "na", "n/a", "?"), "unknown"),
}


@dataclass(frozen=True, slots=True)
class Capture:
    """One image file of a source.

    Attributes:
        file: The path to open. A whole source is held in memory, and `Path` objects would triple its size.
        name: The path to display: a manifest's cell, or the given directory joined to the relative path.
        label: The label, or None if the source has none for this file.
        band: The spectral band, or None if the source names none.
        attributes: Those to set on the subject if this image is enrolled, or None.
    """

    file: str
    name: str
    label: Label | None = None
    band: str | None = None
    attributes: AttributeChanges | None = field(default=None, hash=False)

    @property
    def path(self) -> Path:
        """`file` as a `Path`."""
        return Path(self.file)


@dataclass(frozen=True)
class Collection:
    """The captures of one source.

    Attributes:
        captures: The captures, in source order.
        layout: A description of how the labels were read.
        skipped: The number of files that are hidden or are not images.
        notes: Messages for the user, such as which images were skipped.
    """

    captures: list[Capture]
    layout: str
    skipped: int = 0
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        """Return the layout, the counts and the notes, as lines to display before enrolment."""
        counts = [format_count(len(self.captures), "image")]
        if labels := [capture.label for capture in self.captures if capture.label]:
            counts += [
                format_count(len({label.subject for label in labels}), "subject"),
                format_count(len({(label.subject, label.hand) for label in labels}), "palm"),
                format_count(len({label.session for label in labels}), "session"),
            ]
        if self.skipped:
            counts.append(f"{format_count(self.skipped, 'other file')} ignored")
        return "\n".join([f"Layout: {self.layout}", ", ".join(counts), *self.notes])


def parse_label(fields: Mapping[str, str]) -> Label | None:
    """Return the label in a manifest row or a pattern match, or None if `fields` has no subject.

    Raises:
        InputError: The hand is not recognised, or a field is not valid text.
    """
    hand = HAND_SYNONYMS.get(re.sub("[ _-]", "", fields.get("hand", "").lower()))
    if hand is None:
        raise InputError(
            f"the hand is {fields['hand']!r}; expected left, right, L, R or unknown", code="invalid_hand"
        )
    subject = normalize_text(fields.get("subject", ""))
    if not subject:
        return None
    for name in ("subject", "session", "sample"):
        if INVALID_TEXT_PATTERN.search(fields.get(name, "")):
            raise InputError(
                f"the {name} {fields[name]!a} has a NUL or bytes that are not UTF-8; save it as UTF-8"
            )
    session = _parse_optional_id(fields.get("session", ""))
    sample = _parse_optional_id(fields.get("sample", ""))
    return Label(subject, hand, session, sample)


def _parse_optional_id(text: str) -> str | None:
    text = normalize_text(text)
    # pandas writes 1 as 1.0 in a column that has a missing value.
    if text.endswith(".0") and text[:-2].isdecimal():
        return text[:-2]
    return text or None
