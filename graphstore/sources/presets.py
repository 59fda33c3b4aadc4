"""Patterns for the file names of published collections."""

import re

from ..errors import InputError
from .patterns import BAND_REGEX, Fields, Pattern, normalize_path


def _strip_leading_zeros(fields: Fields) -> Fields:
    return fields | {name: str(int(fields[name])) for name in ("session", "sample")}


def _transform_casia(fields: Fields) -> Fields:
    """Samples 1 to 3 are session 1, and samples 4 to 6 are session 2."""
    session_index, sample_index = divmod(int(fields["sample"]) - 1, 3)
    return fields | {"session": str(session_index + 1), "sample": str(sample_index + 1)}


def _transform_polyu(fields: Fields) -> Fields:
    """Each band is a sibling directory, such as `NIR` or `Multispectral_I`."""
    band_match = re.fullmatch(rf"{BAND_REGEX}|multispectral_[rgbi]", fields["band"], re.IGNORECASE)
    return _strip_leading_zeros(fields) | {"band": band_match[0] if band_match else ""}


def _transform_polyu_2d(fields: Fields) -> Fields:
    """F is the first session and S the second."""
    return _strip_leading_zeros(fields | {"session": "1" if fields["session"].upper() == "F" else "2"})


def _transform_tongji(fields: Fields) -> Fields:
    """Each run of ten consecutive file numbers is one palm."""
    palm_index, sample_index = divmod(int(fields["sample"]) - 1, 10)
    return fields | {"subject": f"{palm_index + 1:04d}", "sample": str(sample_index + 1)}


PALM_ID_NOTE = "This collection numbers palms, not people: each palm is a subject, of unknown hand."

PRESETS = {
    "put": Pattern(
        "**/P_o{subject}_{hand}_S{session}_Nr{sample}",
        "PUT Vein",
        {"subject": r"\d+", "session": r"\d", "sample": r"\d+"},
    ),
    "casia": Pattern(
        "**/{subject}_{hand}_{band}_{sample}",
        "CASIA multispectral",
        {"subject": r"\d{3}", "hand": "[lr]", "band": "460|630|700|850|940|wht", "sample": "0[1-6]"},
        _transform_casia,
    ),
    "polyu": Pattern(
        "**/{band}/{subject}/{session}_{sample}{crop}",
        "PolyU multispectral",
        {"band": "[^/]*", "subject": r"\d{3,4}", "session": "[12]", "sample": "0[1-6]", "crop": "(?:_s)?"},
        _transform_polyu,
        PALM_ID_NOTE,
    ),
    "polyu-2d": Pattern(
        "**/PolyU_{subject}_{session}_{sample}",
        "PolyU palmprint",
        {"subject": r"\d+", "session": "[fs]", "sample": r"\d+"},
        _transform_polyu_2d,
        PALM_ID_NOTE,
    ),
    "vera": Pattern(
        "**/{subject}_{hand}_{session}_{sample}",
        "VERA Palmvein",
        {"subject": r"\d{3}", "hand": "[lr]", "session": "[12]", "sample": "[1-5]"},
    ),
    "tongji": Pattern(
        "**/session{session}/{sample}",
        "Tongji contactless",
        {"session": "[12]", "sample": r"(?!00000)\d{5}"},
        _transform_tongji,
        PALM_ID_NOTE,
    ),
}

# Half of the images in the PUT download are wrists.
PUT_WRIST_PATTERN = re.compile(r"(^|/)W_o\d+_[LR]_S\d_Nr\d+\.\w+$", re.IGNORECASE)


def parse_pattern(pattern: str) -> Pattern:
    """Return the preset that `pattern` names, or `pattern` as a path pattern.

    Raises:
        InputError: `pattern` is not a preset name and has no placeholder.
    """
    if pattern.lower() in PRESETS:
        return PRESETS[pattern.lower()]
    if not re.search("[{*]", pattern):
        raise InputError(
            f"`pattern` must be a preset ({', '.join(PRESETS)}) or have fields, "
            "as in '{subject}/{hand}/*'.",
            code="invalid_pattern",
            parameters=["pattern"],
            pattern=pattern,
        )
    return Pattern(normalize_path(pattern.replace("\\", "/")).removeprefix("./"))
