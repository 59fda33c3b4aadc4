"""`graphstore db`."""

import typer

from .. import options, output, panels

app = typer.Typer()
group = typer.Typer(
    help="Manage a store's local Neo4j, which starts and stops automatically.\n\n"
    "Example: graphstore db status",
    no_args_is_help=True,
)
app.add_typer(group, name="db", rich_help_panel=panels.MAINTENANCE)


@group.command("start")
def start_server(store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY) -> None:
    """Start the server. It stops after ten minutes with no client.

    Example: graphstore db start
    """
    from graphstore import ServerControl

    output.print_message(f"Neo4j is running at {ServerControl(store_directory).start()}")


@group.command("stop")
def stop_server(store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY) -> None:
    """Stop the server.

    Example: graphstore db stop
    """
    from graphstore import ServerControl

    was_running = ServerControl(store_directory).stop()
    output.print_message("Neo4j has stopped." if was_running else "Neo4j was not running.")


@group.command("status")
def print_status(
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Print whether the server is running, without starting it.

    Example: graphstore db status
    """
    from graphstore import ServerControl

    output.print_record(ServerControl(store_directory).get_status().to_dict(), output_format)


@group.command("connect")
def print_login(
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Start the server, and print its URI and credentials for Neo4j Browser, cypher-shell or a driver.

    Example: graphstore db connect --format jsonl
    """
    from graphstore import ServerControl

    login = ServerControl(store_directory).get_login()
    if login.password is None:
        output.print_message("This store is on your own server. Its password is in NEO4J_PASSWORD.")
    record = {
        "uri": login.uri,
        "username": login.username,
        "password": login.password,
        "database": login.database,
        "shell": f"cypher-shell -a {login.uri} -u {login.username}",
    }
    output.print_record(record, output_format)
