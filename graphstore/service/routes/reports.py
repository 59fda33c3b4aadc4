"""Reports on the whole store: its information, its sensor patterns, the audit log and the named queries."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field, create_model

from graphstore import NamedQuery, list_named_queries, to_json_value

from ..dependencies import Context
from ..request_schemas import AuditRequest, Pagination
from ..response_schemas import InfoResponse, Page, QueryDescription, SensorPatternResponse

# Every parameter of a named query is a bin width or a count.
QueryParameter = Annotated[int | float, Field(gt=0, lt=10**12)]

router = APIRouter(tags=["Reports"])


@router.get("/info", operation_id="info_info_get", response_model=InfoResponse)
async def get_info(context: Context) -> dict[str, Any]:
    """Return the store's counts and settings, and whether an erasure is pending."""
    info = await context.run_in_pool(context.store.info)
    return info.to_dict()


@router.get("/sensor-patterns")
async def list_sensor_patterns(context: Context) -> list[SensorPatternResponse]:
    """List the marks and overlays that a sample of the palms shows. Decisions discount them anyway."""
    return [
        SensorPatternResponse(
            kind=pattern.kind,
            palms=len(pattern.templates),
            sample_size=pattern.sample_size,
            message=str(pattern),
        )
        for pattern in await context.run_in_pool(context.store.find_sensor_patterns)
    ]


@router.get("/audit", response_model=Page[dict[str, Any]])
async def list_audit_entries(query: Annotated[AuditRequest, Query()], context: Context) -> dict[str, Any]:
    """List the entries of the audit log, oldest first. `token` is the name of the key that acted."""
    entries = context.store.audit_log.read(
        key=query.key, action=query.action, subject=query.subject, since=query.since, until=query.until
    )
    return await context.run_in_pool(lambda: query.select_page(entries))


@router.get("/queries", operation_id="queries_queries_get")
async def list_queries() -> list[QueryDescription]:
    """List the named queries."""
    return [
        QueryDescription(name=query.name, description=query.description, parameters=query.parameters)
        for query in list_named_queries().values()
    ]


def _add_query_route(query: NamedQuery) -> None:
    """Add a route for `query` alone, so that OpenAPI lists its parameters and no other Cypher can run."""
    fields: dict[str, Any] = {name: (QueryParameter, default) for name, default in query.parameters.items()}
    request_model = create_model(query.name, __base__=Pagination, **fields)

    async def run_query(context: Context, request: Pagination) -> dict[str, Any]:
        def read_page() -> dict[str, Any]:
            with context.store.stream(query.text, request.model_dump(include=set(fields))) as records:
                return request.select_page(map(to_json_value, records))

        return await context.run_in_pool(read_page)

    run_query.__annotations__["request"] = Annotated[request_model, Query()]
    router.add_api_route(
        f"/queries/{query.name}",
        run_query,
        name=query.name,
        description=query.description,
        response_model=Page[dict[str, Any]],
    )


for _query in list_named_queries().values():
    _add_query_route(_query)
