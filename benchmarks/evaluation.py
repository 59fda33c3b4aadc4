"""Compare the speed of `evaluate` with the peer's, and its error rates with both papers'.

    python -m benchmarks.evaluation DATA [--subjects N] [--only speed|eigenpalm|vein]

DATA holds `polyu-roi` and `tongji-prints`, each with a manifest.csv.
"""

import csv
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from graphstore._utils.executors import open_workers
from graphstore._utils.rate_formatting import format_interval, format_measured_rate
from graphstore.evaluation.context import EvaluationContext
from graphstore.evaluation.eigenpalm_study import SYSTEM_NAMES, run_eigenpalm_study
from graphstore.evaluation.rates import Bootstrap
from graphstore.evaluation.samples import Samples, read_samples
from graphstore.evaluation.schema import Skipped, SystemErrors
from graphstore.evaluation.vein_graph_study import run_vein_graph_study
from graphstore.profiles import DEFAULT_PROFILE, PAPER_PROFILE
from graphstore.sources.captures import read_source

from . import peer
from .harness import CLI_PATH, CPU_COUNT, create_parser

BOB_EER_SCRIPT = "import sys, bob.measure.load; print(bob.measure.eer(*bob.measure.load.split(sys.argv[1])))"

# The matchings that the EigenPalm paper reports, with its pair counts.
PUBLISHED_PAIR_COUNTS = {
    **{"M1": 1805, "M3": 3505, "M9": 3555, "M13": 3500},
    **{"M17": 126_190, "M21": 241_790, "M25": 217_664, "M29": 215_516},
}
# The vein graph paper's table 2, on PUT, in percent, in the order of EER_COLUMNS.
PUBLISHED_EERS = {
    "s_n": (4.18, 2.02, 4.17, 2.13),
    "s_e": (2.71, 1.11, 2.55, 1.23),
    "s_rho": (5.32, 2.9, 5.27, 3.42),
    "s_c1": (6.06, 3.91, 6.63, 4.39),
    "s_c2": (7.33, 5.49, 7.76, 5.58),
    "s_i": (8.43, 5.66, 8.25, 5.93),
    "s_l": (5.64, 3.5, 6.59, 4.19),
    "s_c1c2": (4.45, 2.51, 4.79, 2.91),
    "s_rho_c1": (19.22, 19.96, 13.04, 12.67),
    "s_d": (13.33, 9.9, 11.5, 8.57),
}
EER_COLUMNS = tuple(product(("left", "right"), ("across_sessions", "within_session")))
PUBLISHED_REGISTRATION_RESULTS = {1: "2%, 15.99 s", 2: "0%, 25.94 s"}  # by algorithm
PUBLISHED_SVM_ERRORS = {"left": "1.94%", "right": "1.67%"}


def benchmark_speed(manifest: Path) -> None:
    """Time the whole command with an empty cache, against the peer's time for the same images and pairs."""
    output_directory = manifest.with_name("report")
    start_time = time.perf_counter()
    subprocess.run([CLI_PATH, "evaluate", manifest, "--out", output_directory], check=False)
    elapsed_seconds = time.perf_counter() - start_time
    report = json.loads((output_directory / "report.json").read_text())
    pair_count = report["verification"]["genuine_pairs"] + report["verification"]["impostor_pairs"]
    paths = [capture.path for capture in read_source(manifest, labelled=True).captures]
    image_seconds, pair_seconds = peer.measure_speed(paths, CPU_COUNT)
    peer_seconds = report["images"] * image_seconds + pair_count * pair_seconds
    print(
        f"{report['images']:,} images and {pair_count:,} pairs on {CPU_COUNT} cores: {elapsed_seconds:.1f} s"
    )
    print(
        f"The peer, at {1000 * image_seconds:.1f} ms an image and {1000 * pair_seconds:.3f} ms a pair: "
        f"{peer_seconds:.0f} s"
    )
    print(f"Speed: {peer_seconds / elapsed_seconds:.1f}x the peer")
    score_path = output_directory / "scores" / "bob.txt"
    bob_eer = float(
        subprocess.check_output([peer.ensure_interpreter(), "-W", "ignore", "-c", BOB_EER_SCRIPT, score_path])
    )
    print(f"EER: {report['eer']:.6%}, and by bob.measure {bob_eer:.6%}")


def benchmark_eigenpalm_study(manifest: Path) -> None:
    """Print the pair counts and EERs of the matchings that the EigenPalm paper reports."""
    for context, samples, bootstrap in prepare_studies(manifest):
        study, _ = run_eigenpalm_study(context, samples, bootstrap, "left-right", list(PUBLISHED_PAIR_COUNTS))
        rows = [
            [
                matching.name,
                matching.case,
                f"{matching.gallery_session}, {matching.query_session}",
                str(matching.pairs or "skipped"),
                str(PUBLISHED_PAIR_COUNTS[matching.name]),
                *(format_eer(getattr(matching, system)) for system in SYSTEM_NAMES),
            ]
            for matching in study.matchings
        ]
        profile_name = context.profile.name
        print(
            f"\nEigenPalm's matchings, {profile_name} profile: EER. The paper draws curves and gives no EER."
        )
        print_table(["", "case", "sessions", "pairs", "paper's pairs", *SYSTEM_NAMES], rows)
    print("M1 and M3 are of both hands here, and of left hands in the paper.")


def benchmark_vein_graph_study(manifest: Path) -> None:
    """Print the EERs of the ten measures, the sweeps and the best SVMs, with the paper's values."""
    for context, samples, bootstrap in prepare_studies(manifest):
        result = run_vein_graph_study(context, samples, bootstrap)
        if isinstance(result, Skipped):
            raise SystemExit(f"The vein graph study was skipped: {result.skipped}.")
        study = result.to_dict()
        rows = []
        for measure, published_eers in PUBLISHED_EERS.items():
            row = [measure]
            for (hand, pair_kind), published_eer in zip(EER_COLUMNS, published_eers, strict=True):
                eer = study["hands"][hand]["eer"][pair_kind][measure]["value"]
                row.append(f"{eer:.2%} / {published_eer}%")
            rows.append(row)
        profile_name = context.profile.name
        print(f"\nThe ten measures, {profile_name} profile: EER, and after the slash the paper's on PUT.")
        print_table(["", *(f"{hand}, {pair_kind}" for hand, pair_kind in EER_COLUMNS)], rows)

        for algorithm, published_result in PUBLISHED_REGISTRATION_RESULTS.items():
            sweep = [point for point in result.tuning.registration if point.algorithm == algorithm]
            best_point = min(sweep, key=lambda point: point.eer)
            print(
                f"Algorithm {algorithm}: {best_point.eer:.1%} at epsilon {best_point.epsilon}, "
                f"{best_point.milliseconds} ms (paper: {published_result})"
            )
        print("S_e by alpha:", ", ".join(f"{point.alpha}: {point.eer:.1%}" for point in result.tuning.alpha))
        for hand, published_error in PUBLISHED_SVM_ERRORS.items():
            best_svm = min(study["hands"][hand]["svm"]["pairings"], key=lambda svm: svm["total"]["mean"])
            print(
                f"Best SVM, {hand}: with {best_svm['measure']}, total error {best_svm['total']['mean']:.2%} "
                f"(paper: s_l, {published_error})"
            )


def prepare_studies(manifest: Path) -> Iterator[tuple[EvaluationContext, Samples, Bootstrap]]:
    """Yield a study's arguments for each profile, without scoring the cross-session protocol."""
    samples, _ = read_samples(read_source(manifest, labelled=True).captures)
    with open_workers() as workers:
        for profile in (PAPER_PROFILE, DEFAULT_PROFILE):
            context = EvaluationContext(profile, workers)
            yield context, context.extract_templates(samples), Bootstrap(samples.subject_count, context.seed)


def write_subset_manifest(collection_directory: Path, subject_count: int | None, manifest: Path) -> None:
    """Write a `manifest` of the collection's first `subject_count` subjects, or of all if that is None."""
    rows = list(csv.DictReader((collection_directory / "manifest.csv").read_text().splitlines()))
    subjects = sorted({row["subject"] for row in rows})[:subject_count]
    with manifest.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            if row["subject"] in subjects:
                writer.writerow(row | {"path": collection_directory.absolute() / row["path"]})


def format_eer(errors: SystemErrors | None) -> str:
    """Return the EER with its confidence interval, or an empty string if it was not measured."""
    if errors is None:
        return ""
    eer = errors.eer
    return f"{format_measured_rate(eer.value, eer.trials)} ({format_interval(eer.low, eer.high, eer.trials)})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print(" ", "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def main() -> None:
    """Run the benchmarks that the command line selects."""
    benchmarks = {
        "speed": (benchmark_speed, "polyu-roi"),
        "eigenpalm": (benchmark_eigenpalm_study, "tongji-prints"),
        "vein": (benchmark_vein_graph_study, "polyu-roi"),
    }
    parser = create_parser(__doc__)
    parser.add_argument("--subjects", type=int, help="use only the first N subjects")
    parser.add_argument("--only", choices=benchmarks)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else benchmarks:
        run_benchmark, collection_name = benchmarks[name]
        print(f"\n{collection_name}", flush=True)
        with tempfile.TemporaryDirectory() as temporary_directory:
            manifest = Path(temporary_directory, "manifest.csv")
            write_subset_manifest(arguments.data_directory / collection_name, arguments.subjects, manifest)
            run_benchmark(manifest)


if __name__ == "__main__":
    main()
