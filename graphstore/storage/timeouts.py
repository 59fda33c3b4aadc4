"""How long a client waits for its server."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConnectionTimeouts:
    """Timeouts in seconds. Those of retries count from the first failure."""

    # A server is silent if it sends nothing for this long, even on a new connection.
    silence: float = 10
    # Retries of transient errors, such as a deadlock.
    transient_retry: float = 30
    # Retries on a cluster, which takes over 20 s by default to detect that its leader has failed.
    cluster_retry: float = 60
    # Retries on a `neo4j://` address whose routing table lists one server.
    routing_retry: float = 6


DEFAULT_TIMEOUTS = ConnectionTimeouts()
