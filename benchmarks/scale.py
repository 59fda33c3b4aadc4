"""Speed, memory and accuracy of a store as it grows to 100,000 templates, relative to the peer.

    python -m benchmarks.scale DATA [--size 100000] [--only grow|commands] [--work DIR]

One image of each palm of polyu-roi and casia-hands is enrolled among generated palms, and their second
session gives the probes. At each size the last images are ingested, and the others are loaded as templates.
Each result is saved in the work directory, so an interrupted run resumes. Remove
that directory to start again.
"""

import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from graphstore import ServerControl, Store, StoreUnavailable, read_source, write_collection
from graphstore.storage.repository import attributes, metadata

from . import peer
from .datasets import Datasets
from .erasure_load import measure_compaction, measure_erasure
from .gallery import fill_store
from .harness import CLI_PATH, CPU_COUNT, create_parser, measure_seconds, print_row
from .memory import MemoryMonitor

DATASET_NAMES = "polyu-roi", "casia-hands"
PROBES_PER_PALM = 3
MIN_SIZE = 20_000
INGESTED_FRACTION = 0.02  # of the full size, at each of the two larger sizes
WARM_UP_SEARCH_COUNT = 300
COLD_START_RUN_COUNT = 9
# What any implementation on these libraries must pay at start-up.
BASELINE_IMPORTS = (
    "import numpy, numba, faiss, neo4j, cv2, scipy.ndimage, skimage.morphology, PIL.Image, typer"
)

type Results = dict[str, Any]


class ManifestRow(NamedTuple):
    """An image and its label."""

    path: Path
    subject: str
    hand: str


class ScaleBenchmark:
    """Measures one store at a hundredth, a tenth and all of `size` templates."""

    def __init__(self, datasets: Datasets, work_directory: Path, size: int) -> None:
        work_directory.mkdir(parents=True, exist_ok=True)
        self.sizes = size // 100, size // 10, size
        self._ingested_count = int(INGESTED_FRACTION * size)
        self._work_directory = work_directory
        self._store_directory = work_directory / "store"
        self._copy_directory = work_directory / "copy"
        self._results_path = work_directory / "results.json"
        self.results: Results = (
            json.loads(self._results_path.read_text()) if self._results_path.exists() else {}
        )
        self._references: list[ManifestRow] = []
        self._probes: dict[str, list[ManifestRow]] = {}
        for name in DATASET_NAMES:
            references, self._probes[name] = select_real_palms(datasets, name, self.sizes[0] // 3)
            self._references += references

    def measure_once(self, name: str, function: Callable[..., Any], *arguments: object) -> None:
        """Save `function(*arguments)` as result `name`, unless an earlier run has saved it."""
        if name not in self.results:
            print(f"Measuring {name} ...", file=sys.stderr)
            self.results[name] = function(*arguments)
            self._results_path.write_text(json.dumps(self.results, indent=1))

    def measure_growth(self) -> None:
        """Ingest up to each size, and measure the store there."""
        self.measure_once("images", self._write_manifests)
        self.measure_once(f"ingest {self.sizes[0]}", self._measure_ingest, self.sizes[0])
        for size in self.sizes[1:]:
            self.measure_once(f"fill {size}", self._fill_store, size - self._ingested_count)
            self.measure_once(f"ingest {size}", self._measure_ingest, size)
            self.measure_once(f"search {size}", self._measure_search)
            self.measure_once(f"erasure {size}", measure_erasure, self._store_directory)
            if size == self.sizes[1]:
                self.measure_once("compaction", measure_compaction, self._store_directory)
        self.measure_once("filters", self._measure_filters)
        crop_paths = [probe.path for probe in self._probes["polyu-roi"]]
        self.measure_once("peer on one core", peer.measure_speed, crop_paths)
        self.measure_once("peer on all cores", peer.measure_speed, crop_paths, CPU_COUNT)
        self.measure_once("cold start", self._measure_cold_start)

    def measure_commands(self, size: int) -> None:
        """Time each command. Those that change templates run on a restored copy."""
        probe = self._probes["polyu-roi"][0]
        archive_path = self._work_directory / "backup.palms"
        store_commands = {
            "info": (),
            "list": (),
            "identify": (probe.path,),
            "verify": (probe.path, "--subject", probe.subject),
            "ingest": (self._get_manifest_path(size),),
            "show": ("--subject", probe.subject, "--out", self._work_directory / "graphs.png"),
            "query graph-statistics": (),
            "query edge-lengths": (),
            "mcs record": ("--per-palm", "0", "--impostors", "1000"),
            "mcs stats": (),
            "mcs clear": (),
            "calibrate": ("--dry-run",),
            "check": (),
            "dedupe": (),
            "export": (archive_path,),
        }
        copy_commands = {
            "import": (archive_path,),
            "train": (),
            "relabel": ("--subject", self._references[-1].subject, "--to-subject", "renamed"),
            "delete": ("--subject", probe.subject, "--yes", "--defer"),
            "compact": (),
        }
        for directory, commands in (
            (self._store_directory, store_commands),
            (self._copy_directory, copy_commands),
        ):
            for name, arguments in commands.items():
                command = [CLI_PATH, *name.split(), *arguments, "--store", directory]
                self.measure_once(f"{name} at {size}", measure_command, command)
            self.stop_servers()
        if self._copy_directory.exists():
            shutil.rmtree(self._copy_directory)
        archive_path.unlink(missing_ok=True)

    def stop_servers(self) -> None:
        """Stop the Neo4j of the store and of its copy, where they exist."""
        for directory in self._store_directory, self._copy_directory:
            with suppress(StoreUnavailable):
                ServerControl(directory).stop()

    def _get_manifest_path(self, size: int) -> Path:
        return self._work_directory / f"up-to-{size}.csv"

    def _write_manifests(self) -> int:
        """Generate two captures of each palm, so that enrolment runs both of its label checks."""
        stops = [self.sizes[0] + index * self._ingested_count for index in range(len(self.sizes))]
        manifest = write_collection(self._work_directory / "palms", stops[-1] // 4, sessions=1, samples=2)
        rows = [
            ManifestRow(capture.path, capture.label.subject, capture.label.hand)
            for capture in read_source(manifest, labelled=True).captures
        ]
        insertion_index = self.sizes[0] // 4
        rows[insertion_index:insertion_index] = self._references
        for size, (start, stop) in zip(self.sizes, pairwise((0, *stops)), strict=True):
            with self._get_manifest_path(size).open("w") as file:
                csv.writer(file).writerows([ManifestRow._fields, *rows[start:stop]])
        return stops[-1]

    def _fill_store(self, size: int) -> float:
        with Store.open(self._store_directory) as store:
            return measure_seconds(fill_store, store, self._work_directory.parent / "generated", size)

    def _measure_ingest(self, size: int) -> Results:
        command = [CLI_PATH, "ingest", self._get_manifest_path(size), "--store", self._store_directory]
        start_time = time.perf_counter()
        with (
            subprocess.Popen([*command, "--format", "jsonl"], stdout=subprocess.PIPE) as process,
            MemoryMonitor(process.pid, self._store_directory) as memory,
        ):
            statuses = [json.loads(line)["status"] for line in process.stdout]
        assert process.returncode in (0, 1)
        return {
            "image_count": len(statuses) - statuses.count("skipped"),
            "failure_count": statuses.count("held_back") + statuses.count("refused"),
            "seconds": time.perf_counter() - start_time,
            "peak_process_bytes": memory.peak_process_bytes,
            "peak_total_bytes": memory.peak_total_bytes,
        }

    def _measure_search(self) -> Results:
        with (
            MemoryMonitor(os.getpid(), self._store_directory) as memory,
            Store.open(self._store_directory) as store,
        ):
            # Neo4j is warmed up on images other than the probes.
            for reference in self._references * (1 + WARM_UP_SEARCH_COUNT // len(self._references)):
                store.identify(reference.path).to_dict()
            results: Results = {
                name: measure_identification(store, self._probes[name]) for name in DATASET_NAMES
            }
            template_count = store.info().templates
            probes = self._probes["polyu-roi"][::PROBES_PER_PALM][:5]
            start_time = time.perf_counter()
            for probe in probes:
                store.identify(probe.path, exhaustive=True)
            results["seconds_per_pair"] = (time.perf_counter() - start_time) / len(probes) / template_count
        self.stop_servers()  # forces a checkpoint, so that the disk size excludes old transaction logs
        with Store.open(self._store_directory) as store:
            results["disk_bytes_per_template"] = store.info().disk_bytes / template_count
        cache_bytes = sum(path.stat().st_size for path in self._store_directory.glob("data-*/*.*"))
        results["cache_bytes_per_template"] = cache_bytes / template_count
        results["peak_total_bytes"] = memory.peak_total_bytes
        return results

    def _measure_filters(self) -> list[float]:
        """Return the seconds of a plain search, and of searches among 0.1% and 90% of the templates."""
        with Store.open(self._store_directory) as store:
            few = {reference.subject for reference in self._references[: self.sizes[-1] // 1000]}
            subjects = sorted({entry.subject for entry in store.entries()} - few)
            changes = {subject: {"many": True} for index, subject in enumerate(subjects) if index % 10}
            changes |= {subject: {"few": True, "many": True} for subject in few}
            store._database.execute_write(partial(attributes.write_changes, changes_by_subject=changes))
            store._database.execute_write(metadata.increment_subject_revision)
            paths = [probe.path for probe in self._probes["polyu-roi"] if probe.subject in few]
            searches = [partial(store.identify, where=where) for where in ({}, {"few": True}, {"many": True})]
            durations = [[measure_seconds(search, path) for search in searches] for path in paths]
        return [statistics.mean(column) for column in zip(*durations[1:], strict=True)]

    def _measure_cold_start(self) -> Results:
        probe_path = self._probes["polyu-roi"][1].path
        import_seconds, identify_seconds = [], []
        for _ in range(COLD_START_RUN_COUNT):
            import_seconds.append(measure_command([sys.executable, "-c", BASELINE_IMPORTS]))
            identify_seconds.append(
                measure_command([CLI_PATH, "identify", probe_path, "--store", self._store_directory])
            )
        return {
            "import_seconds": statistics.median(import_seconds),
            "identify_seconds": statistics.median(identify_seconds),
        }


def select_real_palms(
    datasets: Datasets, name: str, palm_count: int
) -> tuple[list[ManifestRow], list[ManifestRow]]:
    """Return one reference and `PROBES_PER_PALM` probes for each of the first palms of dataset `name`."""
    palms: dict[tuple[str, str], dict[str, list[ManifestRow]]] = {}
    for capture in datasets.read_captures(name):
        label = capture.label
        row = ManifestRow(capture.path.resolve(), f"{name}-{label.subject}", label.hand)
        palms.setdefault((row.subject, row.hand), {}).setdefault(label.session, []).append(row)
    references, probes = [], []
    for rows_by_session in list(palms.values())[:palm_count]:
        references.append(rows_by_session["1"][0])
        probes += rows_by_session["2"][:PROBES_PER_PALM]
    return references, probes


def measure_identification(store: Store, probes: Sequence[ManifestRow]) -> Results:
    """Return the mean time from file to answer, and the rank-1 and true match rates."""
    durations, rank_1_count, match_count = [], 0, 0
    decision_seconds = statistics.mean(measure_seconds(store.identify, probe.path) for probe in probes)
    for probe in probes:
        start_time = time.perf_counter()
        answer = store.identify(probe.path, prefetch=True).to_dict()  # has the measures of five candidates
        durations.append(time.perf_counter() - start_time)
        candidates = answer["candidates"]
        if candidates and (candidates[0]["subject"], candidates[0]["hand"]) == (probe.subject, probe.hand):
            rank_1_count += 1
            match_count += answer["decision"] == "match"
    return {
        "seconds": statistics.mean(durations),
        "decision_seconds": decision_seconds,
        "rank_1_rate": rank_1_count / len(probes),
        "match_rate": match_count / len(probes),
    }


def measure_command(command: Sequence[str | Path]) -> float:
    """Return the seconds from launch to exit of a command that must not fail."""
    start_time = time.perf_counter()
    process = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
    )
    assert process.returncode in (0, 1) and "Traceback" not in process.stderr, process.stderr
    return time.perf_counter() - start_time


def report_search(results: Results, medium_size: int, full_size: int) -> None:
    """Print the peer's speed, and the speed and accuracy of `identify` at both sizes."""
    for name in "peer on one core", "peer on all cores":
        timing = peer.Timing(*results[name])
        print_row(
            f"{name}: per image; per pair",
            f"{timing.seconds_per_image * 1e3:.1f} ms; {timing.seconds_per_pair * 1e3:.3f} ms",
        )
    peer_seconds = peer.Timing(*results["peer on all cores"]).seconds_per_pair
    medium, full = results[f"search {medium_size}"], results[f"search {full_size}"]
    seconds = full["seconds_per_pair"]
    print_row("identify --exhaustive, per pair", f"{seconds * 1e6:.1f} us, {peer_seconds / seconds:.0f}x")
    seconds, medium_seconds = full["polyu-roi"]["seconds"], medium["polyu-roi"]["seconds"]
    print_row(
        f"warm identify at {full_size:,}",
        f"{seconds * 1e3:.1f} ms, {peer_seconds * full_size / seconds:.0f}x",
    )
    decision_seconds = full["polyu-roi"]["decision_seconds"]
    print_row(
        "... the decision only",
        f"{decision_seconds * 1e3:.1f} ms, {peer_seconds * full_size / decision_seconds:.0f}x",
    )
    plain, few, many = results["filters"]
    print_row("... `where` selects 0.1%; 90%, against none", f"{few / plain:.2f}x; {many / plain:.2f}x")
    print_row(
        f"... against {medium_size:,}", f"{medium_seconds * 1e3:.1f} ms, {seconds / medium_seconds:.2f}x"
    )
    print_row("... of a whole hand", f"{full['casia-hands']['seconds'] * 1e3:.1f} ms")
    for name in DATASET_NAMES:
        for title, key in (f"rank-1, {name}", "rank_1_rate"), ("... decided as a match", "match_rate"):
            print_row(title, f"{medium[name][key]:.2%} -> {full[name][key]:.2%}")


def report_ingest(results: Results, sizes: Sequence[int]) -> None:
    """Print the speed of `ingest`, and the use of memory, start-up time and disk."""
    ingests = [results[f"ingest {size}"] for size in sizes]
    search = results[f"search {sizes[-1]}"]
    first, last = (ingest["seconds"] / ingest["image_count"] for ingest in ingests[1:])
    seconds = (first + last) / 2
    speedup = peer.Timing(*results["peer on all cores"]).seconds_per_image / seconds
    print_row("ingest with label checks, per image", f"{seconds * 1e3:.1f} ms, {speedup:.1f}x")
    print_row("... last tenth against first", f"{last * 1e3:.1f} / {first * 1e3:.1f} ms, {last / first:.2f}x")
    print_row("... refused or held back", str(sum(ingest["failure_count"] for ingest in ingests)))
    peak_bytes = max(ingests[-1]["peak_total_bytes"], search["peak_total_bytes"])
    print_row("peak memory, with Neo4j", f"{peak_bytes / 1e9:.2f} GB")
    print_row(
        "peak memory of ingest alone",
        " -> ".join(f"{ingest['peak_process_bytes'] / 1e6:.0f} MB" for ingest in ingests),
    )
    identify_seconds = results["cold start"]["identify_seconds"]
    import_seconds = results["cold start"]["import_seconds"]
    print_row(
        "identify command / library imports",
        f"{identify_seconds:.2f} / {import_seconds:.2f} s, {identify_seconds / import_seconds:.2f}x",
    )
    disk_bytes, cache_bytes = search["disk_bytes_per_template"], search["cache_bytes_per_template"]
    print_row("disk per template; its cache", f"{disk_bytes / 1e3:.0f} kB; {cache_bytes / 1e3:.1f} kB")


def report_results(results: Results, sizes: Sequence[int]) -> None:
    """Print every result that has been measured."""
    _, medium_size, full_size = sizes
    if "cold start" in results:
        report_search(results, medium_size, full_size)
        report_ingest(results, sizes)
        for title, name in (
            (f"erasure at {medium_size:,}", f"erasure {medium_size}"),
            (f"erasure at {full_size:,}", f"erasure {full_size}"),
            (f"compact at {medium_size:,}", "compaction"),
        ):
            print_row(
                f"{title}; longest enrolment; search", "; ".join(f"{value:.1f} s" for value in results[name])
            )
    for name, seconds in results.items():
        if name.endswith(f" at {full_size}"):
            print_row(name.replace(str(full_size), f"{full_size:,}"), f"{seconds:.1f} s")


def main() -> None:
    """Measure the selected parts, and print all saved results."""
    parser = create_parser(__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--only", choices=["grow", "commands"])
    parser.add_argument("--work", type=Path, default=Path(".bench/scale"), metavar="DIR")
    options = parser.parse_args()
    if options.size < MIN_SIZE:
        parser.error(f"--size must be at least {MIN_SIZE}")
    work_directory = options.work.resolve() / str(options.size)
    benchmark = ScaleBenchmark(Datasets(options.data_directory), work_directory, options.size)
    try:
        if options.only in (None, "grow"):
            benchmark.measure_growth()
        if options.only in (None, "commands"):
            benchmark.measure_commands(options.size)
    finally:
        benchmark.stop_servers()
        report_results(benchmark.results, benchmark.sizes)


if __name__ == "__main__":
    main()
