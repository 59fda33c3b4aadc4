"""Templates of generated palms that fill a large store, cached on disk in chunks."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, islice, product
from pathlib import Path

import numpy as np

from graphstore import Label, RejectedImage, Store, StoredTemplate, Template, extract, generate_palm_image
from graphstore._utils.executors import open_workers
from graphstore._utils.files import open_atomic
from graphstore.model import codec
from graphstore.model.graph import ROI_SIZE
from graphstore.model.template import create_stored_template
from graphstore.operations.loading import ContentLoader

SUBJECTS_PER_CHUNK = 1000
SAMPLES = 1, 2
SEED = 1  # `write_collection` uses 0, so its palms are unrelated to these


def fill_store(store: Store, cache_directory: Path, size: int) -> None:
    """Add templates, without label checks, until `store` has `size`. Each subject has four."""
    chunks = (load_chunk(cache_directory, index) for index in count())
    stored_ids = {entry.template for entry in store.entries()}
    new_templates = (stored for stored in chain.from_iterable(chunks) if stored.id not in stored_ids)
    loader = ContentLoader(store._database, store._synchronizer, keep_seqs=False)
    loader.load_templates(islice(new_templates, max(size - len(stored_ids), 0)))


def load_chunk(cache_directory: Path, index: int) -> Iterator[StoredTemplate]:
    """Return the templates of one chunk of subjects. A right hand is the left one mirrored."""
    path = cache_directory / f"{index}.pickle"
    if not path.exists():
        subjects = range(index * SUBJECTS_PER_CHUNK, (index + 1) * SUBJECTS_PER_CHUNK)
        with open_workers() as workers:
            rows = list(chain.from_iterable(workers.map(extract_subject, subjects)))
        cache_directory.mkdir(parents=True, exist_ok=True)
        with open_atomic(path) as file:
            pickle.dump(rows, file)
    return (
        create_capture(Label(f"g{subject:07}", hand, "1", str(sample)), codec.decode_template(fields))
        for (subject, sample, fields), hand in product(pickle.loads(path.read_bytes()), ("left", "right"))
    )


def extract_subject(subject: int) -> list[tuple[int, int, dict[str, object]]]:
    """Return the subject, the sample and the encoded template of each usable capture."""
    rows = []
    for sample in SAMPLES:
        with suppress(RejectedImage):
            template = extract(generate_palm_image(2 * subject, 1, sample, SEED))
            rows.append((subject, sample, codec.encode_template(template)))
    return rows


def create_capture(label: Label, template: Template) -> StoredTemplate:
    """Return `template` under `label`, mirrored if that is a right hand."""
    if label.hand == "right":
        graph = template.graph
        xy, path_xy = (
            np.float32([ROI_SIZE - 1, 0]) + np.float32([-1, 1]) * p for p in (graph.xy, graph.path_xy)
        )
        # The descriptor is a grid of cosines and a grid of sines.
        field = template.descriptor.reshape(2, 20, 20)[:, :, ::-1] * np.int8([1, -1])[:, None, None]
        graph = replace(graph, xy=xy, path_xy=path_xy)
        template = replace(template, graph=graph, descriptor=field.ravel(), sha256=template.sha256[::-1])
    source = f"{label.subject}/{label.hand}/{label.sample}.png"
    return create_stored_template(label, source, template)
