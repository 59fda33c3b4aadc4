"""The console and the OpenAPI docs. They contain no data, so they need no token. All assets are local."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

CONSOLE_DIRECTORY = Path(__file__).parent.parent / "console"
CONTENT_SECURITY_POLICY = "default-src 'self'; img-src data: blob:; frame-ancestors 'none'"

router = APIRouter(include_in_schema=False)


def is_public_path(path: str) -> bool:
    """Return whether `path` is a page or an asset, which a GET can fetch without a token."""
    return path in ("/", "/docs", "/openapi.json") or path.startswith("/static/")


def mount_static_files(app: FastAPI) -> None:
    """Serve the assets of the console and of Swagger UI under /static."""
    files = StaticFiles(directory=CONSOLE_DIRECTORY / "static", packages=[("fastapi_swagger", "resources")])
    app.mount("/static", files)


@router.get("/")
async def get_page() -> Response:
    """Return the console."""
    headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
    return FileResponse(CONSOLE_DIRECTORY / "index.html", headers=headers)


@router.get("/docs")
async def get_api_docs() -> Response:
    """Return the Swagger UI page."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="graphstore API",
        swagger_js_url="static/swagger-ui-bundle.js",
        swagger_css_url="static/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )
