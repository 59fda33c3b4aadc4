"""Admission control before a request's body is read: the key, the size limit and the queue limit."""

import asyncio
import logging
import time
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphstore import Key, StoreUnavailable

from .auth import Authenticator
from .context import RequestContext, ServiceState
from .error_handlers import create_unavailable_refusal
from .refusals import Refusal, create_retry_refusal
from .route_policies import HEALTH_POLICY, RoutePolicy, create_routing_refusal, find_policy
from .routes.console import is_public_path

RECEIVE_TIMEOUT_SECONDS = 30
DRAIN_TIMEOUT_SECONDS = 5

ANONYMOUS_KEY = Key("anonymous", ())

logger = logging.getLogger(__name__)


class AdmissionMiddleware:
    """Admits or rejects each request by its `RoutePolicy`, and records it in the metrics."""

    def __init__(self, app: ASGIApp, service: ServiceState, authenticator: Authenticator) -> None:
        self._app = app
        self._service = service
        self._settings = service.settings
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI request."""
        if scope["type"] != "http" or _is_page_request(scope):
            return await self._app(scope, receive, send)
        policy, start_time = find_policy(scope["method"], scope["path"]), time.monotonic()

        def record_request(status_code: int) -> None:
            self._service.metrics.record_request(policy, status_code, time.monotonic() - start_time)

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                record_request(message["status"])
            await send(message)

        try:
            context = self._admit_request(scope, policy)
        except Refusal as refusal:
            self._service.metrics.refusals.labels(refusal.code).inc()
            return await _send_rejection(refusal, receive, send_and_record)
        scope.setdefault("state", {})["context"] = context
        context.pool.request_count += 1
        try:
            await self._app(scope, self._limit_body(receive), send_and_record)
        except Exception:
            record_request(500)  # an outer middleware sends this response
            raise
        finally:
            context.pool.request_count -= 1

    def _admit_request(self, scope: Scope, policy: RoutePolicy | None) -> RequestContext:
        """Return the request's context, or raise Refusal."""
        headers = Headers(scope=scope)
        if policy is HEALTH_POLICY:
            key = ANONYMOUS_KEY
            with suppress(Refusal):
                key = self._authenticate(headers)
        else:
            key = self._authenticate(headers)
            if policy is None:
                raise create_routing_refusal(scope["path"])
            policy.authorise_key(key)
        self._validate_body_size(int(headers.get("content-length", 0)))
        context = RequestContext(self._service, policy, key)
        if context.pool.request_count >= self._settings.queue_size:
            raise create_retry_refusal(
                "queue_full",
                f"The queue is full, with {self._settings.queue_size} requests of this kind. "
                "The request was not processed: retry it.",
                delay_seconds=1,
            )
        return context

    def _authenticate(self, headers: Headers) -> Key:
        authorization = headers.get("authorization", "")
        try:
            key = self._authenticator.find_key(authorization)
        except StoreUnavailable as error:
            logger.warning("Error: %s", error)
            raise create_unavailable_refusal() from error
        if key is not None:
            return key
        if authorization:
            code, cause = "invalid_key", "The token is not valid, or its key is revoked."
        else:
            code, cause = "missing_key", "The request has no token."
        detail = f"{cause} Send `Authorization: Bearer TOKEN`, with a key's secret or a token of the store."
        raise Refusal(401, code, detail, headers={"WWW-Authenticate": "Bearer"})

    def _limit_body(self, receive: Receive) -> Receive:
        """Wrap `receive`: a chunked body declares no size, and a stalled one would hold its queue slot."""
        byte_count = 0

        async def receive_with_limits() -> Message:
            nonlocal byte_count
            try:
                async with asyncio.timeout(RECEIVE_TIMEOUT_SECONDS):
                    message = await receive()
            except TimeoutError:
                detail = f"The upload stalled for {RECEIVE_TIMEOUT_SECONDS} s. Retry it."
                raise Refusal(408, "upload_stalled", detail) from None
            byte_count += len(message.get("body", b""))
            self._validate_body_size(byte_count)
            return message

        return receive_with_limits

    def _validate_body_size(self, byte_count: int) -> None:
        if byte_count > self._settings.max_upload_bytes:
            raise Refusal(
                413,
                "upload_too_large",
                f"The upload exceeds the limit of {self._settings.max_upload_megabytes} MB. "
                "Send fewer or smaller images.",
                values={"max_bytes": self._settings.max_upload_bytes},
            )


def _is_page_request(scope: Scope) -> bool:
    return scope["method"] == "GET" and (scope["path"] == "/docs/" or is_public_path(scope["path"]))


async def _send_rejection(refusal: Refusal, receive: Receive, send: Send) -> None:
    """Respond immediately, then drain the body: a client that is still sending would see only a reset."""
    response = refusal.create_response()
    await send(
        {"type": "http.response.start", "status": refusal.status_code, "headers": response.raw_headers}
    )
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_TIMEOUT_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
