"""Rank-1, open-set errors and false label conflicts, through a store at default settings.

    python -m benchmarks.store DATA [--sets NAME ...] [--subjects N]

Session 1 is enrolled and session 2 gives the probes. A rejected probe counts as an error.
"""

from collections.abc import Sequence

from graphstore import Answer, Candidate, Capture, Label, RejectedImage, Store, Template, extract_all

from .datasets import list_subjects
from .harness import format_rate, print_row
from .store_runner import run_store_benchmark

DEFAULT_DATASET_NAMES = ("polyu-roi", "casia-hands", "polyu-frames", "tongji-prints")

type Probes = Sequence[tuple[Label, Template | RejectedImage]]


def get_palm_key(label: Label | Candidate) -> tuple[str, str]:
    """Return the subject and hand."""
    return label.subject, label.hand


def identify_probes(store: Store, probes: Probes) -> list[tuple[Label, Answer | None]]:
    """Return each probe's label and answer. The answer of a rejected probe is None."""
    answers = store.identify_all((probe for _, probe in probes if isinstance(probe, Template)), top=1)
    return [(label, next(answers) if isinstance(probe, Template) else None) for label, probe in probes]


def report_rank_1(name: str, store: Store, probes: Probes) -> None:
    """Print how often the first candidate is the probe's palm."""
    is_rank_1 = [
        answer is not None and get_palm_key(answer.candidates[0]) == get_palm_key(label)
        for label, answer in identify_probes(store, probes)
    ]
    print_row(name, format_rate(is_rank_1))


def report_open_set(store: Store, probes: Probes, enrolled_subjects: set[str]) -> None:
    """Print the false-negative and false-positive identification rates."""
    false_negatives, false_positives = [], []
    for label, answer in identify_probes(store, probes):
        matched_palm = get_palm_key(answer.match) if answer else None
        if label.subject in enrolled_subjects:
            false_negatives.append(matched_palm != get_palm_key(label))
        else:
            false_positives.append(matched_palm is not None)
    print_row("open set: FNIR", format_rate(false_negatives))
    print_row("open set: FPIR", format_rate(false_positives))


def report_dataset(store: Store, captures: Sequence[Capture]) -> None:
    """Take the empty `store` through each protocol's gallery in turn, and leave it empty."""
    references = [capture for capture in captures if capture.label.session == "1"]
    probe_captures = [capture for capture in captures if capture.label.session == "2"]
    probes = [(capture.label, probe) for capture, probe in extract_all(probe_captures, store.profile)]
    subjects = list_subjects(captures)
    open_set_subjects = set(subjects[: len(subjects) // 2])
    statuses = {}

    def enrol_captures(selected: Sequence[Capture]) -> None:
        statuses.update((outcome.path, outcome.status) for outcome in store.enrol_all(selected))

    first_references = {get_palm_key(capture.label): capture for capture in reversed(references)}
    enrol_captures(list(first_references.values()))
    report_rank_1("rank-1, one image enrolled", store, probes)

    store.delete(subjects[len(subjects) // 2 :], defer=True)
    enrol_captures([capture for capture in references if capture.label.subject in open_set_subjects])
    report_open_set(store, probes, open_set_subjects)

    enrol_captures(references)
    report_rank_1("rank-1, session 1 enrolled", store, probes)

    enrol_captures(probe_captures)
    print_row(
        "both sessions: held back", format_rate([status == "held_back" for status in statuses.values()])
    )
    print_row("both sessions: refused", format_rate([status == "refused" for status in statuses.values()]))
    store.delete(subjects, defer=True)


def main() -> None:
    """Report on each selected dataset."""
    run_store_benchmark(__doc__, DEFAULT_DATASET_NAMES, report_dataset)


if __name__ == "__main__":
    main()
