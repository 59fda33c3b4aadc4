"""`graphstore keys`."""

from typing import Annotated, cast

import typer

from graphstore import SCOPES, Key, Scope

from .. import options, output, panels

app = typer.Typer()
group = typer.Typer(
    help="Manage the named keys of the HTTP API. Changes apply to a running server at once.\n\n"
    "Example: graphstore keys create kiosk-1 --scope decide",
    no_args_is_help=True,
)
app.add_typer(group, name="keys", rich_help_panel=panels.MAINTENANCE)

KeyName = Annotated[str, typer.Argument(metavar="NAME", help="The key's name, as the audit log records it.")]


@group.command("create")
def create_key(
    name: KeyName,
    scopes: Annotated[
        list[str], typer.Option("--scope", metavar="SCOPE", help=f"One of {', '.join(SCOPES)}. Repeatable.")
    ],
    where: Annotated[
        list[str] | None,
        typer.Option(
            "--where",
            metavar="NAME=VALUE",
            help="Confine the key to the subjects that have this attribute value. Repeatable.",
        ),
    ] = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Create a key, and print its secret. Only a hash is stored, so it cannot be shown again.

    Example: graphstore keys create north-desk --scope enrol --scope decide --where site=north
    """
    from graphstore import Keys, parse_assignments

    created = Keys(store_directory).create(name, cast(list[Scope], scopes), parse_assignments(where, "where"))
    print(created.secret)
    output.print_message(f"Created the key {name}. Its secret cannot be shown again.")


@group.command("list")
def list_keys(
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """List the keys, revoked ones included, without their secrets.

    Example: graphstore keys list
    """
    from graphstore import Keys

    output.print_rows(map(Key.to_dict, Keys(store_directory).list()), output_format, Key.KEYS)


@group.command("revoke")
def revoke_key(
    name: KeyName, store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY
) -> None:
    """Revoke a key permanently.

    Example: graphstore keys revoke north-desk
    """
    from graphstore import Keys

    Keys(store_directory).revoke(name)
    output.print_message(f"The key {name} is revoked.")
