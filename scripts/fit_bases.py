"""Fit the EigenPalm bases that ship with the package, on generated palms: `python -m scripts.fit_bases`."""

from pathlib import Path

import numpy as np

from graphstore import generate_palm_image
from graphstore._utils.arrays import Floats
from graphstore.extraction.roi.localisation import locate_palm
from graphstore.index.basis import fit_basis
from graphstore.profiles import PROFILES

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "graphstore" / "index"
PALM_COUNT = 1000
SEED = 2**31  # distinct from the seeds of the tests and benchmarks


def generate_orientations(image: Floats) -> list[Floats]:
    """Return all eight rotations and reflections of a crop, since sensors differ in orientation."""
    return [
        np.ascontiguousarray(np.rot90(reflection, rotation_count))
        for reflection in (image, image.T)
        for rotation_count in range(4)
    ]


def main() -> None:
    """Write one basis file for each profile's descriptor."""
    samples = {name: [] for name in PROFILES}
    for palm_index in range(PALM_COUNT):
        image = generate_palm_image(palm_index, seed=SEED).astype(np.float32) / 255
        for oriented_image in generate_orientations(image):
            roi = locate_palm(oriented_image, "crop")
            for name, profile in PROFILES.items():
                samples[name].append(profile.descriptor(roi))
    for name, profile in PROFILES.items():
        basis = fit_basis(profile.descriptor, np.array(samples[name]))
        (OUTPUT_DIRECTORY / f"{profile.descriptor.name}.npz").write_bytes(basis.to_bytes())


if __name__ == "__main__":
    main()
