"""`graphstore delete`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from graphstore import InputError, NotFound
from graphstore._utils.text import format_count

from .. import options, output, pagination, panels

if TYPE_CHECKING:
    from graphstore import Store, TemplateFilter

app = typer.Typer()


@app.command("delete", rich_help_panel=panels.CORRECTION)
def delete_templates(
    subjects: options.SubjectsFilter = None,
    hand: options.HandFilter = None,
    template_id: options.TemplateFilter = None,
    is_confirmed: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    defer: Annotated[
        bool, typer.Option("--defer", help="Leave the data on disk until `graphstore compact`.")
    ] = False,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Delete subjects, palms or a template, and erase them from the disk.

    Their attributes, conflicts and recorded comparisons are deleted too. If one of several subjects is
    unknown, nothing is deleted. Searches and enrolments continue during the erasure.

    Example: graphstore delete --subject 007 --subject 008 --yes
    """
    from graphstore import Store, TemplateFilter

    if subjects:
        filters = [TemplateFilter(subject, hand, template_id) for subject in dict.fromkeys(subjects)]
    else:
        filters = [TemplateFilter(hand=hand, template=template_id)]
        filters[0].require_target()
    with Store.open(store_directory) as store:
        if not is_confirmed:
            _require_confirmation(store, filters)
        was_deleted = not _has_data_besides_templates(store, filters)
        deleted_count = store.delete(subjects or None, hand, template=template_id, defer=True)
        if deleted_count:
            output.print_message(f"Deleted {format_count(deleted_count, 'template')}.")
        else:
            output.print_message("Already deleted." if was_deleted else "Deleted. It had no templates.")
        if defer:
            output.print_message("The disk still holds the data. `graphstore compact` erases it.")
            return
        with output.show_progress("Erasing") as progress:
            store.erasure.finish(progress)
        if store.uri is None:
            output.print_message("Erased from the disk.")


def _has_data_besides_templates(store: Store, filters: list[TemplateFilter]) -> bool:
    """Return whether `filters` name a whole subject that exists, or either side of a conflict."""
    whole_subjects = {selected.subject for selected in filters if not (selected.hand or selected.template)}
    for subject in filter(None, whole_subjects):
        with suppress(NotFound):
            store.subjects.get(subject)
            return True
    subjects = {selected.subject for selected in filters if not selected.template}
    conflicts = pagination.iterate_items(store.conflicts.list, None, None)
    return any(subjects & {conflict.subject, conflict.other_subject} for conflict in conflicts)


def _require_confirmation(store: Store, filters: list[TemplateFilter]) -> None:
    """Raise InputError unless the user confirms the delete, or `filters` select nothing."""
    template_count = 0
    for selected in filters:
        template_count += len(
            list(store.entries(selected.subject, selected.hand, template=selected.template))
        )
    if not template_count and not _has_data_besides_templates(store, filters):
        return
    question = (
        f"Permanently delete {', '.join(map(str, filters))} ({format_count(template_count, 'template')})?"
    )
    try:
        is_confirmed = typer.confirm(output.escape_unprintable(question), err=True)
    except typer.Abort:
        is_confirmed = False
    if not is_confirmed:
        raise InputError("Nothing was deleted. Answer y, or add --yes.")
