"""The check that the captures of one subject agree on its attributes."""

from collections import defaultdict

from ..errors import InputError
from ..model.attributes import MAX_ATTRIBUTE_COUNT, AttributeChanges, AttributeValue


class AttributeCollector:
    """Remembers where each attribute of each subject was first given."""

    def __init__(self) -> None:
        self._first_values: dict[str, dict[str, tuple[AttributeValue | None, str]]] = defaultdict(dict)

    def add_attributes(self, subject: str, attributes: AttributeChanges, location: str) -> None:
        """Raise InputError if `attributes` contradicts earlier ones. `location` is such as `line 2`."""
        first_values = self._first_values[subject]
        for name, value in attributes.items():
            first_value, first_location = first_values.setdefault(name, (value, location))
            if value != first_value:
                raise InputError(
                    f"subject={subject!r} has two values of the attribute {name!r}: {first_value!r:.80} "
                    f"({first_location}) and {value!r:.80} ({location}); make them equal, or leave one blank",
                    code="conflicting_attributes",
                    subject=subject,
                    attribute=name,
                )
        if len(first_values) > MAX_ATTRIBUTE_COUNT:
            raise InputError(
                f"subject={subject!r} has more than {MAX_ATTRIBUTE_COUNT} attributes",
                code="invalid_attribute",
                subject=subject,
            )
