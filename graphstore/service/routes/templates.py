"""Listing, fetching and deleting templates."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from graphstore import StoredTemplate, TemplateFilter, TemplateMetadata

from ..confinement import list_entries, require_inside
from ..dependencies import Context
from ..refusals import Refusal
from ..request_schemas import DeleteRequest, ListTemplatesRequest
from ..response_schemas import DeleteResponse, GraphResponse, Page, TemplateResponse, TemplateRow

router = APIRouter(tags=["Templates"])


@router.get("/templates", operation_id="templates_templates_get", response_model=Page[TemplateRow])
async def list_templates(query: Annotated[ListTemplatesRequest, Query()], context: Context) -> dict[str, Any]:
    """List the enrolled templates, ordered by subject and hand."""

    def read_page() -> dict[str, Any]:
        entries = list_entries(context.store, context.key, query.subject, query.hand)
        return query.select_page(map(TemplateMetadata.to_dict, entries))

    return await context.run_in_pool(read_page)


@router.get("/templates/{id}", response_model=TemplateResponse)
async def get_template(id: str, context: Context) -> dict[str, Any]:
    """Return one template with its vein graph."""

    def fetch_template() -> StoredTemplate:
        require_inside(context.store, context.key, TemplateFilter(template=id))
        return context.store.template(id)

    stored = await context.run_in_pool(fetch_template)
    return stored.to_metadata().to_dict() | {"graph": GraphResponse.from_vein_graph(stored.template.graph)}


@router.delete("/templates", operation_id="delete_templates_delete")
async def delete_templates(query: Annotated[DeleteRequest, Query()], context: Context) -> DeleteResponse:
    """Remove a subject, a palm or a template from all searches immediately. Erasure from disk follows."""
    if query.subject is None and query.template is None:
        detail = "Select what to delete: ?subject=ID or ?template=ID."
        raise Refusal(400, "missing_field", detail, fields=["subject", "template"])

    def delete_selection() -> int:
        require_inside(context.store, context.key, TemplateFilter(query.subject, query.hand, query.template))
        return context.store.delete(query.subject, query.hand, template=query.template, defer=True)

    deleted_count = await context.run_in_pool(delete_selection)
    delay_seconds = context.service.settings.erasure_delay_seconds
    return DeleteResponse(deleted=deleted_count, erasure_starts_within=delay_seconds)
