"""Parallel extraction of many captures."""

from collections.abc import Iterable, Iterator
from functools import partial

from .._utils.executors import open_workers
from ..errors import RejectedImage
from ..model.template import Template
from ..model.types import ImageKind, MirrorAxis
from ..profiles import Profile
from ..sources.collection import Capture
from ..sources.images import decode_image, read_file

# A batch is large enough to amortise the dispatch overhead, and small enough to send to a Dask worker.
MAX_BATCH_IMAGE_COUNT = 16
MAX_BATCH_BYTES = 4_000_000

FileBatch = list[tuple[Capture, bytes | RejectedImage]]


def extract_all(
    captures: Iterable[Capture],
    profile: Profile,
    kind: ImageKind | None = None,
    scheduler: str | None = None,
    mirror: MirrorAxis | None = None,
) -> Iterator[tuple[Capture, Template | RejectedImage]]:
    """Yield each capture, in order, with its template or the reason for its rejection."""
    with open_workers(scheduler) as workers:
        for batch in workers.map(partial(_extract_batch, profile, kind, mirror), _read_batches(captures)):
            yield from batch


def _read_batches(captures: Iterable[Capture]) -> Iterator[FileBatch]:
    """Read the files on the client, so that a cluster needs no shared disk."""
    batch: FileBatch = []
    byte_count = 0
    for capture in captures:
        try:
            data = read_file(capture.path)
            batch.append((capture, data))
            byte_count += len(data)
        except RejectedImage as error:
            batch.append((capture, error))
        if len(batch) == MAX_BATCH_IMAGE_COUNT or byte_count >= MAX_BATCH_BYTES:
            yield batch
            batch, byte_count = [], 0
    if batch:
        yield batch


def _extract_batch(
    profile: Profile, kind: ImageKind | None, mirror: MirrorAxis | None, batch: FileBatch
) -> list[tuple[Capture, Template | RejectedImage]]:
    def extract_file(data: bytes | RejectedImage) -> Template | RejectedImage:
        if isinstance(data, RejectedImage):
            return data
        try:
            decoded = decode_image(data, mirror)
            return profile.extract(decoded.pixels, decoded.sha256, kind, decoded.colour, decoded.size)
        except RejectedImage as error:
            # A copy has no traceback, whose frames would keep the pixels in memory.
            return RejectedImage(str(error), code=error.code, **error.details)

    return [(capture, extract_file(data)) for capture, data in batch]
