"""`graphstore serve`."""

from typing import Annotated

import typer

from graphstore.service import ServiceSettings

from .. import options, panels

app = typer.Typer()


@app.command("serve", rich_help_panel=panels.SEARCH)
def serve_store(
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    host: Annotated[
        str,
        typer.Option(
            "--host", metavar="ADDRESS", help="The address to bind. Beyond loopback, use a TLS proxy."
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="The port; 0 selects a free one.")
    ] = 8000,
    fpir: Annotated[
        float, options.create_rate_option("--fpir", "The false-positive identification rate of /identify")
    ] = ServiceSettings.fpir,
    fmr: Annotated[
        float, options.create_rate_option("--fmr", "The false-match rate of /verify")
    ] = ServiceSettings.fmr,
    max_upload_megabytes: Annotated[
        int,
        typer.Option(
            "--max-upload", metavar="MB", min=1, max=256, help="The request size limit. Larger ones get 413."
        ),
    ] = ServiceSettings.max_upload_megabytes,
    queue_size: Annotated[
        int,
        typer.Option(
            "--queue", metavar="N", min=1, help="The limit on concurrent requests of one kind. More get 429."
        ),
    ] = ServiceSettings.queue_size,
    erasure_delay_seconds: Annotated[
        int,
        typer.Option(
            "--erase-after",
            metavar="SECONDS",
            min=1,
            help="The maximum delay from a delete to the start of its erasure.",
        ),
    ] = ServiceSettings.erasure_delay_seconds,
    max_failed_verifications: Annotated[
        int,
        typer.Option(
            "--verify-failures",
            metavar="N",
            min=1,
            max=1000,
            help="The limit on one subject's failed verifications within --verify-window. More get 429.",
        ),
    ] = ServiceSettings.max_failed_verifications,
    verification_window_seconds: Annotated[
        int,
        typer.Option(
            "--verify-window",
            metavar="SECONDS",
            min=1,
            max=86_400,
            help="How long a failed verification counts.",
        ),
    ] = ServiceSettings.verification_window_seconds,
    keys_only: Annotated[
        bool,
        typer.Option("--keys-only", help="Accept only named keys, not admin.token or decision.token."),
    ] = False,
) -> None:
    """Serve a store over HTTP, with a web page at / and API docs at /docs.

    The first run writes admin.token and decision.token into the store directory, unless --keys-only.
    `graphstore keys create` adds named keys.

    Example: graphstore serve --port 8000
    """
    from graphstore import Store
    from graphstore.service import run_server

    settings = ServiceSettings(
        max_upload_megabytes=max_upload_megabytes,
        queue_size=queue_size,
        erasure_delay_seconds=erasure_delay_seconds,
        fpir=fpir,
        fmr=fmr,
        max_failed_verifications=max_failed_verifications,
        verification_window_seconds=verification_window_seconds,
        keys_only=keys_only,
    )
    with Store.open(store_directory) as store:
        run_server(store, host, port, settings)
