"""The translation of each exception into a `Refusal`."""

import logging
from functools import partial
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from graphstore import HeldBack, InputError, NotFound, RejectedImage, StoreUnavailable, to_json_value
from graphstore._utils.error_text import rewrite_parameters

from .context import RequestContext
from .label_conflicts import redact_label_conflict
from .refusals import Refusal
from .request_schemas import REQUEST_FIELD_NAMES
from .response_schemas import ErrorResponse
from .route_policies import create_unknown_route_refusal

STATUS_BY_ERROR_TYPE = {InputError: 400, NotFound: 404, HeldBack: 409, RejectedImage: 422}
STATUS_BY_CODE = {"key_exists": 409}
RENAMED_FIELDS = {("/enrol", "attributes"): "attribute"}  # by route and Python parameter
MAX_FIELD_NAME_LENGTH = 40

# For OpenAPI.
CLIENT_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": ErrorResponse,
        "description": "400 invalid field; 401 no valid key; 403 not allowed for this key; "
        "404 not found; 408 stalled upload; 409 conflict; 413 too large; "
        "422 the image cannot be enrolled; 429 the queue is full, or the subject is throttled",
    }
}
SERVER_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    503: {"model": ErrorResponse, "description": "Store unavailable"}
}

logger = logging.getLogger(__name__)


def create_unavailable_refusal() -> Refusal:
    """Return the 503 that names no cause."""
    return Refusal(503, "store_unavailable", "The store is unavailable. Retry later.")


async def _handle_error(request: Request, error: Exception) -> Response:
    context: RequestContext | None = getattr(request.state, "context", None)  # pages have none
    refusal = _translate_error(error, context)
    if context:
        if isinstance(error, HeldBack):
            refusal = await context.run_in_pool(
                partial(redact_label_conflict, refusal, context.store, context.key)
            )
        context.service.metrics.refusals.labels(refusal.code).inc()
    return refusal.create_response()


def _translate_error(error: Exception, context: RequestContext | None) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException(status_code=404):
            return create_unknown_route_refusal()
        case HTTPException():  # from a body parser
            return Refusal(error.status_code, "invalid_body", error.detail)
        case RequestValidationError():
            return _translate_validation_error(error)
        case InputError() if context:
            return _translate_input_error(error, context.policy.path)
        case StoreUnavailable() | OSError():
            logger.warning("Error: %s", error)
            if context and context.is_store_admin:  # the cause may name a path, a server or a template
                return Refusal(503, "store_unavailable", str(error))
            return create_unavailable_refusal()
    return Refusal(500, "internal_error", "The server failed unexpectedly. Its log has the cause.")


def _translate_validation_error(error: RequestValidationError) -> Refusal:
    first_error = error.errors()[0]
    location, error_type = first_error["loc"], first_error["type"]
    if len(location) == 1 or error_type == "json_invalid":
        detail = "The body must be a JSON object, sent with `Content-Type: application/json`."
        return Refusal(400, "invalid_body", detail)
    field = str(location[1])[:MAX_FIELD_NAME_LENGTH]
    if error_type == "extra_forbidden":
        return Refusal(
            400, "unknown_field", f"{field}: no such field. /docs lists the fields.", fields=[field]
        )
    problem = first_error["msg"]
    if field == "image":
        problem = "send it as a file in a multipart form, as in `curl -F image=@palm.png`"
    code = "missing_field" if error_type == "missing" else "invalid_field"
    return Refusal(400, code, f"{field}: {problem}.", fields=[field])


def _translate_input_error(error: InputError, route: str) -> Refusal:
    """Replace the Python parameters that `error` names by the fields of `route`."""

    def get_field(parameter: str) -> str:
        return RENAMED_FIELDS.get((route, parameter), parameter)

    def format_field(parameter: str, python_literal: str | None) -> str:
        value = "true" if python_literal == "True" else python_literal
        return f"`{get_field(parameter)}`" if value is None else f"{get_field(parameter)}={value}"

    error_type = next(base for base in type(error).__mro__ if base in STATUS_BY_ERROR_TYPE)
    parameters = ["image"] if isinstance(error, RejectedImage) else error.parameters
    return Refusal(
        STATUS_BY_CODE.get(error.code, STATUS_BY_ERROR_TYPE[error_type]),
        error.code,
        rewrite_parameters(error, format_field),
        fields=[field for field in map(get_field, parameters) if field in REQUEST_FIELD_NAMES],
        values=to_json_value(error.details),
    )


EXCEPTION_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (HTTPException, RequestValidationError, InputError, StoreUnavailable, OSError, Exception), _handle_error
)
