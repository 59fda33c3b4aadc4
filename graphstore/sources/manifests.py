"""Reading a manifest's rows as captures."""

import os
from collections.abc import Mapping
from pathlib import Path

from .._utils.text import INVALID_TEXT_PATTERN, format_count, format_path
from ..errors import InputError
from ..model.attributes import AttributeChanges, normalize_attributes
from .attribute_consistency import AttributeCollector
from .collection import Capture, Collection, parse_label
from .manifest_header import ATTRIBUTE_PREFIX
from .manifest_reader import ManifestReader
from .path_resolver import PathResolver


def read_manifest(manifest_path: Path, *, labelled: bool) -> Collection:
    """Return the captures that a manifest lists. With `labelled`, every row needs a subject.

    Raises:
        InputError: The manifest is invalid, or none of its files exists.
    """
    captures: list[Capture] = []
    first_occurrences: dict[str, tuple[int, Capture]] = {}
    missing_files: list[tuple[int, str]] = []
    resolver = PathResolver()
    required_fields = ("path", "subject") if labelled else ("path",)
    reader = ManifestReader(manifest_path, required_fields, with_attributes=labelled)
    collector = AttributeCollector()
    for line_number, cells in reader:
        name = cells["path"].replace("\\", "/")
        listed_path = manifest_path.parent / name
        existing_path = resolver.resolve(listed_path)
        try:
            label = parse_label(cells) if "subject" in cells else None
            file = str(existing_path or listed_path)
            attributes = _parse_attributes(cells)
            if label and attributes:
                collector.add_attributes(label.subject, attributes, f"line {line_number}")
            capture = Capture(file, format_path(name), label, cells.get("band") or None, attributes or None)
            if not existing_path and INVALID_TEXT_PATTERN.search(name):
                raise InputError(f"the path {name!a} is not UTF-8 text; save the file as CSV UTF-8")
            file_key = os.path.normpath(file)
            first_line_number, first_capture = first_occurrences.setdefault(file_key, (line_number, capture))
            if labelled and _get_palm(first_capture) != _get_palm(capture):
                raise InputError(f"{capture.name} is already on line {first_line_number}, as another palm")
        except InputError as error:
            reason = str(error)
            if error.code == "invalid_hand":
                reason += f" in the column {reader.header.get_name('hand')!r}"
            raise reader.create_error(line_number, reason) from error
        captures.append(capture)
        if not existing_path:
            missing_files.append((line_number, file))
    if not captures:
        raise InputError(
            f"{manifest_path} has a header but no rows.", code="invalid_manifest", path=str(manifest_path)
        )

    notes = reader.header.format_notes()
    if missing_files:
        line_number, file = missing_files[0]
        reason = f"no file at {format_path(file)}"
        if len(missing_files) == len(captures):
            reason += ". Paths are relative to the manifest, or absolute"
            raise reader.create_error(line_number, reason)
        image_count = format_count(len(missing_files), "image")
        notes.append(f"{image_count} missing; the first is on line {line_number}: {reason}")
    return Collection(captures, f"manifest {format_path(manifest_path)}", notes=notes)


def _parse_attributes(cells: Mapping[str, str]) -> AttributeChanges:
    """A blank cell neither sets nor removes an attribute."""
    return normalize_attributes(
        {
            field.removeprefix(ATTRIBUTE_PREFIX): value
            for field, value in cells.items()
            if value and field.startswith(ATTRIBUTE_PREFIX)
        }
    )


def _get_palm(capture: Capture) -> tuple[str, str] | None:
    return (capture.label.subject, capture.label.hand) if capture.label else None
