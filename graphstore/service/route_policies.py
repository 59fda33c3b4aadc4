"""Who may call each route. A route that is not listed here cannot be reached."""

from dataclasses import dataclass
from functools import cached_property
from re import Pattern
from typing import Literal

from starlette.routing import compile_path

from graphstore import SCOPES, Key, Scope

from .refusals import Refusal, require_scope

# Each has its own threads and limit, so that blocked writers and slow queries delay nothing else.
QueueName = Literal["search", "assessment", "change", "report", "control", "health"]


@dataclass(frozen=True)
class RoutePolicy:
    """The admission rules of one route.

    Attributes:
        scopes: A key needs one of these. If there are none, the route needs no key.
        is_confinable: Whether the route enforces a key's `where`. If not, such a key is refused.
        repeatable_fields: The fields that a request may have more than once.
    """

    method: str
    path: str
    scopes: tuple[Scope, ...]
    queue: QueueName
    is_confinable: bool = False
    repeatable_fields: tuple[str, ...] = ()

    @cached_property
    def path_pattern(self) -> Pattern[str]:
        """The pattern that the router also compiles from `path`."""
        return compile_path(self.path)[0]

    def authorise_key(self, key: Key) -> None:
        """Raise a 403 unless `key` may call the route."""
        require_scope(key, self.scopes)
        if key.where and not self.is_confinable:
            detail = "This route covers the whole store, so it requires a key without a `where`."
            raise Refusal(403, "key_confined", detail)


HEALTH_POLICY = RoutePolicy("GET", "/health", (), "health")

ROUTE_POLICIES = (
    HEALTH_POLICY,
    RoutePolicy("POST", "/assess", ("decide", "enrol"), "assessment", is_confinable=True),
    RoutePolicy(
        "POST", "/identify", ("decide",), "search", is_confinable=True, repeatable_fields=("image", "where")
    ),
    RoutePolicy("POST", "/verify", ("decide",), "search", is_confinable=True, repeatable_fields=("image",)),
    RoutePolicy(
        "POST",
        "/enrol",
        ("enrol",),
        "change",
        is_confinable=True,
        repeatable_fields=("image", "hand", "attribute"),
    ),
    RoutePolicy("GET", "/conflicts", ("review",), "report", is_confinable=True),
    RoutePolicy("GET", "/conflicts/{id}", ("review",), "report", is_confinable=True),
    RoutePolicy("POST", "/conflicts/{id}/resolve", ("review",), "change", is_confinable=True),
    RoutePolicy("GET", "/templates", ("read",), "report", is_confinable=True),
    RoutePolicy("GET", "/templates/{id}", ("read",), "report", is_confinable=True),
    RoutePolicy("DELETE", "/templates", ("admin",), "change", is_confinable=True),
    RoutePolicy("GET", "/subjects", ("read",), "report", is_confinable=True, repeatable_fields=("where",)),
    RoutePolicy("GET", "/subjects/{id:path}", ("read",), "report", is_confinable=True),
    RoutePolicy("PATCH", "/subjects/{id:path}", ("admin",), "change", is_confinable=True),
    RoutePolicy("GET", "/queries", ("read",), "report"),
    RoutePolicy("GET", "/queries/{name}", ("read",), "report"),
    RoutePolicy("GET", "/info", ("read",), "report"),
    RoutePolicy("GET", "/sensor-patterns", ("read",), "report"),
    RoutePolicy("GET", "/audit", ("admin",), "report"),
    RoutePolicy("GET", "/metrics", ("read",), "control"),
    RoutePolicy("GET", "/key", SCOPES, "control", is_confinable=True),
    RoutePolicy("GET", "/keys", ("admin",), "control"),
    RoutePolicy("POST", "/keys", ("admin",), "control"),
    RoutePolicy("DELETE", "/keys/{name}", ("admin",), "control"),
)


def find_policy(method: str, path: str) -> RoutePolicy | None:
    """Return the policy of the route that a request is for, if there is one."""
    for policy in ROUTE_POLICIES:
        if policy.method == method and policy.path_pattern.match(path):
            return policy
    return None


def create_routing_refusal(path: str) -> Refusal:
    """Return the 404 or the 405 for a request that no route handles."""
    methods = [policy.method for policy in ROUTE_POLICIES if policy.path_pattern.match(path)]
    if not methods:
        return create_unknown_route_refusal()
    return Refusal(
        405,
        "method_not_allowed",
        f"This path accepts only {' and '.join(methods)}.",
        headers={"Allow": ", ".join(methods)},
        values={"methods": methods},
    )


def create_unknown_route_refusal() -> Refusal:
    """Return the 404 for a path that does not exist."""
    return Refusal(404, "unknown_route", "There is no such route. /docs lists the routes.")
