"""The state of a server, and that of an admitted request."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from graphstore import Key, Store, audit_actor

from .erasure_worker import ErasureWorker
from .metrics import Metrics
from .route_policies import RoutePolicy
from .settings import ServiceSettings
from .throttle import VerificationThrottle
from .worker_pools import WorkerPool, create_pools


class ServiceState:
    """What the requests of one server share."""

    def __init__(self, store: Store, settings: ServiceSettings, erasure_worker: ErasureWorker) -> None:
        self.store = store
        self.settings = settings
        self.erasure_worker = erasure_worker
        self.pools = create_pools()
        self.metrics = Metrics(self.pools, erasure_worker)
        self.throttle = VerificationThrottle(
            settings.max_failed_verifications, settings.verification_window_seconds
        )


@dataclass(frozen=True)
class RequestContext:
    """What a route needs. `key` has no scopes for a health check without a valid key."""

    service: ServiceState
    policy: RoutePolicy
    key: Key

    @property
    def store(self) -> Store:
        """The store that is served."""
        return self.service.store

    @property
    def pool(self) -> WorkerPool:
        """The threads of the route's queue."""
        return self.service.pools[self.policy.queue]

    @property
    def is_store_admin(self) -> bool:
        """Whether the key may learn anything about the store, such as its paths or any subject's id."""
        return self.key.has_scope("admin") and not self.key.where

    async def run_in_pool[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` on a worker thread, with the key as the actor in the audit log."""

        def call_as_key() -> Result:
            with audit_actor(self.key.name):
                return function()

        return await asyncio.wrap_future(self.pool.executor.submit(call_as_key))
