"""Extraction and comparison time on one thread, relative to the peer.

python -m benchmarks.speed DATA [--subjects N]
"""

import time
from collections.abc import Callable, Sequence

import cv2

from graphstore import extract, get_profile

from . import peer
from .datasets import CaptureSet, Datasets, create_dataset_parser
from .harness import print_row

MAX_IMAGE_COUNT = 300
PROBE_STRIDE = 18


def measure_mean_seconds[Argument](
    function: Callable[[Argument], object], arguments: Sequence[Argument]
) -> float:
    """Return the mean duration of `function` over `arguments`, after one warm-up call."""
    function(arguments[0])
    start_time = time.perf_counter()
    for argument in arguments:
        function(argument)
    return (time.perf_counter() - start_time) / len(arguments)


def main() -> None:
    """Print each time, and its speed-up over the peer."""
    datasets = Datasets.from_options(create_dataset_parser(__doc__).parse_args())
    cv2.setNumThreads(1)
    references, probes = datasets.split_sessions("polyu-roi")
    peer_timing = peer.measure_speed(references.paths)
    print_row(
        "peer: extraction of a crop; one pair",
        f"{peer_timing.seconds_per_image * 1e3:.1f} ms; {peer_timing.seconds_per_pair * 1e6:.0f} us",
    )
    for name in "polyu-roi", "casia-hands", "polyu-frames", "put":
        _, dataset_probes = datasets.split_sessions(name)
        seconds = measure_mean_seconds(extract, dataset_probes.paths[:MAX_IMAGE_COUNT])
        speedup = peer_timing.seconds_per_image / seconds
        print_row(f"file to template, {name}", f"{seconds * 1e3:.2f} ms, {speedup:.1f}x")

    scorer = get_profile("default").scorer
    features = scorer.pack_references(template.graph for template in references.extract_templates())
    probe_templates = CaptureSet(probes.captures[::PROBE_STRIDE]).extract_templates()
    seconds_per_probe = measure_mean_seconds(
        lambda probe: scorer.compute_similarities(probe.graph, features), probe_templates
    )
    reference_count = len(references.captures)
    seconds = seconds_per_probe / reference_count
    print_row(
        f"one pair, one probe against {reference_count:,}",
        f"{seconds * 1e6:.1f} us, {peer_timing.seconds_per_pair / seconds:.1f}x",
    )


if __name__ == "__main__":
    main()
