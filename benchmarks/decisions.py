"""Measure the decisions of a store at default settings, on clean and on marked sensors.

    python -m benchmarks.decisions DATA [--only rates marks turns] [--sets NAME ...] [--seeds N]

Each palm is enrolled once, with `Store.enrol`. The marks are generated.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple, get_args

import cv2
import neo4j
import numpy as np

from graphstore import Capture, HeldBack, Label, RejectedImage, ServerControl, Store, Template, extract
from graphstore._utils.arrays import Bytes
from graphstore.matching.decision import DEFAULT_FMR, compute_threshold
from graphstore.sources.images import read_image
from graphstore.synthetic.marks import MarkName, add_sensor_mark

from .datasets import ALL_DATASET_NAMES, Datasets, compute_score_matrix, create_dataset_parser
from .harness import add_subset_option, open_temporary_store, print_row

MARKED_DATASET_NAMES = ("polyu-roi", "polyu-frames", "casia-hands")
TURNED_DATASET_NAMES = ("polyu-roi", "polyu-frames", "tongji-prints", "casia-crops")
FMRS = (1e-2, 1e-3, 1e-4, DEFAULT_FMR)
MARKED_PALM_COUNT, PROBES_PER_PALM, SINGLE_ENROLMENT_COUNT = 40, 2, 3
CLEAN_GALLERY_SIZE = 16
# `verify` is called for the impostors that reach this score in `identify`. The others cannot pass.
MIN_SUSPECT_SCORE, SUSPECT_COUNT = 40, 5
CLEAR_DATABASE_QUERY = "MATCH (n) WHERE NOT n:Migration CALL (n) { DETACH DELETE n } IN TRANSACTIONS"

type StoreFactory = Callable[[], Store]
type MarkFunction = Callable[[Bytes], Bytes]


class Sample(NamedTuple):
    """An extracted capture."""

    label: Label
    template: Template

    @property
    def palm(self) -> tuple[str, str]:
        """The subject and the hand."""
        return self.label.subject, self.label.hand


@contextmanager
def open_store_factory() -> Iterator[StoreFactory]:
    """Yield a function that returns an empty store. All of them use one server, in turn."""
    with open_temporary_store() as host, tempfile.TemporaryDirectory() as root:
        login = ServerControl(host.directory).get_login()
        os.environ["NEO4J_PASSWORD"] = login.password

        def create_store() -> Store:
            with neo4j.GraphDatabase.driver(login.uri, auth=("neo4j", login.password)) as driver:
                driver.session().run(CLEAR_DATABASE_QUERY).consume()
            return Store.open(tempfile.mkdtemp(dir=root), create=True, uri=login.uri)

        yield create_store


def split_captures(
    captures: Sequence[Capture], palm_count: int | None
) -> tuple[list[Capture], list[Capture]]:
    """Return each palm's first capture, and its probes: from a later session, if the palm has one."""
    by_palm: dict[tuple[str, str], list[Capture]] = {}
    for capture in captures:
        by_palm.setdefault((capture.label.subject, capture.label.hand), []).append(capture)
    references, probes = [], []
    for first, *others in list(by_palm.values())[:palm_count]:
        later = [capture for capture in others if capture.label.session != first.label.session]
        references.append(first)
        probes += (later or others)[:PROBES_PER_PALM]
    return references, probes


def extract_samples(captures: Sequence[Capture], mark: MarkFunction = np.asarray) -> list[Sample]:
    """Extract the captures after applying `mark`. Rejected images are left out."""
    samples = []
    for capture in captures:
        image = np.rint(255 * read_image(capture.path)[0]).astype(np.uint8)
        with suppress(RejectedImage):
            samples.append(Sample(capture.label, extract(mark(image))))
    return samples


def enrol_samples(store: Store, samples: Sequence[Sample]) -> list[Sample]:
    """Enrol `samples` one by one, and return those that were not held back."""
    enrolled = []
    for sample in samples:
        with suppress(HeldBack):
            store.enrol(sample.template, *sample.palm)
            enrolled.append(sample)
    return enrolled


def count_recognised(store: Store, enrolled: Sequence[Sample], probes: Sequence[Sample]) -> int:
    """Return how many `probes` verify as their own palm."""
    palms = {sample.palm for sample in enrolled}
    return sum(bool(store.verify(probe.template, *probe.palm)) for probe in probes if probe.palm in palms)


def report_rates(create_store: StoreFactory, name: str, captures: Sequence[Capture]) -> None:
    """Print the measured over the stated FMR of `verify` among hands of one side, and its misses."""
    references, probes = map(extract_samples, split_captures(captures, None))
    with create_store() as store:
        enrolled = enrol_samples(store, references)
        pairs = [(probe.label, reference.label) for probe in probes for reference in enrolled]
        is_impostor = np.array([a.subject != b.subject and a.hand == b.hand for a, b in pairs])
        is_impostor = is_impostor.reshape(len(probes), len(enrolled))
        # A threshold is never below the unadapted one, so only the pairs that reach that are verified.
        scores = compute_score_matrix(
            [probe.template for probe in probes], [sample.template for sample in enrolled], is_impostor
        )
        pair_count, results = np.count_nonzero(is_impostor), []
        for fmr in FMRS:
            match_count = sum(
                bool(store.verify(probes[row].template, *enrolled[column].palm, fmr=fmr))
                for row, column in np.argwhere(scores >= compute_threshold(fmr))
            )
            results.append(f"{match_count / max(pair_count, 1) / fmr:.2f}x ({match_count})")
        miss_count = len(probes) - count_recognised(store, enrolled, probes)
        print_row(
            f"{name}, {pair_count:,} pairs",
            f"{', '.join(results)}; {miss_count} of {len(probes)} missed; "
            f"{len(references) - len(enrolled)} held back; {len(store.find_sensor_patterns())} patterns",
        )


def measure_marked_store(store: Store, references: Sequence[Sample], probes: Sequence[Sample]) -> list[int]:
    """Return the counts of mates verified and identified, false matches, captures held back and patterns."""
    enrolled = enrol_samples(store, references)
    identified_count = false_match_count = 0
    for probe in probes:
        answer = store.identify(probe.template, top=SUSPECT_COUNT)
        identified_count += bool(answer) and (answer.match.subject, answer.match.hand) == probe.palm
        for candidate in answer.candidates:
            if candidate.subject != probe.label.subject and candidate.score >= MIN_SUSPECT_SCORE:
                false_match_count += bool(store.verify(probe.template, candidate.subject, candidate.hand))
    verified_count, pattern_count = (
        count_recognised(store, enrolled, probes),
        len(store.find_sensor_patterns()),
    )
    held_back_count = len(references) - len(enrolled) + len(probes) - len(enrol_samples(store, probes))
    return [verified_count, identified_count, false_match_count, held_back_count, pattern_count]


def measure_single_enrolment(
    store: Store, references: Sequence[Sample], probes: Sequence[Sample]
) -> list[int]:
    """Enrol each marked reference alone in `store`, and return the counts of false matches and of trials."""
    match_count = trial_count = 0
    for reference in references:
        outcome = store.enrol(reference.template, *reference.palm)
        for probe in probes:
            if probe.label.subject != reference.label.subject:
                match_count += bool(store.verify(probe.template, *reference.palm))
                trial_count += 1
        store.delete(template=outcome.template, defer=True)
    return [match_count, trial_count]


def report_marks(
    create_store: StoreFactory, name: str, captures: Sequence[Capture], marks: dict[str, list[MarkFunction]]
) -> None:
    """Print a row for the clean dataset, and one for each mark, summed over its seeds."""
    references, probes = split_captures(captures, MARKED_PALM_COUNT)
    clean_references = extract_samples(references)
    with create_store() as store:
        print_marked_row(
            name, measure_marked_store(store, clean_references, extract_samples(probes)), len(probes)
        )
    for mark_name, functions in marks.items():
        counts = []
        for mark in functions:
            marked_references, marked_probes = (
                extract_samples(references, mark),
                extract_samples(probes, mark),
            )
            with create_store() as store:
                counts.append(measure_marked_store(store, marked_references, marked_probes))
            with create_store() as store:
                enrol_samples(store, clean_references[-CLEAN_GALLERY_SIZE:])
                impostors = marked_probes[::PROBES_PER_PALM]
                counts[-1] += measure_single_enrolment(
                    store, marked_references[:SINGLE_ENROLMENT_COUNT], impostors
                )
        print_marked_row(f"  {mark_name}", np.sum(counts, axis=0).tolist(), len(functions) * len(probes))


def print_marked_row(name: str, counts: Sequence[int], probe_count: int) -> None:
    """Print the results of `measure_marked_store`, followed by any of `measure_single_enrolment`."""
    verified, identified, false_matches, held_back, patterns, *single = counts
    single_result = "; {} of {}".format(*single) if single else ""
    print_row(
        name,
        f"{verified}, {identified} of {probe_count}; {false_matches}; {held_back}; {patterns}{single_result}",
    )


def turn_image(image: Bytes, rng: np.random.Generator, expand: bool) -> Bytes:
    """Rotate by a random angle, with black corners. With `expand`, the canvas holds the whole result."""
    height, width = image.shape
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), rng.uniform(0, 360), 1)
    size = np.array([width, height])
    if expand:
        expanded_size = np.ceil(np.abs(matrix[:, :2]) @ size).astype(int)
        matrix[:, 2] += (expanded_size - size) / 2
        size = expanded_size
    return cv2.warpAffine(image, matrix, tuple(size.tolist()))


def report_turns(create_store: StoreFactory, name: str, captures: Sequence[Capture]) -> None:
    """Print the fraction of probes that `identify` matches to their palm. A rejected probe is a miss."""
    references, probes = split_captures(captures, None)
    probes = probes[::PROBES_PER_PALM]
    rng = np.random.default_rng(0)
    transforms = (
        np.asarray,
        lambda image: np.rot90(image, rng.integers(1, 4)),
        partial(turn_image, rng=rng, expand=True),
        partial(turn_image, rng=rng, expand=False),
    )
    with create_store() as store:
        enrol_samples(store, extract_samples(references))
        results = []
        for transform in transforms:
            samples = extract_samples(probes, transform)
            answers = store.identify_all((sample.template for sample in samples), top=1)
            match_count = sum(
                bool(answer) and (answer.match.subject, answer.match.hand) == sample.palm
                for sample, answer in zip(samples, answers, strict=True)
            )
            results.append(f"{match_count / len(probes):.1%}")
    print_row(f"{name}, {len(probes)} palms", "; ".join(results))


def main() -> None:
    """Run the selected sections."""
    parser = create_dataset_parser(__doc__)
    add_subset_option(parser, "--only", ("rates", "marks", "turns"))
    parser.add_argument(
        "--seeds", type=int, default=1, metavar="N", help="the number of variants of each mark"
    )
    add_subset_option(parser, "--sets", ALL_DATASET_NAMES)
    options = parser.parse_args()
    datasets = Datasets.from_options(options)
    with open_store_factory() as create_store:
        if "rates" in options.only:
            print("Measured over stated FMR (false matches) at 1%, 0.1%, 0.01% and 0.001%")
            for name in options.sets:
                report_rates(create_store, name, datasets.read_captures(name))
        if "turns" in options.only:
            print(
                "Probes matched: upright; at quarter turns; at any angle; the same with the corners cut off"
            )
            for name in [name for name in TURNED_DATASET_NAMES if name in options.sets]:
                report_turns(create_store, name, datasets.read_captures(name))
        if "marks" in options.only:
            print("Mates verified, identified; false matches; captures held back; patterns found;")
            print("marked impostors who match the only marked palm of a gallery")
            marks = {
                mark: [partial(add_sensor_mark, mark=mark, seed=seed) for seed in range(options.seeds)]
                for mark in get_args(MarkName)
            }
            for name in [name for name in MARKED_DATASET_NAMES if name in options.sets]:
                report_marks(create_store, name, datasets.read_captures(name), marks)


if __name__ == "__main__":
    main()
