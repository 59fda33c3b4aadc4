"""Accuracy on real hands that are composited onto scenes: python -m benchmarks.clutter DATA SCENES

SCENES contains colour pictures without a hand. Each capture, reference or probe, gets its own scene, angle,
size and position, and its fingers may leave the image. casia-hands is composited in grey.
The hand model was fitted to the odd subjects on the pictures at odd indices, which --tuning selects.
By default, the even subjects and the other pictures are used.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from graphstore import RejectedImage, Template, extract
from graphstore._utils.arrays import Bytes
from graphstore._utils.executors import open_workers
from graphstore.evaluation.rates import compute_eer
from graphstore.matching.decision import DEFAULT_FMR, compute_threshold

from .datasets import CaptureSet, Datasets, compute_score_matrix, create_dataset_parser, sample_pairs
from .harness import format_rate, print_row
from .scenes import compose_scene, cut_out_hand

# The Pillow mode of each dataset's scenes.
SCENE_MODES = {"casia-hands": "L", "coep-hands": "RGB"}
IMPOSTOR_PAIR_COUNT = 1500


def read_rgb(path: Path, mode: str = "RGB") -> Bytes:
    """Return a picture as (H, W, 3) RGB, after converting it to the Pillow `mode`."""
    with Image.open(path) as image:
        return np.asarray(image.convert(mode).convert("RGB"))


def extract_composites(paths: list[Path], scene_paths: list[Path], mode: str) -> dict[Path, Template | None]:
    """Return the template of a seeded composite of each image, or None if it is rejected."""

    def extract_composite(index: int) -> Template | None:
        rng = np.random.default_rng(index)
        scene = read_rgb(scene_paths[rng.integers(len(scene_paths))], mode)
        try:
            return extract(compose_scene(cut_out_hand(read_rgb(paths[index])), scene, rng)[0])
        except RejectedImage:
            return None

    with open_workers() as workers:
        return dict(zip(paths, workers.map(extract_composite, range(len(paths))), strict=True))


def print_accuracy(datasets: Datasets, name: str, scene_paths: list[Path], parity: int) -> None:
    """Print the error rates of the subjects of dataset `name` whose number modulo 2 is `parity`."""
    references, probes, pair_mask = datasets.list_pairs(name)
    pair_mask = pair_mask & (probes.subjects[:, None] % 2 == parity) & (references.subjects % 2 == parity)
    captures = CaptureSet(references.captures + probes.captures)
    paths = sorted(set(np.array(captures.paths)[captures.subjects % 2 == parity]))
    templates = extract_composites(paths, scene_paths, SCENE_MODES[name])

    genuine = pair_mask & probes.compute_genuine_mask(references)
    impostor = sample_pairs(pair_mask & ~genuine, IMPOSTOR_PAIR_COUNT)
    scores = compute_score_matrix(
        list(map(templates.get, probes.paths)), list(map(templates.get, references.paths)), genuine | impostor
    )
    threshold = compute_threshold(DEFAULT_FMR)
    print(f"{name} on {len(scene_paths)} scenes")
    print_row("EER", f"{compute_eer(scores[genuine], scores[impostor]):.2%}")
    print_row("rejected images", format_rate([template is None for template in templates.values()]))
    print_row("genuine pairs under the default threshold", format_rate(scores[genuine] < threshold))
    print_row("impostor pairs over it", format_rate(scores[impostor] >= threshold))


def main() -> None:
    """Print the error rates of each dataset."""
    parser = create_dataset_parser(__doc__)
    parser.add_argument("scene_directory", metavar="SCENES", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the odd subjects and pictures")
    options = parser.parse_args()
    parity = int(options.tuning)
    scene_paths = sorted(options.scene_directory.glob("*.*"))[parity::2]
    if not scene_paths:
        parser.error(f"{options.scene_directory} has too few pictures")
    for name in SCENE_MODES:
        print_accuracy(Datasets.from_options(options), name, scene_paths, parity)


if __name__ == "__main__":
    main()
