"""Time of the named queries and `mcs stats` relative to writing their data, and memory of a CSV export.

    python -m benchmarks.analysis DATA [--large] [--subjects N] [--export-rows N]

One store grows from a tenth of polyu-roi to all of it, with 10,200 comparisons. With --large, generated palms
then take it to ten times that size.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from graphstore import (
    Capture,
    Pairs,
    Store,
    list_named_queries,
    prefix_subjects,
    read_source,
    write_collection,
)

from .datasets import Datasets, create_dataset_parser
from .harness import CLI_PATH, measure_seconds, open_temporary_store

IMAGES_PER_SUBJECT = 24  # both hands, two sessions, six samples
GENUINE_PAIRS_PER_PALM = 17  # with as many impostor pairs, 300 palms give 10,200 comparisons
EXPORT_QUERY = "UNWIND range(1, $rows) AS repetition MATCH (v:Vertex) RETURN v LIMIT $rows"


def generate_captures(directory: Path, subject_count: int) -> Sequence[Capture]:
    """Write generated palms, and return their captures under subject ids that no dataset uses."""
    manifest = write_collection(directory, subject_count, sessions=2, samples=6)
    return prefix_subjects(read_source(manifest, labelled=True).captures, "generated-")


def measure_queries(store: Store, *, warm_up: bool) -> dict[str, float]:
    """Return the seconds of each query: the slower of two runs. `warm_up` first lets Neo4j plan them."""
    queries = {name: partial(store.query, name) for name in list_named_queries()}
    queries["mcs stats"] = store.mcs_stats
    if warm_up:
        for query in queries.values():
            query()
    return {name: max(measure_seconds(query), measure_seconds(query)) for name, query in queries.items()}


def report_queries(store: Store, batches: Sequence[Sequence[Capture]]) -> None:
    """Enrol each batch and record its comparisons, then print the query times at that size."""
    write_seconds = {"ingest": 0.0, "record": 0.0}
    previous_seconds = {}
    for captures in batches:
        write_seconds["ingest"] += measure_seconds(list, store.enrol_all(captures))
        write_seconds["record"] += measure_seconds(store.record_mcs, Pairs(per_palm=GENUINE_PAIRS_PER_PALM))
        query_seconds = measure_queries(store, warm_up=not previous_seconds)
        info = store.info()
        print(
            f"\n{info.templates:,} templates, {write_seconds['ingest']:.1f} s; "
            f"{info.comparisons:,} comparisons, {write_seconds['record']:.1f} s"
        )
        for name, seconds in query_seconds.items():
            operation = "record" if name == "mcs stats" else "ingest"
            line = f"  {name:20} {seconds:7.2f} s = {seconds / write_seconds[operation]:.3f} of {operation}"
            if previous_seconds:
                line += f"; {seconds / previous_seconds[name]:.1f}x the previous size"
            print(line)
        previous_seconds = query_seconds


def measure_export(store: Store, row_count: int) -> tuple[float, float]:
    """Return the seconds and peak resident megabytes of `graphstore query` writing `row_count` CSV rows."""
    command = [CLI_PATH, "query", EXPORT_QUERY, "--param", f"rows={row_count}", "--timeout", "0"]
    command += ["--format", "csv", "--store", store.directory]
    start_time = time.perf_counter()
    peak_bytes = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            sys.exit(f"`graphstore query` exited with status {process.returncode}.")
    return time.perf_counter() - start_time, peak_bytes / 1e6


def report_export(store: Store, row_count: int) -> None:
    """Print the time and memory of an export, and the memory of one a hundredth as large."""
    _, baseline_megabytes = measure_export(store, row_count // 100)
    seconds, megabytes = measure_export(store, row_count)
    print(
        f"\n{row_count:,} nodes to CSV: {seconds:.1f} s, {megabytes:.0f} MB "
        f"(1% of them: {baseline_megabytes:.0f} MB)"
    )


def main() -> None:
    """Grow one store, and print both reports."""
    parser = create_dataset_parser(__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--export-rows", type=int, default=1_000_000, metavar="N")
    options = parser.parse_args()
    captures = Datasets.from_options(options).read_captures("polyu-roi")
    captures.sort(key=lambda capture: capture.label.subject)
    batches = [captures[: len(captures) // 10], captures[len(captures) // 10 :]]
    with tempfile.TemporaryDirectory() as directory:
        if options.large:
            batches.append(generate_captures(Path(directory), 9 * len(captures) // IMAGES_PER_SUBJECT))
        with open_temporary_store() as store:
            report_queries(store, batches)
            report_export(store, options.export_rows)


if __name__ == "__main__":
    main()
