"""One server's Prometheus metrics. Every label value is a constant of the code, never a request's text."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from .erasure_worker import ErasureWorker
from .route_policies import QueueName, RoutePolicy
from .worker_pools import WorkerPool

DURATION_BUCKETS_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """The collectors, in a registry of their own."""

    def __init__(self, pools: Mapping[QueueName, WorkerPool], erasure_worker: ErasureWorker) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "graphstore_requests", "Finished requests.", ["method", "route", "status"], registry=registry
        )
        self._durations = Histogram(
            "graphstore_request_duration_seconds",
            "The time from a request's headers to its response.",
            ["method", "route"],
            buckets=DURATION_BUCKETS_SECONDS,
            registry=registry,
        )
        self.refusals = Counter("graphstore_refusals", "Error responses.", ["code"], registry=registry)
        self.decisions = Counter(
            "graphstore_decisions", "Decisions.", ["action", "decision"], registry=registry
        )
        self.enrolments = Counter(
            "graphstore_enrolments", "Images that were added or skipped.", ["status"], registry=registry
        )
        queued_requests = Gauge(
            "graphstore_queued_requests", "Running and waiting requests.", ["queue"], registry=registry
        )
        for name, pool in pools.items():
            queued_requests.labels(name).set_function(pool.get_request_count)
        Gauge(
            "graphstore_erasure_pending", "1 while deleted data awaits erasure.", registry=registry
        ).set_function(lambda: erasure_worker.is_erasure_pending)
        Gauge(
            "graphstore_erasure_failures", "Consecutive failures of the erasure worker.", registry=registry
        ).set_function(lambda: erasure_worker.failure_count)

    def record_request(self, policy: RoutePolicy | None, status_code: int, duration_seconds: float) -> None:
        """Count a request under its route's template, or under `other` if it has no route."""
        method, route = (policy.method, policy.path) if policy else ("other", "other")
        self._requests.labels(method, route, status_code).inc()
        self._durations.labels(method, route).observe(duration_seconds)
