"""The duration of an erasure or a compaction, and the longest enrolment and search meanwhile."""

import itertools
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from graphstore import RejectedImage, Store, Template, extract, generate_palm_image

from .harness import measure_seconds

REQUEST_INTERVAL_SECONDS = 0.5


def measure_erasure(store_directory: Path) -> list[float]:
    """Erase one generated subject in place, and return the result of `measure_under_load`."""
    with Store.open(store_directory) as store:
        subject = store.subjects.list(search="g", limit=1).items[0].id
        generations = list(store_directory.glob("data-*"))

        def erase_subject() -> None:
            store.delete(subject)
            store.erasure.finish()

        durations = measure_under_load(store, erase_subject)
    assert list(store_directory.glob("data-*")) == generations, "the store was rewritten"
    return durations


def measure_compaction(store_directory: Path) -> list[float]:
    """Compact the store, and return the result of `measure_under_load`."""
    with Store.open(store_directory) as store:
        return measure_under_load(store, store.compact)


def measure_under_load(store: Store, job: Callable[[], object]) -> list[float]:
    """Return the seconds of `job`, and those of the longest enrolment and search that overlap it."""
    new_templates, is_finished = generate_templates(), threading.Event()
    probe = next(new_templates)
    store.enrol(probe, f"new-{probe.sha256[:8]}")
    store.identify(probe)

    def enrol_palm() -> None:
        template = next(new_templates)
        store.enrol(template, f"new-{template.sha256[:8]}")

    def measure_longest(request: Callable[[], object]) -> float:
        durations = [measure_seconds(request)]
        while not is_finished.wait(REQUEST_INTERVAL_SECONDS):
            durations.append(measure_seconds(request))
        return max(durations)

    with ThreadPoolExecutor(2) as executor:
        longest_durations = executor.map(measure_longest, [enrol_palm, partial(store.identify, probe)])
        try:
            seconds = measure_seconds(job)
        finally:
            is_finished.set()
        return [seconds, *longest_durations]


def generate_templates() -> Iterator[Template]:
    """Yield templates of generated palms that no store has."""
    seed = secrets.randbits(32)
    for palm in itertools.count():
        with suppress(RejectedImage):
            yield extract(generate_palm_image(palm, seed=seed))
