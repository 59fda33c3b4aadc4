"""The command line of the benchmarks that run each dataset through one temporary store."""

from collections.abc import Callable, Sequence

from graphstore import Capture, Store

from .datasets import Datasets, create_dataset_parser, list_subjects
from .harness import open_temporary_store


def run_store_benchmark(
    description: str, default_names: Sequence[str], report_dataset: Callable[[Store, list[Capture]], None]
) -> None:
    """Parse the arguments, and call `report_dataset` with the captures of each selected dataset."""
    parser = create_dataset_parser(description)
    parser.add_argument("--sets", nargs="+", default=default_names)
    options = parser.parse_args()
    datasets = Datasets.from_options(options)
    with open_temporary_store() as store:
        for name in options.sets:
            captures = datasets.read_captures(name)
            print(f"{name}, {len(list_subjects(captures))} subjects", flush=True)
            report_dataset(store, captures)
