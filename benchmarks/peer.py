"""The peer system, bob.bio.vein: maximum curvature with Miura matching.

It is GPL and requires old libraries, so it runs in its own Python 3.11 environment, created on first use.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from graphstore._utils.arrays import Floats
from graphstore.extraction.roi.localisation import locate_palm
from graphstore.sources.images import read_image

ENVIRONMENT_DIRECTORY = Path(__file__).parent.parent / ".bench" / "peer"
REQUIREMENTS = "bob.bio.vein==5.0.1", "scikit-learn==1.5.2"
WORKER_PATH = Path(__file__).with_name("peer_worker.py")
ROI_SHAPE = 128, 128
TIMING_SAMPLE_SIZE = 80
SINGLE_THREAD_VARIABLES = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Timing(NamedTuple):
    """The peer's mean cost of one extraction and of one comparison."""

    seconds_per_image: float
    seconds_per_pair: float


def ensure_interpreter() -> Path:
    """Return the peer's Python interpreter, creating its environment if necessary."""
    marker_path = ENVIRONMENT_DIRECTORY / "installed"
    interpreter = ENVIRONMENT_DIRECTORY / "bin" / "python"
    if not marker_path.exists():
        subprocess.run(["python3.11", "-m", "venv", ENVIRONMENT_DIRECTORY], check=True)
        subprocess.run([interpreter, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        marker_path.touch()
    return interpreter


def compute_scores(
    probe_paths: Sequence[Path], reference_paths: Sequence[Path], sigma: int = 2
) -> tuple[Floats, Timing]:
    """Return the peer's (probes, references) scores and its timing, on graphstore's ROIs and masks."""
    rois = [locate_palm(read_image(path)[0]) for path in [*probe_paths, *reference_paths]]
    images = [cv2.resize(roi.pixels, ROI_SHAPE, interpolation=cv2.INTER_AREA) * 255.0 for roi in rois]
    masks = [cv2.resize(roi.skin.view(np.uint8), ROI_SHAPE) > 0 for roi in rois]
    with tempfile.TemporaryDirectory() as directory:
        job_path = Path(directory) / "job.npz"
        np.savez(job_path, images=images, masks=masks, probe_count=len(probe_paths), sigma=sigma)
        command = [ensure_interpreter(), "-W", "ignore", WORKER_PATH, job_path]
        result = json.loads(subprocess.check_output(command, env=os.environ | SINGLE_THREAD_VARIABLES))
    return np.array(result["scores"]), Timing(result["seconds_per_image"], result["seconds_per_pair"])


def measure_speed(paths: Sequence[Path], process_count: int = 1) -> Timing:
    """Return the peer's timing on a sample of `paths`, as the throughput of `process_count` processes."""
    sample = paths[:: max(1, len(paths) // TIMING_SAMPLE_SIZE)][:TIMING_SAMPLE_SIZE]
    ensure_interpreter()  # before the threads, which would race to create it
    with ThreadPoolExecutor(process_count) as executor:
        futures = [executor.submit(compute_scores, sample[::2], sample[1::2]) for _ in range(process_count)]
    timings = [future.result()[1] for future in futures]
    return Timing(*(np.mean(timings, axis=0) / process_count).tolist())
