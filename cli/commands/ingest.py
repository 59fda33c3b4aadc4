"""`graphstore ingest`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from graphstore import Hand, HeldBack, ImageKind, InputError, ProfileName, RejectedImage, StoreUnavailable
from graphstore._utils.text import format_count

from .. import options, output, panels

if TYPE_CHECKING:
    from graphstore import Capture, Outcome, Store, Summary

DRY_RUN_MESSAGE = "Dry run: nothing was written."

# Typer takes a list of choices only as an enumeration.
HandChoice = StrEnum("HandChoice", get_args(Hand))  # type: ignore[misc]

app = typer.Typer()


@app.command("ingest", rich_help_panel=panels.ENROLMENT)
def ingest_sources(
    sources: options.Sources,
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
    subject: Annotated[
        str | None, typer.Option("--subject", metavar="ID", help="The subject of a single image.")
    ] = None,
    hands: Annotated[
        list[HandChoice] | None,
        typer.Option(
            "--hand",
            case_sensitive=False,
            help="The hand of a single image. With --fuse, once or once per image. Repeatable.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--attribute",
            metavar="NAME=VALUE",
            help="Set this attribute on every subject that is enrolled, unless its manifest row has one. "
            "Repeatable.",
        ),
    ] = None,
    fuse: Annotated[
        bool,
        typer.Option("--fuse", help="Enrol the images of --subject as one presentation, all or nothing."),
    ] = False,
    should_replace: Annotated[
        bool,
        typer.Option("--replace", help="As --fuse, and delete and erase the palms' older templates."),
    ] = False,
    subject_prefix: Annotated[
        str,
        typer.Option(
            "--subject-prefix",
            metavar="TEXT",
            help="A prefix for every subject id, to keep the ids of two collections distinct.",
        ),
    ] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the layout and counts, and write nothing.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="With --dry-run: also run the label checks, and report the outcomes."),
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Enrol captures even if their labels conflict with the store.")
    ] = False,
    pattern: options.Pattern = None,
    band: options.Band = None,
    kind: options.Kind = None,
    profile_name: Annotated[
        ProfileName | None,
        typer.Option(
            "--profile",
            help="The profile of a new store. `paper` is the published method.",
            show_default="default",
        ),
    ] = None,
    uri: options.Uri = None,
    scheduler: options.Scheduler = None,
    output_format: options.Format = "table",
) -> None:
    """Enrol images, creating the store if it does not exist.

    Running it again adds nothing. The table lists the images that were refused or held back, and
    those enrolled with another session or sample; the other formats print a row for every image, after
    it is committed. The label checks read every image before the first is committed.

    Example: graphstore ingest session1.csv

    Example: graphstore ingest session2.csv --dry-run --check

    Example: graphstore ingest palm.png --subject 007 --hand left --attribute site=north

    Example: graphstore ingest l.png r.png --subject 007 --hand left --hand right --fuse
    """
    from graphstore import (
        Label,
        Store,
        Summary,
        parse_assignments,
        prefix_subjects,
        preview_enrolment,
        read_source,
    )

    if check and not dry_run:
        raise InputError("--check requires --dry-run. A real ingest always runs the label checks.")
    is_presentation = fuse or should_replace
    hand_names = [cast(Hand, hand.value) for hand in hands or ()]
    if is_presentation and (subject is None or check or scheduler):
        raise InputError("--fuse and --replace require --subject, and take neither --check nor --scheduler.")
    if len(hand_names) > 1 and not (is_presentation and len(hand_names) == len(sources)):
        raise InputError("Give --hand once or, with --fuse, once per image.")
    attributes = parse_assignments(assignments)
    label = None if subject is None else Label(subject, hand_names[0] if hand_names else "unknown")
    captures = []
    for source in sources:
        collection = read_source(source, labelled=True, pattern=pattern, band=band, label=label)
        if (label or hands) and any(capture.label is not label for capture in collection.captures):
            raise InputError(f"--subject and --hand apply to single images, but {source} has its own labels.")
        if len(sources) > 1:
            output.print_message(str(source))
        output.print_message(collection.summary())
        captures += prefix_subjects(collection.captures, subject_prefix)
    if attributes:
        captures = [
            replace(capture, attributes={**attributes, **(capture.attributes or {})}) for capture in captures
        ]
    if dry_run and not check:
        output.print_message(DRY_RUN_MESSAGE)
        return

    if dry_run:
        store = _open_existing_store(store_directory, profile_name, uri)
    else:
        store = Store.open(store_directory, create=True, profile=profile_name, uri=uri)
    summary = Summary()
    with store or nullcontext(), output.show_progress("Checking" if dry_run else "Enrolling") as progress:
        if store and is_presentation:
            outcomes = iter(_enrol_presentation(store, captures, hand_names, kind, force, should_replace))
        else:
            if store:
                enrol_all = partial(store.enrol_all, dry_run=dry_run)
            else:
                enrol_all = partial(preview_enrolment, profile=profile_name or "default")
            outcomes = enrol_all(captures, kind=kind, scheduler=scheduler, force=force, progress=progress)

        def generate_rows() -> Iterator[output.Row]:
            for outcome in outcomes:
                summary.add_outcome(outcome)
                if output_format != "table":
                    yield outcome.to_dict()
                    sys.stdout.flush()
                elif outcome.outdated_fields or (outcome.reason and outcome.status != "skipped"):
                    yield {"path": outcome.path, "status": outcome.status, "reason": outcome.reason}

        output.print_rows(generate_rows(), output_format)
    _print_summary(summary, output_format, dry_run)
    if dry_run:
        output.print_message(DRY_RUN_MESSAGE)
    if summary.problems:
        raise typer.Exit(1)


def _enrol_presentation(
    store: Store,
    captures: Sequence[Capture],
    hands: list[Hand],
    kind: ImageKind | None,
    force: bool,
    should_replace: bool,
) -> list[Outcome]:
    """Return the outcome of every image or, if nothing was enrolled, of the image that caused that."""
    from graphstore import Assessment, Outcome

    label = captures[0].label
    assert label
    hands = hands if len(hands) > 1 else [label.hand] * len(captures)
    try:
        return store.enrol(
            [capture.file for capture in captures],
            label.subject,
            hands,
            kind=kind,
            force=force,
            attributes=captures[0].attributes,
            replace=should_replace,
        )
    except (RejectedImage, HeldBack) as error:
        output.print_message("None of the images was enrolled.")
        index = error.details["index"]
        outcome = Outcome(
            captures[index].name,
            "held_back" if isinstance(error, HeldBack) else "refused",
            label.subject,
            hands[index],
            reason=str(error),
            code=error.code,
            conflict_id=error.details.get("conflict"),
            assessment=Assessment.from_dict(error.details["assessment"]),
        )
        return [outcome]


def _open_existing_store(directory: Path, profile_name: ProfileName | None, uri: str | None) -> Store | None:
    from graphstore import Store

    try:
        return Store.open(directory, profile=profile_name, uri=uri)
    except StoreUnavailable as error:
        if error.code != "store_not_found":
            raise
    if uri:
        raise InputError(
            f"There is no store in {directory}, so --check cannot use the server at {uri}. "
            "Pass that server's --store, or omit --uri to check the sources alone."
        )
    return None


def _print_summary(summary: Summary, output_format: options.FormatName, dry_run: bool) -> None:
    totals = (
        f"{summary.added:,} added, {summary.skipped:,} enrolled already, "
        f"{summary.held_back:,} held back, {summary.refused:,} refused"
    )
    if output_format == "table":
        print(totals)
    else:
        output.print_message(totals)
    if summary.outdated:
        output.print_message(
            f"The stored session or sample differs for {format_count(len(summary.outdated), 'image')}, and "
            "was kept. `graphstore relabel` with --to-session or --to-sample changes it."
        )
    if summary.held_back:
        output.print_message("Correct the labels of the images held back, or add --force to enrol them.")
    if summary.held_back and not dry_run:
        kept_count = sum(outcome.conflict_id is not None for outcome in summary.problems)
        output.print_message(
            f"Kept for review: {kept_count:,} of {summary.held_back:,}. See `graphstore conflicts list`."
        )
