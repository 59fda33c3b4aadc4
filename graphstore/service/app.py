"""Assembly of the FastAPI application."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.formparsers import MultiPartParser

from graphstore import Store, __version__

from .auth import Authenticator
from .context import ServiceState
from .dependencies import API_DEPENDENCIES
from .erasure_worker import ErasureWorker
from .error_handlers import CLIENT_ERROR_RESPONSES, EXCEPTION_HANDLERS, SERVER_ERROR_RESPONSES
from .middleware import AdmissionMiddleware
from .routes import (
    assessment,
    conflicts,
    console,
    enrolment,
    keys,
    monitoring,
    reports,
    search,
    subjects,
    templates,
)
from .settings import ServiceSettings

DESCRIPTION = """Enrol, identify and verify palms.

Send a named key's secret, `admin.token` or `decision.token` as a bearer token. `GET /key` shows its scopes.
Every error has a stable `code` beside `detail`."""

API_ROUTERS = (
    assessment.router,
    search.router,
    enrolment.router,
    conflicts.router,
    subjects.router,
    templates.router,
    reports.router,
    keys.router,
    monitoring.router,
)


def create_app(
    store: Store, settings: ServiceSettings, authenticator: Authenticator, erasure_worker: ErasureWorker
) -> FastAPI:
    """Return the ASGI application that serves `store`. The caller starts and stops `erasure_worker`."""
    # Images are never stored, so an upload must not be spooled to a temporary file either.
    MultiPartParser.spool_max_size = max(MultiPartParser.spool_max_size, settings.max_upload_bytes)
    app = FastAPI(
        title="graphstore",
        description=DESCRIPTION,
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Spans hold the URL and log records hold exception messages. Both can contain subject ids, which
        # an erasure could not remove from a collector.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=EXCEPTION_HANDLERS,
    )
    service = ServiceState(store, settings, erasure_worker)
    app.add_middleware(AdmissionMiddleware, service=service, authenticator=authenticator)
    for router in API_ROUTERS:
        app.include_router(
            router, dependencies=API_DEPENDENCIES, responses=CLIENT_ERROR_RESPONSES | SERVER_ERROR_RESPONSES
        )
    app.include_router(monitoring.public_router, responses=SERVER_ERROR_RESPONSES)
    app.include_router(console.router)
    app.add_route("/docs/", lambda _: RedirectResponse("../docs"), include_in_schema=False)
    console.mount_static_files(app)
    return app
