"""Reading a source (an image, a directory or a manifest) as a collection of captures."""

from dataclasses import replace
from pathlib import Path

from .._utils.text import format_count, format_path
from ..errors import InputError
from ..model.label import Label
from .bands import select_band
from .collection import Capture, Collection
from .directories import list_images, read_directory
from .manifests import read_manifest

__all__ = ["Capture", "Collection", "read_source"]

DEFAULT_MANIFEST_NAME = "manifest.csv"
MANIFEST_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


def read_source(
    source: str | Path,
    *,
    labelled: bool,
    pattern: str | None = None,
    band: str | None = None,
    label: Label | None = None,
) -> Collection:
    """List the captures of a source without decoding any image.

    Args:
        source: The path of an image, a directory or a manifest.
        labelled: Whether every capture must have a label.
        pattern: For a directory, a preset name or a path pattern. By default the layout is inferred.
        band: The spectral band to select. By default it is the near-infrared one.
        label: The label of a single image.

    Raises:
        InputError: The source is unreadable, invalid or ambiguous, or a required label is missing.
    """
    path = Path(source)
    try:
        path.stat()
        if path.suffix.lower() in WORKBOOK_SUFFIXES and path.is_file():
            raise InputError(f"{path} is a workbook. Save it as CSV UTF-8.", code="workbook", path=str(path))
        if path.is_dir():
            collection = _read_directory_or_manifest(path, labelled, pattern)
        elif path.suffix.lower() in MANIFEST_SUFFIXES:
            collection = read_manifest(path, labelled=labelled)
        elif labelled and label is None:
            raise InputError(
                f"{path} is a single image, so it has no label. Enrol it with `subject`.",
                code="missing_label",
                parameters=["subject"],
                path=str(path),
            )
        else:
            return Collection([Capture(str(path), format_path(source), label)], "one image")
    except OSError as error:
        unreadable_path = str(error.filename or path)
        raise InputError(
            f"Cannot read {unreadable_path}: {error.strerror}.",
            code="unreadable_source",
            path=unreadable_path,
        ) from error

    if band and path.is_dir() and not any(capture.band for capture in collection.captures):
        raise InputError(
            f"band={band!r} is set, but no path names a band. Pass `pattern` with a {{band}} field.",
            code="band_not_found",
            parameters=["band", "pattern"],
            band=band,
        )
    return select_band(collection, band)


def _read_directory_or_manifest(directory: Path, labelled: bool, pattern: str | None) -> Collection:
    """Read `directory`. Its manifest, if it has one, takes precedence over an inferred layout."""
    manifest_path = directory / DEFAULT_MANIFEST_NAME
    # The file is empty while `graphstore manifest DIRECTORY > DIRECTORY/manifest.csv` runs.
    has_manifest = manifest_path.is_file() and manifest_path.stat().st_size > 0
    if pattern or not labelled or not has_manifest:
        return read_directory(directory, labelled=labelled, pattern=pattern)

    collection = read_manifest(manifest_path, labelled=True)
    image_paths, ignored_file_count = list_images(directory)
    listed_paths = {capture.path.resolve() for capture in collection.captures}
    unlisted_paths = [path for path in image_paths if (directory / path).resolve() not in listed_paths]
    if unlisted_paths:
        collection.notes.append(
            f"Skipped {format_count(len(unlisted_paths), 'image')} not in the manifest, "
            f"such as {format_path(unlisted_paths[0])}"
        )
    return replace(collection, skipped=ignored_file_count - 1)  # the count included the manifest
