"""The caller's key, and the management of named keys."""

from fastapi import APIRouter

from graphstore import SCOPES

from ..dependencies import Context
from ..request_schemas import CreateKeyRequest
from ..response_schemas import CallerResponse, CreatedKeyResponse, KeyResponse

router = APIRouter(tags=["Keys"])


@router.get("/key")
async def get_own_key(context: Context) -> CallerResponse:
    """Describe the key that makes this request. `scopes` includes those that `admin` implies."""
    scopes = list(filter(context.key.has_scope, SCOPES))
    return CallerResponse.model_validate(context.key.to_dict() | {"scopes": scopes})


@router.get("/keys")
async def list_keys(context: Context) -> list[KeyResponse]:
    """List the named keys, revoked ones included."""
    return [KeyResponse(**key.to_dict()) for key in await context.run_in_pool(context.store.keys.list)]


@router.post("/keys", status_code=201)
async def create_key(body: CreateKeyRequest, context: Context) -> CreatedKeyResponse:
    """Create a key. Only this response has its `secret`."""
    created = await context.run_in_pool(lambda: context.store.keys.create(body.name, body.scopes, body.where))
    return CreatedKeyResponse(**created.key.to_dict(), secret=created.secret)


@router.delete("/keys/{name}")
async def revoke_key(name: str, context: Context) -> KeyResponse:
    """Revoke a key permanently. Its next request gets 401."""
    key = await context.run_in_pool(lambda: context.store.keys.revoke(name))
    return KeyResponse(**key.to_dict())
