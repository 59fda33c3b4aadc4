"""The explanation for an image of a kind that a store does not hold."""

from collections.abc import Set

from ..model.template import Template
from ..model.types import ImageKind


def describe_kind_mismatch(template: Template, stored_kinds: Set[ImageKind]) -> str | None:
    """Return why `template` may miss its palm, or None if the store is empty or holds one of its kinds."""
    kinds = {region.kind for region in (template, *template.alternatives)}
    if not stored_kinds or kinds & stored_kinds:
        return None
    listed_kinds = " and ".join(sorted(stored_kinds))
    return (
        f"the image is of kind {template.kind}, but the store holds only {listed_kinds} "
        "templates, and different kinds cannot be compared reliably"
    )
