"""The health check and the metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from ..dependencies import Context
from ..refusals import Refusal

router = APIRouter(tags=["Monitoring"])
public_router = APIRouter(tags=["Monitoring"])


@public_router.get("/health", operation_id="health_health_get")
async def check_health(context: Context) -> dict[str, str]:
    """Check that the service can search, write, log and erase. It needs no key."""
    causes = await context.run_in_pool(context.store.check_health)
    if not context.service.erasure_worker.is_alive():
        causes["erasure"] = "The erasure worker has stopped. Restart the server."
    if not causes:
        return {"status": "ok"}
    detail = f"Failed checks: {', '.join(causes)}."
    if context.is_store_admin:  # a cause may name a path or a server
        detail += "".join(f"\n{name}: {cause}" for name, cause in causes.items())
    raise Refusal(503, "unhealthy", detail, values={"failed_checks": list(causes)})


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(context: Context) -> Response:
    """Return this server's metrics in Prometheus's text format. They hold no id."""
    return Response(generate_latest(context.service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
