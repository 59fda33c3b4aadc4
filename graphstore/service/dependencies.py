"""The routers' dependencies.

FastAPI resolves these after it has read the body, so the checks that must precede that are in `middleware`.
"""

from collections import Counter
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from .context import RequestContext
from .refusals import Refusal


async def get_context(request: Request) -> RequestContext:
    """Return the context that `AdmissionMiddleware` attached to `request`."""
    context: RequestContext = request.state.context
    return context


Context = Annotated[RequestContext, Depends(get_context)]


async def reject_ambiguous_fields(request: Request, context: Context) -> None:
    """Raise a 400 for a repeated or misplaced field, which FastAPI would silently drop."""
    has_body = request.method in ("POST", "PATCH")
    if has_body and request.scope["query_string"]:
        raise Refusal(400, "invalid_body", "Send the fields in the request body, not in the URL.")
    fields = await request.form() if has_body else request.query_params
    for name, count in Counter(name for name, _ in fields.multi_items()).items():
        if count > 1 and name not in context.policy.repeatable_fields:
            detail = f"{name}: given more than once. Send one request per value."
            raise Refusal(400, "repeated_field", detail, fields=[name])


# HTTPBearer declares the scheme in OpenAPI. The middleware has already verified the token.
API_DEPENDENCIES = [Depends(HTTPBearer()), Depends(reject_ambiguous_fields)]
