"""`graphstore subjects`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from graphstore import InputError

from .. import options, output, pagination, panels

if TYPE_CHECKING:
    from graphstore import Subject

SUMMARY_KEYS = ("id", "hands", "templates", "attributes")

SubjectId = Annotated[str, typer.Argument(metavar="ID", help="The subject's id.")]

app = typer.Typer()
group = typer.Typer(
    help="List subjects, and set their attributes.\n\nExample: graphstore subjects list --where site=north",
    no_args_is_help=True,
)
app.add_typer(group, name="subjects", rich_help_panel=panels.ENROLMENT)


@group.command("list")
def list_subjects(
    search: Annotated[
        str | None, typer.Option("--search", help="Only ids that contain this text, in any letter case.")
    ] = None,
    where: options.Where = None,
    limit: pagination.Limit = None,
    cursor: pagination.Cursor = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """List subjects with their attributes, ordered by id.

    Example: graphstore subjects list --where site=north --format csv
    """
    from graphstore import Store, parse_assignments

    conditions = parse_assignments(where, "where")
    with Store.open(store_directory) as store:
        get_page = partial(store.subjects.list, search=search, where=conditions)
        rows = map(_summarize_subject, pagination.iterate_items(get_page, cursor, limit))
        output.print_rows(rows, output_format, SUMMARY_KEYS)


@group.command("show")
def print_subject(
    subject_id: SubjectId,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Print a subject's attributes and templates.

    Example: graphstore subjects show 007
    """
    from graphstore import Store

    with Store.open(store_directory) as store:
        subject = store.subjects.get(subject_id)
    if output_format != "table":
        output.print_record(subject.to_dict(), output_format)
        return
    attributes = {
        output.escape_unprintable(f"attribute.{name}"): value for name, value in subject.attributes.items()
    }
    output.print_record({"id": subject.id} | attributes, output_format)
    print()
    output.print_rows((entry.to_dict() for palm in subject.palms for entry in palm.templates), output_format)


@group.command("set")
def set_attributes(
    subject_id: SubjectId,
    assignments: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE...", help="The attributes to set, as text.")
    ] = None,
    removed_names: Annotated[
        list[str] | None, typer.Option("--remove", metavar="NAME", help="Remove this attribute. Repeatable.")
    ] = None,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    output_format: options.Format = "table",
) -> None:
    """Set or remove attributes of a subject, and keep its others.

    Example: graphstore subjects set 007 site=north floor=3 --remove badge
    """
    from graphstore import Store, parse_assignments

    values, removals = parse_assignments(assignments), dict.fromkeys(removed_names or ())
    if not values and not removals:
        raise InputError("Give at least one NAME=VALUE, or --remove NAME.")
    if repeated_names := sorted(values.keys() & removals.keys()):
        raise InputError(f"The attribute {repeated_names[0]!r} is both set and removed.")
    with Store.open(store_directory) as store:
        subject = store.subjects.set_attributes(subject_id, {**values, **removals})
    output.print_rows([_summarize_subject(subject)], output_format)


def _summarize_subject(subject: Subject) -> output.Row:
    return {
        "id": subject.id,
        "hands": " ".join(palm.hand for palm in subject.palms),
        "templates": sum(len(palm.templates) for palm in subject.palms),
        "attributes": subject.attributes,
    }
