"""A labelled collection of generated palms, on disk."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, product
from pathlib import Path

import cv2

from .._utils.executors import get_cpu_count
from ..errors import InputError
from ..model.types import ImageKind
from .capture import SENSORS, generate_palm_image

MANIFEST_HEADER = "path,subject,hand,session,sample\n"
HANDS = ("left", "right")
MAX_IMAGE_COUNT = 10_000_000
WRITE_BATCH_SIZE = 256


def write_collection(
    output_directory: str | Path,
    subjects: int = 10,
    sessions: int = 2,
    samples: int = 3,
    seed: int = 0,
    kind: ImageKind = "crop",
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Generate both palms of each subject, and return the path of `manifest.csv`, which lists every image.

    `session1.csv` and so on list one session each. Subject `001` has palms 0 and 1 of `generate_palm_image`.
    `progress` receives the number of images written and the total.

    Raises:
        InputError: An argument is out of range, or a file exists with different content.
    """
    for parameter, value, minimum in (
        ("subjects", subjects, 1),
        ("sessions", sessions, 1),
        ("samples", samples, 1),
        ("seed", seed, 0),
    ):
        if value < minimum:
            raise InputError(
                f"`{parameter}` must be at least {minimum}, not {value}.", parameters=[parameter]
            )
    if kind not in SENSORS:
        raise InputError(f"`kind` must be one of {', '.join(SENSORS)}, not {kind!r}.", parameters=["kind"])
    image_count = subjects * len(HANDS) * sessions * samples
    if image_count > MAX_IMAGE_COUNT:
        raise InputError(
            f"{image_count:,} images exceed the limit of {MAX_IMAGE_COUNT:,}. "
            "Reduce `subjects`, `sessions` or `samples`.",
            parameters=["subjects", "sessions", "samples"],
            image_count=image_count,
        )
    root = Path(output_directory)

    def write_image(capture: tuple[int, int, int]) -> str:
        """Write one image, and return its manifest row."""
        palm, session, sample = capture
        subject, hand = f"{palm // 2 + 1:03}", HANDS[palm % 2]
        path = f"{subject}/{hand}/session{session}/{sample}.png"
        _, png = cv2.imencode(".png", generate_palm_image(palm, session, sample, seed, kind))
        _write_new_file(root / path, png.tobytes())
        return f"{path},{subject},{hand},{session},{sample}\n"

    captures = list(product(range(subjects * len(HANDS)), range(1, sessions + 1), range(1, samples + 1)))
    rows: list[str] = []
    with ThreadPoolExecutor(get_cpu_count()) as executor:
        for batch in batched(captures, WRITE_BATCH_SIZE, strict=False):
            rows += executor.map(write_image, batch)
            if progress:
                progress(len(rows), image_count)
    manifests = {"manifest.csv": rows}
    for (_, session, _), row in zip(captures, rows, strict=True):
        manifests.setdefault(f"session{session}.csv", []).append(row)
    for name, manifest_rows in manifests.items():
        _write_new_file(root / name, (MANIFEST_HEADER + "".join(manifest_rows)).encode())
    return root / "manifest.csv"


def _write_new_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`. An existing file is never overwritten, and must have the same content."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    elif path.read_bytes() != content:
        raise InputError(
            f"{path} exists with different content. Choose an empty directory.",
            code="file_exists",
            path=str(path),
        )
