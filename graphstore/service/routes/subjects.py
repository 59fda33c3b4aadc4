"""Subjects and their attributes."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from graphstore import Subject, TemplateFilter, normalize_attributes

from ..confinement import combine_where, require_inside, require_unchanged_where
from ..dependencies import Context
from ..request_schemas import ListSubjectsRequest, UpdateSubjectRequest
from ..response_schemas import CursorPage, SubjectResponse

router = APIRouter(tags=["Subjects"])


@router.get("/subjects", response_model=CursorPage[SubjectResponse])
async def list_subjects(query: Annotated[ListSubjectsRequest, Query()], context: Context) -> dict[str, Any]:
    """List the subjects, ordered by id."""
    where = combine_where(context.key, query.where)
    page = await context.run_in_pool(
        lambda: context.store.subjects.list(query.cursor, query.limit, query.search, where)
    )
    return page.to_dict()


@router.get("/subjects/{id:path}", response_model=SubjectResponse)  # an id may contain slashes
async def get_subject(id: str, context: Context) -> dict[str, Any]:
    """Return a subject's attributes, palms and templates."""

    def read_subject() -> Subject:
        require_inside(context.store, context.key, TemplateFilter(id))
        return context.store.subjects.get(id)

    return (await context.run_in_pool(read_subject)).to_dict()


@router.patch("/subjects/{id:path}", response_model=SubjectResponse)
async def update_subject(id: str, body: UpdateSubjectRequest, context: Context) -> dict[str, Any]:
    """Set or remove attributes, and return the subject."""
    require_unchanged_where(context.key, normalize_attributes(body.attributes), "attributes")

    def set_attributes() -> Subject:
        require_inside(context.store, context.key, TemplateFilter(id))
        return context.store.subjects.set_attributes(id, body.attributes)

    return (await context.run_in_pool(set_attributes)).to_dict()
