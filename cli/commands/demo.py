"""`graphstore demo`."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import typer

from graphstore import StoreUnavailable

from .. import output, panels
from ..answers import print_answers

app = typer.Typer()

ENROLLED_SUBJECT_COUNT = 20
IMPOSTOR_SUBJECT_COUNT = 4
PRINTED_ANSWER_COUNT = 4  # of the mated probes, and again of the impostors


@app.command("demo", rich_help_panel=panels.EXAMPLES)
def run_demo() -> None:
    """Enrol generated palms in a temporary store, then identify new captures of them.

    It keeps only the caches: Neo4j's jars, which the first run downloads, and the compiled kernels.

    Example: graphstore demo
    """
    from graphstore import ServerControl

    with tempfile.TemporaryDirectory(prefix="graphstore-demo-") as temporary_directory:
        store_directory = Path(temporary_directory) / "store"
        try:
            _enrol_and_identify(Path(temporary_directory) / "palms", store_directory)
        finally:
            with suppress(StoreUnavailable):
                ServerControl(store_directory).stop(kill=True)


def _enrol_and_identify(image_directory: Path, store_directory: Path) -> None:
    from graphstore import Store, read_source, write_collection

    subject_count = ENROLLED_SUBJECT_COUNT + IMPOSTOR_SUBJECT_COUNT
    output.print_message(f"Generating both palms of {subject_count} subjects, in two sessions ...")
    write_collection(image_directory, subjects=subject_count, sessions=2, samples=1)
    first_session = read_source(image_directory / "session1.csv", labelled=True).captures
    references = first_session[: 2 * ENROLLED_SUBJECT_COUNT]
    probes = read_source(image_directory / "session2.csv", labelled=True).captures
    with Store.open(store_directory, create=True) as store:
        output.print_message("Enrolling the first session. The first run also compiles the matcher ...")
        added_count = sum(outcome.status == "added" for outcome in store.enrol_all(references))
        output.print_message(f"Enrolled {added_count} palms in Neo4j. Identifying the second session ...")
        store.identify(references[0].path)  # excludes loading the matcher from the timing
        start_time = time.perf_counter()
        answers = list(store.identify_all((probe.path for probe in probes), top=1))
        milliseconds_per_search = 1000 * (time.perf_counter() - start_time) / len(probes)

    named_answers = [(probe.name, answer) for probe, answer in zip(probes, answers, strict=True)]
    print_answers(named_answers[:PRINTED_ANSWER_COUNT] + named_answers[-PRINTED_ANSWER_COUNT:], "table")
    identified_count = sum(
        (answer.match.subject, answer.match.hand) == (probe.label.subject, probe.label.hand)
        for probe, answer in zip(probes, answers, strict=True)
        if answer.match and probe.label
    )
    no_match_count = sum(answer.decision == "no_match" for answer in answers[len(references) :])
    print(
        f"\n{identified_count} of {len(references)} enrolled palms identified; "
        f"{no_match_count} of {2 * IMPOSTOR_SUBJECT_COUNT} impostor palms not matched; "
        f"{milliseconds_per_search:.0f} ms per search.\n"
        "These palms are generated. For your own: graphstore ingest DIR; graphstore identify IMAGE"
    )
