"""The review of held-back captures and of `dedupe`'s findings."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from ..dependencies import Context
from ..refusals import require_scope
from ..request_schemas import CursorPagination, ResolveConflictRequest
from ..response_schemas import ConflictResponse, ConflictRow, CursorPage, GraphResponse, ResolutionResponse

router = APIRouter(tags=["Review"])


@router.get("/conflicts", response_model=CursorPage[ConflictRow])
async def list_conflicts(query: Annotated[CursorPagination, Query()], context: Context) -> dict[str, Any]:
    """List the conflicts that await review, oldest first."""
    page = await context.run_in_pool(
        lambda: context.store.conflicts.list(query.cursor, query.limit, context.key.where)
    )
    return page.to_dict()


@router.get("/conflicts/{id}", response_model=ConflictResponse)
async def get_conflict(id: str, context: Context) -> dict[str, Any]:
    """Return a conflict with the graphs of both sides."""
    conflict = await context.run_in_pool(lambda: context.store.conflicts.get(id, context.key.where))
    graphs = {"graph": conflict.graph, "other_graph": conflict.other_graph}
    return conflict.to_dict() | {
        name: graph and GraphResponse.from_vein_graph(graph) for name, graph in graphs.items()
    }


@router.post("/conflicts/{id}/resolve", response_model=ResolutionResponse)
async def resolve_conflict(id: str, body: ResolveConflictRequest, context: Context) -> dict[str, Any]:
    """Apply one of a conflict's `actions`. A result that would conflict too gets 409, and changes nothing."""
    if body.force:
        require_scope(context.key, ["admin"], ["force"])
    resolution = await context.run_in_pool(
        lambda: context.store.conflicts.resolve(
            id, body.action, body.subject, body.hand, force=body.force, where=context.key.where
        )
    )
    return resolution.to_dict()
