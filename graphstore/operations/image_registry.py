"""Look-up of templates by the hash of their image."""

from collections.abc import Iterable

from ..model.label import Label, PalmLabel, may_share_palm
from ..model.template import TemplateMetadata, compute_template_id


class ImageRegistry:
    """A set of templates, indexed by `sha256`."""

    def __init__(self, entries: Iterable[TemplateMetadata] = ()) -> None:
        self._entries: dict[str, list[TemplateMetadata]] = {}
        for entry in entries:
            self.add_entry(entry)

    def add_entry(self, entry: TemplateMetadata) -> None:
        """Add one template."""
        self._entries.setdefault(entry.sha256, []).append(entry)

    def find_same_enrolment(self, sha256: str, label: PalmLabel) -> TemplateMetadata | None:
        """Return the template of this image that has this label, or had it until it was relabelled."""
        if sha256 not in self._entries:
            return None
        template_id = compute_template_id(sha256, Label(label.subject, label.hand))
        for entry in self._entries[sha256]:
            if entry.template == template_id or may_share_palm(entry, label):
                return entry
        return None

    def find_other_label(self, entry: TemplateMetadata) -> TemplateMetadata | None:
        """Return a template of the same image as `entry` whose label names another palm."""
        others = self._entries.get(entry.sha256, ())
        return next((other for other in others if not may_share_palm(other, entry)), None)
