"""Argument parsing, temporary stores, timing and output, shared by the benchmarks."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from graphstore import ServerControl, Store
from graphstore._utils.executors import get_cpu_count

CLI_PATH = Path(sys.executable).with_name("graphstore")
CPU_COUNT = get_cpu_count()


def create_parser(description: str | None, *, reads_datasets: bool = True) -> argparse.ArgumentParser:
    """Return a parser, which takes the DATA directory if `reads_datasets`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if reads_datasets:
        parser.add_argument(
            "data_directory", metavar="DATA", type=Path, help="contains NAME/manifest.csv for each dataset"
        )
    return parser


def add_subset_option(parser: argparse.ArgumentParser, option: str, choices: Iterable[str]) -> None:
    """Add an option that selects some of `choices`, and by default all."""
    choices = list(choices)
    parser.add_argument(option, nargs="+", choices=choices, default=choices)


@contextmanager
def open_temporary_store() -> Iterator[Store]:
    """Yield an empty store with a local Neo4j. Both are removed on exit."""
    with tempfile.TemporaryDirectory() as directory, Store.open(directory, create=True) as store:
        try:
            yield store
        finally:
            ServerControl(directory).stop(kill=True)


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock duration of `function(*arguments)`."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def print_row(name: str, *values: str) -> None:
    """Print one aligned line of results."""
    columns = "".join(f"{value:<34}" for value in values)
    print(f"  {name:<52}{columns}".rstrip(), flush=True)


def format_rate(events: ArrayLike) -> str:
    """Return the fraction of true values in `events`, with its numerator and denominator."""
    return f"{np.mean(events):.3%} ({np.sum(events):,} of {np.size(events):,})"
