"""Running the application on a socket."""

import logging
import signal
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import get_args

import uvicorn

from graphstore import (
    ImageKind,
    InputError,
    RejectedImage,
    Store,
    compare,
    generate_palm_image,
    validate_rate,
)

from .app import create_app
from .auth import Authenticator
from .erasure_worker import ErasureWorker
from .settings import ServiceSettings

# Longer than the idle timeout of clients and proxies, which could otherwise reuse a closing connection.
KEEP_ALIVE_TIMEOUT_SECONDS = 75

logger = logging.getLogger(__name__)


def run_server(store: Store, host: str, port: int, settings: ServiceSettings) -> None:
    """Serve `store` until SIGINT, SIGTERM or SIGHUP, then finish running requests and any pending erasure.

    Raises:
        InputError: A rate or a token file is invalid, or the address cannot be bound.
    """
    validate_rate("fpir", settings.fpir)
    validate_rate("fmr", settings.fmr)
    with _create_listener(host, port) as listener:
        authenticator = Authenticator(store.directory, settings.keys_only)
        erasure_worker = ErasureWorker(store, settings.erasure_delay_seconds)
        logger.info("Loading the index and the kernels ...")
        _warm_up(store)
        config = uvicorn.Config(
            create_app(store, settings, authenticator, erasure_worker),
            access_log=False,  # URLs contain subject ids, and erasure cannot reach a terminal or syslog
            log_level="warning",
            headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_TIMEOUT_SECONDS,
            lifespan="off",
            ws="none",
        )
        erasure_worker.start()
        # After its shutdown, uvicorn re-raises the signal that caused it.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        with suppress(KeyboardInterrupt):
            _log_startup(listener, authenticator)
            uvicorn.Server(config).run([listener])
        erasure_worker.stop()


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error}\nChoose another `port` or `host`.",
            code="bind_failed",
            parameters=["port", "host"],
            host=host,
            port=port,
        ) from error
    # With Nagle's algorithm, each response body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(store: Store) -> None:
    """Load the index, and run the kernels on generated palms. A search would add to the audit log."""
    store.warm_up()
    for kind in get_args(ImageKind):
        with suppress(RejectedImage):
            image = generate_palm_image(0, kind=kind)
            compare(image, image, store.profile.name)


def _log_startup(listener: socket.socket, authenticator: Authenticator) -> None:
    host, port = listener.getsockname()[:2]
    for name, path in authenticator.token_paths.items():
        logger.info("The %s token is in %s", name, path)
    if not authenticator.has_credentials():
        logger.warning("The store has no active key, so every request gets 401 until one is created.")
    if not ip_address(host).is_loopback:
        logger.warning("Tokens and images cross the network unencrypted, unless a TLS proxy is used.")
    logger.info("Serving on http://%s:%s (API docs at /docs)", f"[{host}]" if ":" in host else host, port)
