"""The accuracy and speed of fusion, and how well quality predicts misses.

    python -m benchmarks.fusion DATA [--only PART ...] [--subjects N]

`burst` and `quality` need no store. `hands` and `speed` enrol session 1 and present session 2.
"""

from collections.abc import Callable, Sequence
from itertools import groupby

import cv2
import numpy as np
from numpy.random import Generator

from graphstore import Capture, Store, Template, extract_all
from graphstore._utils.arrays import Floats
from graphstore._utils.executors import open_workers
from graphstore.evaluation.context import EvaluationContext
from graphstore.evaluation.cross_session import plan_protocol, score_protocol
from graphstore.evaluation.error_rejection import compute_error_rejection
from graphstore.evaluation.fusion import THRESHOLD, FusionExperiment, list_single_images
from graphstore.evaluation.rates import Trials
from graphstore.evaluation.samples import read_samples
from graphstore.profiles import DEFAULT_PROFILE

from . import robustness
from .datasets import Datasets, compute_score_matrix, create_dataset_parser
from .harness import add_subset_option, format_rate, measure_seconds, open_temporary_store, print_row

FRAME_COUNT = 5
TIMED_PRESENTATION_COUNT = 20
STRANGER_COUNT = 3  # per subject


def degrade_image(pixels: Floats, rng: Generator) -> Floats:
    """Apply one of blur, noise, underexposure, overexposure and shrinking, at a random strength."""
    defect, strength = rng.integers(5), rng.uniform()
    match defect:
        case 0:
            return robustness.blur_image(pixels, rng, sigma=1 + 7 * strength)
        case 1:
            return robustness.add_noise(pixels, rng, std=20 * strength)
        case 2:
            return robustness.add_noise(pixels * (0.5 - 0.4 * strength), rng, std=2)
        case 3:
            return pixels / np.quantile(pixels, 1 - 0.15 * strength)
    scale = 0.5 - 0.38 * strength
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def report_burst(datasets: Datasets) -> None:
    """Print the one-to-one misses of three captures, fused as `evaluate` does, and of each alone."""
    samples, _ = read_samples(datasets.read_captures("casia-crops"))
    protocol = plan_protocol(samples)
    with open_workers() as workers:
        context = EvaluationContext(DEFAULT_PROFILE, workers)
        matrix = score_protocol(context, context.extract_templates(samples), protocol)
        experiment = FusionExperiment.from_matrix(context, matrix, protocol)
        bursts = experiment.list_bursts()
        single = experiment.collect_trials(list_single_images(bursts), claims_subject=False)
        fused = experiment.collect_trials(bursts, claims_subject=False)
    subjects = {
        index: int(label.subject) for index, label in zip(samples.subject_index, samples.labels, strict=True)
    }

    def format_misses(genuine: Trials, impostor: Trials, fmr: float, parity: int | None = None) -> str:
        threshold = np.sort(impostor.scores)[::-1][int(fmr * len(impostor))]
        is_selected = [parity in (None, subjects[index] % 2) for index in genuine.probe_subjects]
        return format_rate(genuine.scores[is_selected] <= threshold)

    results = single, fused
    print_row("casia-crops, against one template", "one capture", "three captures")
    print_row("default threshold: misses", *(format_rate(trials.scores < THRESHOLD) for trials, _ in results))
    print_row(
        "default threshold: false matches",
        *(format_rate(trials.scores >= THRESHOLD) for _, trials in results),
    )
    for fmr in 0, 1e-4, 1e-3:
        print_row(
            f"misses at a measured FMR of {fmr:.2%}", *(format_misses(*trials, fmr) for trials in results)
        )
    print_row(
        "the same at 0.00%, even subjects", *(format_misses(*trials, 0, parity=0) for trials in results)
    )


def report_quality(datasets: Datasets) -> None:
    """Print the misses that go with the 5% of the usable images that have the lowest quality."""
    print_row("misses removed with 5% of the images", "all subjects", "even subjects")
    for title, name, transform in (
        ("casia-crops", "casia-crops", None),
        ("casia-hands, one defect a probe", "casia-hands", degrade_image),
        ("casia-hands, four distortions a probe", "casia-hands", robustness.apply_combined_distortion),
    ):
        references, probes = datasets.split_sessions(name)
        probe_templates = probes.extract_templates(transform=transform)
        reference_templates = references.extract_templates()
        is_genuine = probes.compute_genuine_mask(references)
        scores = compute_score_matrix(probe_templates, reference_templates, is_genuine)
        qualities = np.array(
            [template.quality if template else np.nan for template in probe_templates + reference_templates]
        )
        pair_qualities = np.minimum.outer(*np.split(qualities, [len(probe_templates)]))
        subjects = np.concatenate([probes.subjects, references.subjects])
        cells = []
        for is_selected in subjects > 0, subjects % 2 == 0:
            pairs = is_genuine & np.isfinite(pair_qualities) & is_selected[: len(scores), None]
            image_qualities = qualities[is_selected & np.isfinite(qualities)]
            curve = compute_error_rejection(
                image_qualities, pair_qualities[pairs], scores[pairs] < THRESHOLD, THRESHOLD
            )
            cells.append(f"{curve.removed_at_5_percent or 0:.0%} of {curve.misses}")
        print_row(title, *cells)


def extract_by_palm(store: Store, captures: Sequence[Capture]) -> dict[tuple[str, str], list[Template]]:
    """Return the templates of `captures` by subject and hand."""
    templates: dict[tuple[str, str], list[Template]] = {}
    for capture, result in extract_all(captures, store.profile):
        if isinstance(result, Template):
            templates.setdefault((capture.label.subject, capture.label.hand), []).append(result)
    return templates


def report_hands(store: Store, probes: Sequence[Capture]) -> None:
    """Print the misses of both hands, and the matches of a left hand beside another person's right."""
    palms = extract_by_palm(store, probes)
    enrolled_palms = {(entry.subject, entry.hand) for entry in store.entries()}
    subjects = [
        subject
        for subject, hand in palms
        if hand == "left" and {(subject, "left"), (subject, "right")} <= enrolled_palms & palms.keys()
    ]
    pairs = [
        (subject, list(pair))
        for subject in subjects
        for pair in zip(palms[subject, "left"], palms[subject, "right"], strict=False)
    ]
    mixed_pairs = [
        (subject, [palms[subject, "left"][0], palms[subjects[index - offset], "right"][0]])
        for index, subject in enumerate(subjects)
        for offset in range(1, STRANGER_COUNT + 1)
    ]

    def decide_all(presentations: list[tuple[str, list[Template]]]) -> list[list[bool]]:
        matches = [store.identify(images).match for _, images in presentations]
        return [
            [
                bool(match and match.subject == subject)
                for match, (subject, _) in zip(matches, presentations, strict=True)
            ],
            [bool(store.verify(images, subject)) for subject, images in presentations],
        ]

    print_row(f"casia-crops in a store, {len(subjects)} subjects", "identify", "verify")
    print_row("both hands: misses", *(format_rate(np.logical_not(row)) for row in decide_all(pairs)))
    print_row("with another person's right hand: matches", *map(format_rate, decide_all(mixed_pairs)))


def create_burst(capture: Capture) -> list[bytes]:
    """Return PNG files of `capture`, each with its own small shift and noise, as a camera's frames have."""
    pixels, rng = cv2.imread(capture.path, cv2.IMREAD_GRAYSCALE), np.random.default_rng(0)
    frames = []
    for _ in range(FRAME_COUNT):
        matrix = np.column_stack([np.eye(2), rng.normal(0, 0.005 * len(pixels), 2)])
        frame = cv2.warpAffine(pixels, matrix, pixels.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        frame = np.rint(frame + rng.normal(0, 1, frame.shape)).clip(0, 255).astype(np.uint8)
        frames.append(cv2.imencode(".png", frame)[1].tobytes())
    return frames


def report_speed(name: str, store: Store, probes: Sequence[Capture]) -> None:
    """Print the median time of one frame and of five, from files' bytes to the decision."""
    captures = [next(group) for _, group in groupby(probes, lambda capture: capture.label.subject)]
    captures = captures[:TIMED_PRESENTATION_COUNT]
    bursts = list(map(create_burst, captures))
    subjects = [capture.label.subject for capture in captures]
    store.delete(subjects[::2], defer=True)
    claims = [subjects[index | 1] for index in range(len(subjects) // 2 * 2)]
    operations: dict[str, Callable[[list[bytes], str], object]] = {
        "identify": lambda images, _: store.identify(images),
        "verify": store.verify,
    }
    print_row(f"{name} in a store", "one frame", "five frames")
    for title, decide in operations.items():
        for role, start in ("mated", 1), ("non-mated", 0):
            seconds = [
                [measure_seconds(decide, images, claim) for images in (burst[:1], burst)]
                for burst, claim in zip(bursts[start::2], claims[start::2], strict=False)
                for _ in range(3)
            ]
            single, fused = 1000 * np.median(seconds, axis=0)
            print_row(f"{title}, {role}", f"{single:.1f} ms", f"{fused:.1f} ms = {fused / single:.1f}x")


def report_store(datasets: Datasets, parts: Sequence[str]) -> None:
    """Enrol session 1 of each dataset in turn, and run those of `parts` that need a store."""
    with open_temporary_store() as store:
        for name in ("casia-crops", "casia-hands") if "speed" in parts else ("casia-crops",):
            references, probes = datasets.split_sessions(name)
            list(store.enrol_all(references.captures, force=True))
            if name == "casia-crops" and "hands" in parts:
                report_hands(store, probes.captures)
            if "speed" in parts:
                report_speed(name, store, probes.captures)
            store.delete(sorted({entry.subject for entry in store.entries()}), defer=True)


def main() -> None:
    """Run the selected parts."""
    parser = create_dataset_parser(__doc__)
    add_subset_option(parser, "--only", ["burst", "quality", "hands", "speed"])
    options = parser.parse_args()
    datasets = Datasets.from_options(options)
    if "burst" in options.only:
        report_burst(datasets)
    if "quality" in options.only:
        report_quality(datasets)
    if {"hands", "speed"} & set(options.only):
        report_store(datasets, options.only)


if __name__ == "__main__":
    main()
