"""How many non-palms are accepted, and how many palms rejected: python -m benchmarks.non_palms DATA NEGATIVES

NEGATIVES contains pictures without a palm, in one subdirectory for each category.
With --fit, the model is fitted to these images, checked with each dataset left out in turn, and printed
for graphstore/extraction/palm_model.py. Measure a fitted model with other pictures and another --seed.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from graphstore.extraction.palm_check import PalmModel, compute_palm_confidence
from graphstore.profiles import DEFAULT_PROFILE

from ..datasets import Datasets, create_dataset_parser
from ..harness import format_rate, print_row
from .fit import fit_model
from .samples import GENERATED, UNALTERED, Sample, measure_non_palms, measure_palms

PALM_CHECK = DEFAULT_PROFILE.pipeline.palm_check
FIT_START_COUNT = 4


def is_accepted(sample: Sample, model: PalmModel) -> bool:
    """Return whether `sample` passes the earlier stages and the palm check with `model`."""
    parameters = replace(PALM_CHECK, model=model)
    return any(compute_palm_confidence(features, parameters) > 0 for features in sample.regions)


def print_error_rates(
    samples: Sequence[Sample], model: PalmModel, get_group: Callable[[Sample], str]
) -> None:
    """Print each group's error rate, with the palm check and without it."""
    groups = defaultdict(list)
    for sample in samples:
        groups[get_group(sample)].append(sample)
    for name, group in sorted(groups.items()):
        errors = [is_accepted(sample, model) != sample.is_palm for sample in group]
        unchecked_errors = [bool(sample.regions) != sample.is_palm for sample in group]
        print_row(name, format_rate(errors), format_rate(unchecked_errors))


def print_report(palms: Sequence[Sample], non_palms: Sequence[Sample], model: PalmModel) -> None:
    """Print the rates of accepted non-palms and of rejected palms."""
    pictures = [sample for sample in non_palms if sample.variant != GENERATED]
    generated = [sample for sample in non_palms if sample.variant == GENERATED]
    unaltered = [sample for sample in palms if sample.variant == UNALTERED]
    altered = [sample for sample in palms if sample.variant != UNALTERED]
    print_row("non-palms", "accepted", "without the palm check")
    print_error_rates(pictures, model, lambda sample: "all pictures and views")
    print_error_rates(pictures, model, lambda sample: f"pictures: {sample.variant}")
    print_error_rates(pictures, model, lambda sample: f"category: {sample.source}")
    print_error_rates(generated, model, lambda sample: f"generated: {sample.source}")
    print_row("palms", "rejected", "without the palm check")
    print_error_rates(unaltered, model, lambda sample: sample.source)
    print_error_rates(altered, model, lambda sample: f"altered: {sample.variant}")


def print_cross_validation(palms: Sequence[Sample], non_palms: Sequence[Sample]) -> None:
    """Print each dataset's rejection rate under a model that was fitted without it."""
    print_row("palms of a dataset that the fit left out", "rejected", "without the palm check")
    for source in sorted({sample.source for sample in palms} - {GENERATED}):
        model = fit_model([sample for sample in (*palms, *non_palms) if sample.source != source])
        left_out = [sample for sample in palms if sample.source == source and sample.variant == UNALTERED]
        print_error_rates(left_out, model, lambda sample: sample.source)


def main() -> None:
    """Run the benchmark."""
    parser = create_dataset_parser(__doc__)
    parser.add_argument("negatives_directory", metavar="NEGATIVES", type=Path)
    parser.add_argument("--views", type=int, default=7, help="random crops and rotations of each picture")
    parser.add_argument("--count", type=int, default=700, help="images of each generator; palms to alter")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fit", action="store_true", help="fit a model instead of using the shipped one")
    options = parser.parse_args()
    if not options.negatives_directory.is_dir():
        parser.error(f"NEGATIVES is not a directory: {options.negatives_directory}")

    samples = measure_palms(Datasets.from_options(options), options.count, options.seed)
    samples += measure_non_palms(options.negatives_directory, options.views, options.count, options.seed)
    palms = [sample for sample in samples if sample.is_palm]
    non_palms = [sample for sample in samples if not sample.is_palm]
    model = fit_model(samples, FIT_START_COUNT) if options.fit else PALM_CHECK.model
    print_report(palms, non_palms, model)
    if options.fit:
        print_cross_validation(palms, non_palms)
        print(f"PALM_MODEL = {model!r}")


if __name__ == "__main__":
    main()
