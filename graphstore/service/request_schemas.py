"""The fields of requests. Their names are the HTTP API's keys."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

from fastapi import Form, UploadFile
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from graphstore import (
    DEFAULT_PAGE_SIZE,
    MAX_CANDIDATE_COUNT,
    MAX_PAGE_SIZE,
    ConflictAction,
    Hand,
    ImageKind,
    Scope,
)

DEFAULT_CANDIDATE_COUNT = 5
MAX_PAGE_ROW_COUNT = 100_000

AttributeValue = str | int | float | bool

MULTIPART_FORM = Form(media_type="multipart/form-data")

CaseInsensitiveHand = Annotated[Hand, BeforeValidator(lambda hand: str(hand).lower())]


class StrictRequest(BaseModel, extra="forbid"):
    """Rejects unknown fields: ignoring a misspelt `hand` would delete both palms."""


def _clear_examples(schema: dict[str, Any]) -> None:
    """Keep Swagger UI from filling optional fields with example values, which would force a kind or hand."""
    for field in schema["properties"].values():
        if not field.get("default") and field.get("type") != "boolean":
            field["examples"] = [[""]] if field.get("type") == "array" else [""]


class ImageForm(StrictRequest, json_schema_extra=_clear_examples):
    """The fields of every multipart form."""

    kind: ImageKind | None = Field(None, description="The kind of image. By default it is detected.")

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if value not in ("", [""])}


class AssessRequest(ImageForm):
    """One image."""

    image: UploadFile = Field(description="A PNG, JPEG, BMP, TIFF, PGM or WebP file.")


class PresentationRequest(ImageForm):
    """One person's images: a single one, a burst, or both hands."""

    image: list[UploadFile] = Field(description="PNG, JPEG, BMP, TIFF, PGM or WebP files of one person.")

    def read_images(self) -> list[bytes]:
        """Return the content of each file."""
        return [upload.file.read() for upload in self.image]


class SearchRequest(PresentationRequest):
    """The fields that both searches have."""

    picture: bool | None = Field(None, description="Plot the best candidate's mcs. Requires `admin`.")


class IdentifyRequest(SearchRequest):
    """A 1:N search."""

    top: int | None = Field(
        None,
        ge=1,
        le=MAX_CANDIDATE_COUNT,
        description=f"The number of candidates, {DEFAULT_CANDIDATE_COUNT} by default. Requires `admin`.",
    )
    fpir: float | None = Field(None, description="The false-positive identification rate. Requires `admin`.")
    where: list[str] = Field([], description="NAME=VALUE: search only such subjects. Requires `read`.")
    exhaustive: bool | None = Field(None, description="Skip the shortlist. Requires `admin`.")


class VerifyRequest(SearchRequest):
    """A 1:1 comparison."""

    subject: str = Field(description="The claimed subject.")
    hand: CaseInsensitiveHand | None = Field(None, description="By default, any of the subject's palms.")
    fmr: float | None = Field(None, description="The false-match rate. Requires `admin`.")


class EnrolRequest(PresentationRequest):
    """Images and their label."""

    subject: str = Field(description="Text: `007` stays `007`.")
    hand: list[CaseInsensitiveHand] = Field(["unknown"], description="Once, or once per image.")
    attribute: list[str] = Field([], description="NAME=VALUE: sets an attribute of the subject.")
    replace: bool = Field(False, description="Delete the older templates of the palms that the images match.")
    session: str | None = None
    sample: str | None = None
    force: bool = Field(
        False, description="Enrol the image even if its label conflicts with the store. Requires `admin`."
    )


class DeleteRequest(StrictRequest):
    """Selects the templates to delete."""

    subject: str | None = None
    hand: CaseInsensitiveHand | None = None
    template: str | None = None


class Pagination(StrictRequest):
    """Selects a page of rows."""

    offset: int = Field(0, ge=0, lt=10**12, description="The number of rows to skip.")
    limit: int = Field(1000, ge=1, le=MAX_PAGE_ROW_COUNT, description="The maximum number of rows.")

    def select_page(self, rows: Iterable[Any]) -> dict[str, Any]:
        """Return the fields of the `Page` of `rows`."""
        end_offset = self.offset + self.limit
        page_rows = list(islice(rows, self.offset, end_offset + 1))  # one extra row detects a next page
        has_next_page = len(page_rows) > self.limit
        return {"rows": page_rows[: self.limit], "next_offset": end_offset if has_next_page else None}


class ListTemplatesRequest(Pagination):
    """Selects the templates to list."""

    subject: str | None = None
    hand: CaseInsensitiveHand | None = None


class CursorPagination(StrictRequest):
    """Selects a page of items."""

    cursor: str | None = Field(None, description="The previous page's `next_cursor`.")
    limit: int = Field(DEFAULT_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)


class ListSubjectsRequest(CursorPagination):
    """Selects the subjects to list."""

    search: str | None = Field(None, description="Text that the id must contain, in any letter case.")
    where: list[str] = Field([], description="NAME=VALUE: an attribute value that a subject must have.")


class UpdateSubjectRequest(StrictRequest):
    """Changes to a subject's attributes."""

    attributes: dict[str, AttributeValue | None] = Field(description="Null removes one. Others are kept.")


class ResolveConflictRequest(StrictRequest):
    """A reviewer's decision."""

    action: ConflictAction
    subject: str | None = Field(None, description="For `move`, the new subject. For `merge`, the id to keep.")
    hand: CaseInsensitiveHand | None = Field(None, description="For `move`, the new hand.")
    force: bool = Field(False, description="Skip the label checks. Requires `admin`.")


class AuditRequest(Pagination):
    """Selects entries of the audit log. A time without a zone is in UTC."""

    key: str | None = Field(None, description="The name of the key that acted.")
    action: str | None = None
    subject: str | None = None
    since: datetime | None = Field(None, description="Inclusive.")
    until: datetime | None = Field(None, description="Exclusive.")


class CreateKeyRequest(StrictRequest):
    """A new key."""

    name: str
    scopes: list[Scope]
    where: dict[str, AttributeValue] | None = Field(
        None, description="Confines the key to subjects with these values."
    )


def _list_field_names(model: type[BaseModel]) -> set[str]:
    return set(model.model_fields).union(*map(_list_field_names, model.__subclasses__()))


REQUEST_FIELD_NAMES = frozenset(_list_field_names(StrictRequest))
