"""Every exception that graphstore raises on purpose."""

from collections.abc import Sequence
from typing import Any


class GraphstoreError(Exception):
    """The root of all graphstore errors. The message names the cause and the fix, in Python's terms.

    Attributes:
        code: A stable identifier of the cause, such as `label_in_use`.
        parameters: The Python parameters that cause or resolve the error, such as `("merge",)`.
        details: The values that the message names, by name.
    """

    code = "error"

    def __init__(
        self, message: str, *, code: str | None = None, parameters: Sequence[str] = (), **details: Any
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.parameters = tuple(parameters)
        self.details = details


class InputError(GraphstoreError):
    """An argument, a manifest, a query or an archive is invalid."""

    code = "invalid_input"


class RejectedImage(InputError):
    """One image cannot be read, or shows no usable palm. The message is the reason."""

    code = "rejected_image"


class HeldBack(InputError):
    """A capture's label conflicts with the gallery. `force=True` enrols it anyway."""

    code = "label_conflict"


class NotFound(InputError):
    """The store has no such subject, palm or template."""

    code = "not_found"


class StoreUnavailable(GraphstoreError):
    """The store or its database is missing, unreachable, full or newer than this code."""

    code = "store_unavailable"
