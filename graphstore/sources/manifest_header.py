"""The mapping from a manifest's column names to label fields."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import InputError
from ..model.attributes import normalize_name

# Names are compared without case, spaces or punctuation. `id`, `name`, `label` and `date` are not listed:
# they often mean something else, and a wrong subject must not be guessed.
COLUMN_SYNONYMS = {
    "path": "file filename filepath image imagefile imagename imagepath img imgpath relativepath",
    "subject": "subjectid person personid participant participantid user userid identity individual",
    "hand": "side handside laterality leftright lr",
    "session": "sessionid sessionno sessionnumber visit visitid visitno visitnumber series",
    "sample": "sampleid sampleno samplenumber shot take repetition attempt trial",
    "band": "wavelength wavelengthnm spectrum spectralband",
}
FIELD_BY_NAME = {name: field for field, names in COLUMN_SYNONYMS.items() for name in (field, *names.split())}
NAME_PUNCTUATION_PATTERN = re.compile(r"[\s_./()\ufeff-]+")
ATTRIBUTE_PREFIX = "attribute."
ATTRIBUTE_COLUMN_PATTERN = re.compile(r"attributes?\s*\.(?P<name>.*)", re.IGNORECASE | re.DOTALL)
EXAMPLE_HEADER = "path,subject,hand,session,sample"
MAX_LISTED_COLUMN_COUNT = 20


def get_field(column_name: str) -> str | None:
    """Return the field that `column_name` denotes, or None."""
    return FIELD_BY_NAME.get(NAME_PUNCTUATION_PATTERN.sub("", column_name).lower())


def find_fields(column_names: Iterable[str]) -> set[str]:
    """Return the fields that `column_names` denote."""
    return {field for name in set(column_names) if (field := get_field(name))}


def clean_name(column_name: str) -> str:
    """Return `column_name` without surrounding whitespace, or the BOM of a concatenated file."""
    return column_name.replace("\ufeff", "").strip()


@dataclass(frozen=True)
class ManifestHeader:
    """A manifest's column names, and the index of the column that each field is read from."""

    names: list[str]
    index_by_field: dict[str, int]

    @classmethod
    def parse(cls, cells: Sequence[str], with_attributes: bool) -> ManifestHeader:
        """Map the header row `cells` to fields. A field's exact name takes precedence over its synonyms.

        With `with_attributes`, each `attribute.NAME` column is a field too, under its canonical name.

        Raises:
            InputError: Two columns denote one field, and not exactly one of them has its exact name; or
                an attribute's name is invalid or repeated.
        """
        names = [clean_name(cell) for cell in cells]
        indices_by_field: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            if name and (field := get_field(name)):
                indices_by_field.setdefault(field, []).append(index)

        index_by_field = {}
        for field, indices in indices_by_field.items():
            candidates = [index for index in indices if names[index].lower() == field] or indices
            if len(candidates) > 1:
                raise InputError(
                    f"two columns, {names[candidates[0]]!r} and {names[candidates[1]]!r}, give the {field}; "
                    f"only the one to use must be named {field}"
                )
            index_by_field[field] = candidates[0]
        return cls(names, index_by_field | (_find_attribute_columns(names) if with_attributes else {}))

    def get_name(self, field: str) -> str:
        """Return the name of the column that `field` is read from."""
        return self.names[self.index_by_field[field]]

    def format_notes(self) -> list[str]:
        """Return notes that name the columns that were read as synonyms, and those that were ignored."""
        notes = []
        synonyms = [
            f"{self.get_name(field)!r} as {field}"
            for field in self.index_by_field
            if self.get_name(field).lower() != field
        ]
        if synonyms:
            notes.append(f"Columns read: {', '.join(synonyms)}")

        used_indices = set(self.index_by_field.values())
        ignored = [repr(name) for index, name in enumerate(self.names) if name and index not in used_indices]
        if ignored:
            note = f"Columns ignored: {', '.join(ignored[:MAX_LISTED_COLUMN_COUNT])}"
            if len(ignored) > MAX_LISTED_COLUMN_COUNT:
                note += f" and {len(ignored) - MAX_LISTED_COLUMN_COUNT:,} more"
            notes.append(note)
        return notes


def _find_attribute_columns(column_names: Sequence[str]) -> dict[str, int]:
    index_by_field: dict[str, int] = {}
    for index, column_name in enumerate(column_names):
        if match := ATTRIBUTE_COLUMN_PATTERN.fullmatch(column_name):
            field = ATTRIBUTE_PREFIX + normalize_name(match["name"])
            if (first_index := index_by_field.setdefault(field, index)) != index:
                raise InputError(
                    f"two columns, {column_names[first_index]!r} and {column_name!r}, both give {field}"
                )
    return index_by_field
