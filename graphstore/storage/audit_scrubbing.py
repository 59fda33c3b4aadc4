"""The removal of erased and former ids from the audit log's entries."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

# Takes template ids and subjects. Returns the subject of each template that has one of either, by its id.
OwnerLookup = Callable[[Collection[str], Collection[str]], Mapping[str, str]]


class IdScrubber:
    """Scrubs consecutive parts of one log."""

    def __init__(self, owners: Mapping[str, str], find_owners: OwnerLookup) -> None:
        self._owners = dict(owners)
        self._subjects = set(owners.values())
        self._find_owners = find_owners
        self._logged_templates: dict[str, set[str]] = defaultdict(set)  # by subject that is not in `owners`

    def scrub_entries(self, read_entries: Callable[[], Iterable[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
        """Yield the entries with only ids that are stored. `read_entries` is called twice."""
        self._resolve_unknown_ids(read_entries())
        new_ids = {subject: self._get_single_owner(ids) for subject, ids in self._logged_templates.items()}
        for fields in read_entries():
            new_id = self._get_single_owner(fields["templates"])
            fields["subjects"] = [
                subject if subject in self._subjects else subject and (new_id or new_ids.get(subject))
                for subject in fields["subjects"]
            ]
            fields["templates"] = [id if id in self._owners else None for id in fields["templates"]]
            yield fields

    def _resolve_unknown_ids(self, entries: Iterable[dict[str, Any]]) -> None:
        """An unknown id has been erased, or has been enrolled since `owners` was listed."""
        unknown_ids: set[str] = set()
        for fields in entries:
            template_ids = list(filter(None, fields["templates"]))
            unknown_ids.update(id for id in template_ids if id not in self._owners)
            for subject in fields["subjects"]:
                if subject and subject not in self._subjects:
                    self._logged_templates[subject].update(template_ids)
        new_owners = self._find_owners(unknown_ids, self._logged_templates.keys())
        self._owners.update(new_owners)
        self._subjects.update(new_owners.values())

    def _get_single_owner(self, template_ids: Iterable[str]) -> str | None:
        owners = set(map(self._owners.get, template_ids))
        return owners.pop() if len(owners) == 1 else None
