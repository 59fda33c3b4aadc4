"""Correct labels that are held back, and wrong labels that are not, in a store at default settings.

    python -m benchmarks.label_checks DATA [--sets NAME ...] [--subjects N]

Session 1 is enrolled. Every other trial is a dry run against that store, or against the empty one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from graphstore import Capture, Store

from .harness import format_rate, print_row
from .store_runner import run_store_benchmark

DEFAULT_DATASET_NAMES = (
    "put",
    "tongji-hands",
    "coep-hands",
    "casia-hands",
    "casia-crops",
    "polyu-frames",
    "polyu-roi",
    "tongji-prints",
)
IMPOSTOR_TRIAL_COUNT = 3  # per palm
MAX_MISFILED_COUNT = 20


def group_by_palm(captures: Iterable[Capture]) -> list[list[Capture]]:
    """Return the captures of each palm."""
    palms = defaultdict(list)
    for capture in captures:
        palms[capture.label.subject, capture.label.hand].append(capture)
    return list(palms.values())


def find_held_back(store: Store, captures: Sequence[Capture], dry_run: bool = True) -> dict[str, bool]:
    """Return whether each capture that is not refused is held back, by name."""
    outcomes = store.enrol_all(captures, dry_run=dry_run)
    return {
        outcome.path: outcome.status == "held_back" for outcome in outcomes if outcome.status != "refused"
    }


def report_misfiled(store: Store, palms: Sequence[Sequence[Capture]]) -> None:
    """Move one capture of every second palm to the front of the source, under the previous palm's label."""
    misfiled, correct = [], []
    for other, owner in list(zip(palms[::2], palms[1::2], strict=False))[:MAX_MISFILED_COUNT]:
        if min(len(other), len(owner)) > 2:
            misfiled.append(replace(owner[0], label=other[0].label))
            correct += [*other, *owner[1:]]
    if not misfiled:
        return
    held_back = find_held_back(store, [*misfiled, *correct])
    accepted = [not held_back.pop(capture.name) for capture in misfiled if capture.name in held_back]
    print_row("misfiled in one source: accepted", format_rate(accepted))
    print_row("... correct captures held back", format_rate(list(held_back.values())))


def report_impostors(
    store: Store, enrolled: Sequence[Sequence[Capture]], impostors: Sequence[Sequence[Capture]]
) -> None:
    """Present single captures of palms that are not enrolled under the labels of those that are."""
    accepted = []
    for trial in range(min(IMPOSTOR_TRIAL_COUNT, len(enrolled))):
        targets = [*enrolled[trial:], *enrolled[:trial]]
        captures = [
            replace(impostor[trial % len(impostor)], label=target[0].label)
            for impostor, target in zip(impostors, targets, strict=False)
        ]
        accepted += [not is_held_back for is_held_back in find_held_back(store, captures).values()]
    print_row("impostor under an enrolled label: accepted", format_rate(accepted))


def report_dataset(store: Store, captures: Sequence[Capture]) -> None:
    """Run every trial, starting with an empty `store`, and leave it empty."""
    print_row("one source: held back", format_rate(list(find_held_back(store, captures).values())))
    report_misfiled(store, group_by_palm(captures))

    palms = group_by_palm(capture for capture in captures if capture.label.session == "1")
    first_half, second_half = palms[: len(palms) // 2], palms[len(palms) // 2 :]
    held_back = find_held_back(store, [capture for palm in first_half for capture in palm], dry_run=False)
    report_impostors(store, first_half, second_half)
    if later_captures := [capture for capture in captures if capture.label.session != "1"]:
        remaining = [capture for palm in second_half for capture in palm]
        held_back |= find_held_back(store, remaining, dry_run=False)
        held_back |= find_held_back(store, later_captures)
        print_row("session 1, then session 2: held back", format_rate(list(held_back.values())))
    if subjects := {entry.subject for entry in store.entries()}:
        store.delete(sorted(subjects), defer=True)


def main() -> None:
    """Report on each selected dataset."""
    run_store_benchmark(__doc__, DEFAULT_DATASET_NAMES, report_dataset)


if __name__ == "__main__":
    main()
