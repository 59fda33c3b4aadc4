"""Reading a directory of images, labelled by a given or inferred pattern."""

import os
from collections.abc import Iterator
from pathlib import Path

from .._utils.text import format_count, format_path, get_natural_sort_key
from ..errors import InputError
from .collection import Capture, Collection, parse_label
from .layout_inference import AmbiguousLayout, infer_patterns
from .patterns import BAND_REGEX, IMAGE_SUFFIXES, Pattern, match_first, normalize_path
from .presets import parse_pattern

# Hidden files, and the thumbnails and resource forks that macOS, Synology and Windows create.
IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")

# Matches every image, and still extracts the band from a directory that is named after one.
UNLABELLED_PATTERN = Pattern(
    "**/{directory}*", "images without labels", {"directory": f"(?:(?P<band>{BAND_REGEX})/(?:[^/]*/)*)?"}
)


def list_images(directory: Path) -> tuple[list[str], int]:
    """Return the images' paths relative to `directory`, in natural order, and the count of other files."""
    image_paths = []
    ignored_file_count = 0
    for path in _walk_directory(str(directory), "", frozenset()):
        file_name = path.rpartition("/")[2]
        if file_name.lower().endswith(IMAGE_SUFFIXES) and not file_name.startswith(IGNORED_PREFIXES):
            image_paths.append(path)
        else:
            ignored_file_count += 1
    image_paths.sort(key=lambda path: (get_natural_sort_key(path), path))
    return image_paths, ignored_file_count


def read_directory(directory: Path, *, labelled: bool, pattern: str | None) -> Collection:
    """Return the images under `directory`, labelled by `pattern` or by the inferred layout.

    Raises:
        InputError: No image matches, `pattern` is invalid, or `labelled` is set and the layout is ambiguous.
    """
    paths, ignored_file_count = list_images(directory)
    if not paths:
        raise InputError(
            f"{directory} contains no PNG, JPEG, BMP, TIFF, PGM or WebP image.",
            code="no_images",
            path=str(directory),
        )
    absolute_path = Path(os.path.abspath(directory))  # noqa: PTH100 (resolve() would drop a symlink's name)
    root = normalize_path(absolute_path.as_posix())
    normalized_paths = [normalize_path(path) for path in paths]
    try:
        patterns = [parse_pattern(pattern)] if pattern else infer_patterns(root, normalized_paths)
    except AmbiguousLayout:
        if labelled:
            raise
        patterns = [UNLABELLED_PATTERN]

    captures = []
    unmatched_paths = []
    for path, normalized_path in zip(paths, normalized_paths, strict=True):
        fields = match_first(patterns, root, normalized_path)
        if fields is None:
            unmatched_paths.append(path)
            continue
        if labelled and "subject" not in fields:
            raise InputError(
                "`pattern` needs a {subject} field, as in '{subject}/{hand}/*'.",
                code="invalid_pattern",
                parameters=["pattern"],
                pattern=pattern,
            )
        label = parse_label({name: format_path(value) for name, value in fields.items()})
        if labelled and label is None:
            raise InputError(
                f"The subject in {format_path(path)!r} is blank. Rename it, or use a manifest.",
                code="missing_label",
                path=path,
            )
        file = str(directory / path)
        captures.append(Capture(file, format_path(file), label, fields.get("band") or None))
    if not captures:
        raise InputError(
            f"pattern={pattern!r} matches no image in {directory}, such as {format_path(paths[0])}.",
            code="no_images",
            parameters=["pattern"],
            pattern=pattern,
            path=str(directory),
        )

    layout = " and ".join(pattern.title or pattern.text for pattern in patterns)
    notes = [pattern.note for pattern in patterns if pattern.note]
    if unmatched_paths:
        notes.append(
            f"Skipped {format_count(len(unmatched_paths), 'image')} outside the layout, "
            f"such as {format_path(unmatched_paths[0])}"
        )
    return Collection(captures, layout, ignored_file_count, notes)


def _walk_directory(directory: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
    """Yield `prefix` plus each file's relative path. Symlinks are followed, except to `ancestors`."""
    real_path = os.path.realpath(directory)
    if real_path in ancestors:
        return
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir() and not entry.name.startswith(IGNORED_PREFIXES):
                yield from _walk_directory(entry.path, f"{prefix}{entry.name}/", ancestors | {real_path})
            else:
                yield prefix + entry.name
