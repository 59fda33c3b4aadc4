"""Patterns that extract label fields from file paths."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..errors import InputError
from ..model.label import normalize_text

Fields = dict[str, str]

HAND_REGEX = r"(?:left|right)(?:[ _-]?(?:hand|palm))?|[lr]h?"
BAND_REGEX = r"n?ir|infrared|red|green|blue|white|wht|rgb|vis|visible|460|630|700|850|940|\d{3} ?nm"
TEXT_REGEX = r"[^/]+?"
DEFAULT_FIELD_REGEXES = {
    "subject": TEXT_REGEX,
    "hand": f"{HAND_REGEX}|unknown",
    "session": TEXT_REGEX,
    "sample": TEXT_REGEX,
    "band": TEXT_REGEX,
}
WILDCARD_REGEXES = {"**/": r"(?:[^/]*/)*?", "*": r"[^/]*?"}
PLACEHOLDER_REGEX = r"(\{[^{}]*\}|\*\*/|\*)"

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".webp"),
    # Unsupported formats are listed too, so that each such file is rejected by name and not ignored.
    *(".heic", ".heif", ".avif", ".jp2", ".dng"),
)


@dataclass(frozen=True)
class Pattern:
    """A case-insensitive path pattern.

    Attributes:
        text: Literal text with `{field}`, `*` and `**/` placeholders. The file extension is optional.
        title: The display name of a preset.
        field_regexes: Overrides of, and additions to, `DEFAULT_FIELD_REGEXES`.
        transform: Converts the matched fields, for collections that encode labels as numbers.
        note: A message for the collection's notes.
    """

    text: str
    title: str = ""
    field_regexes: Mapping[str, str] = field(default_factory=dict)
    transform: Callable[[Fields], Fields] = dict
    note: str = ""

    def match(self, root: str, relative_path: str) -> Fields | None:
        """Return the fields of the file `root/relative_path`, or None if it does not match.

        The pattern must cover all of `relative_path`. A longer one also covers the last components of `root`.

        Raises:
            InputError: The pattern has an unknown field.
        """
        min_separator_count = self.text.count("/") - self.text.count("**/")
        component_count = max(relative_path.count("/"), min_separator_count) + 1
        path = "/".join(f"{root}/{relative_path}".split("/")[-component_count:])

        match = self._regex.fullmatch(path.rpartition(".")[0])
        if not match and self.text.lower().endswith((*IMAGE_SUFFIXES, ".*")):
            match = self._regex.fullmatch(path)
        return self.transform(match.groupdict()) if match else None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        field_regexes = DEFAULT_FIELD_REGEXES | dict(self.field_regexes)
        seen_names: set[str] = set()
        regex = ""
        for index, token in enumerate(re.split(PLACEHOLDER_REGEX, self.text)):
            name = token[1:-1].lower()
            if index % 2 == 0:  # re.split alternates literal text and placeholders
                regex += re.escape(token)
            elif token in WILDCARD_REGEXES:
                regex += WILDCARD_REGEXES[token]
            elif name in seen_names:
                regex += f"(?P={name})"
            elif name in field_regexes:
                regex += f"(?P<{name}>{field_regexes[name]})"
                seen_names.add(name)
            else:
                raise InputError(
                    f"`pattern` has an unknown field {token}. "
                    f"The fields are {', '.join(DEFAULT_FIELD_REGEXES)}.",
                    code="invalid_pattern",
                    parameters=["pattern"],
                    pattern=self.text,
                )
        return re.compile(regex, re.IGNORECASE)


def normalize_path(path: str) -> str:
    """Return a POSIX path or pattern with each component in the canonical form of ids, unless it is blank."""
    return "/".join(normalize_text(component) or component for component in path.split("/"))


def match_first(patterns: Iterable[Pattern], root: str, relative_path: str) -> Fields | None:
    """Return the fields from the first of `patterns` that matches the path, or None if none does."""
    for pattern in patterns:
        if (fields := pattern.match(root, relative_path)) is not None:
            return fields
    return None
