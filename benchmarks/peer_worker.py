"""Runs in the peer's environment: scores the job file of `peer.compute_scores`, and prints JSON."""

import json
import sys
import time

import numpy as np
from bob.bio.vein.algorithm import MiuraMatch
from bob.bio.vein.extractor import MaximumCurvature


def main() -> None:
    """Score every probe against every reference, timing extraction and comparison separately."""
    job = np.load(sys.argv[1])
    extractor = MaximumCurvature(sigma=int(job["sigma"]))
    matcher = MiuraMatch(ch=14, cw=14)
    images = list(zip(job["images"].astype(float), job["masks"], strict=True))
    warm_up_map = extractor(images[0])
    matcher.score(warm_up_map, warm_up_map)

    start_time = time.perf_counter()
    vein_maps = [extractor(image) for image in images]
    seconds_per_image = (time.perf_counter() - start_time) / len(images)

    probes, references = vein_maps[: job["probe_count"]], vein_maps[job["probe_count"] :]
    start_time = time.perf_counter()
    scores = [[float(matcher.score(reference, probe)) for reference in references] for probe in probes]
    seconds_per_pair = (time.perf_counter() - start_time) / (len(probes) * len(references))
    print(
        json.dumps(
            {"scores": scores, "seconds_per_image": seconds_per_image, "seconds_per_pair": seconds_per_pair}
        )
    )


if __name__ == "__main__":
    main()
