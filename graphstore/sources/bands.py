"""Selection of one spectral band. Templates of one palm from different bands are not comparable."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .._utils.text import format_count, get_natural_sort_key
from ..errors import InputError
from .collection import Collection

# In order of preference: vein contrast is highest at the longer wavelengths.
NEAR_INFRARED_REGEXES = (
    r"n?ir|(?:near.?)?infrared|multispectral_i",
    r"9\d\d ?(?:nm)?",
    r"(?:8\d|7[5-9])\d ?(?:nm)?",
)


def select_band(collection: Collection, band: str | None) -> Collection:
    """Return the captures in `band`, by default the near-infrared one. Captures may all have no band.

    Raises:
        InputError: `band` is not in the collection, or it is None and no band is a valid default.
    """
    band_names = {capture.band.lower() for capture in collection.captures if capture.band}
    if not band_names:
        return collection
    available_bands = sorted(band_names, key=get_natural_sort_key)
    selected_band = _resolve_band(available_bands, band)
    captures = [capture for capture in collection.captures if (capture.band or "").lower() == selected_band]

    note = f"Band: {selected_band}"
    if skipped_count := len(collection.captures) - len(captures):
        if not band:
            note += ", near-infrared"
        note += f", out of {', '.join(available_bands)}. Skipped {format_count(skipped_count, 'image')}."
    return replace(collection, captures=captures, notes=[*collection.notes, note])


def _resolve_band(available_bands: Sequence[str], band: str | None) -> str:
    """Return the element of `available_bands` that `band` selects."""
    if band and band.lower() in available_bands:
        return band.lower()
    if not band and len(available_bands) == 1:
        return available_bands[0]
    if not band or band.lower() == "nir":
        for regex in NEAR_INFRARED_REGEXES:
            for name in available_bands:
                if re.fullmatch(regex, name):
                    return name
    raise InputError(
        f"The source has the bands {', '.join(available_bands)}. Select one with `band`.",
        code="band_not_found",
        parameters=["band"],
        band=band,
        available_bands=list(available_bands),
    )
