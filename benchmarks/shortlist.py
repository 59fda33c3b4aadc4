"""Speed and recall of the vector index alone, as it grows to a million vectors.

    python -m benchmarks.shortlist DATA [--sizes 10000 100000 1000000]

The index holds one image of each palm of polyu-roi and casia-hands, and their second session gives the
probes. The other vectors are drawn from a normal distribution that is fitted to the real ones.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from graphstore import extract, get_profile
from graphstore._utils.arrays import Floats, Ints
from graphstore.index.basis import load_default_basis
from graphstore.index.vector_index import VectorIndex
from graphstore.matching.identification import SHORTLIST_SIZE

from .datasets import Datasets
from .harness import create_parser, print_row
from .scale import DATASET_NAMES, select_real_palms

BATCH_SIZE = 500
MAX_PALM_COUNT = 300
COVARIANCE_SHRINKAGE = 0.3
MANY_VARIANT_COUNT, MANY_VARIANT_QUERY_COUNT = 300, 10

DESCRIPTOR = get_profile("default").descriptor


def project_real_palms(datasets: Datasets) -> tuple[Floats, Floats, Ints]:
    """Return the (n, d) references, the (m, k, d) variants of the probes, and each probe's reference."""
    references, probes = [], []
    for name in DATASET_NAMES:
        dataset_references, dataset_probes = select_real_palms(datasets, name, MAX_PALM_COUNT)
        references += dataset_references
        probes += dataset_probes
    basis = load_default_basis(DESCRIPTOR)
    indices = {(row.subject, row.hand): index for index, row in enumerate(references)}
    return (
        basis.project(np.array([extract(row.path).descriptor for row in references])),
        np.array(
            [basis.project(DESCRIPTOR.generate_variants(extract(row.path).descriptor)) for row in probes]
        ),
        np.array([indices[row.subject, row.hand] for row in probes]),
    )


def generate_distractors(real_vectors: Floats) -> Iterator[Floats]:
    """Yield batches of unit vectors with about the mean and the covariance of `real_vectors`."""
    covariance = np.cov(real_vectors.T)
    covariance += COVARIANCE_SHRINKAGE * (np.diag(covariance.diagonal()) - covariance)
    mean, factor = real_vectors.mean(0), np.linalg.cholesky(covariance).astype(np.float32)
    rng = np.random.default_rng(0)
    while True:
        vectors = rng.standard_normal((BATCH_SIZE, len(mean)), np.float32) @ factor.T + mean
        yield vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def measure_queries(index: VectorIndex, queries: Sequence[Floats] | Floats) -> tuple[list[Ints], float]:
    """Return each query's shortlist, and the mean CPU seconds of a query."""
    start_time = time.thread_time()
    shortlists = [index.find_nearest(variants, SHORTLIST_SIZE) for variants in queries]
    return shortlists, (time.thread_time() - start_time) / len(queries)


def main() -> None:
    """Grow one index, and measure it at each size."""
    parser = create_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    references, probes, mates = project_real_palms(Datasets(options.data_directory))
    all_variants = probes.reshape(-1, DESCRIPTOR.dimension)
    large_queries = np.resize(
        all_variants, (MANY_VARIANT_QUERY_COUNT, MANY_VARIANT_COUNT, DESCRIPTOR.dimension)
    )
    mate_similarities = np.vecdot(probes, references[mates, None]).max(1)
    exact_ranks = np.zeros(len(probes), np.int64)
    index, growth_seconds = VectorIndex.create_empty(DESCRIPTOR.dimension), []
    distractors = generate_distractors(np.vstack([references, probes[:, 0]]))
    for size in sorted(options.sizes):
        while len(index) < size:
            vectors = next(distractors)[: size - len(index)] if len(index) else references
            start_time = time.thread_time()
            index = index.with_vectors(len(index) + np.arange(len(vectors)), vectors)
            growth_seconds.append(time.thread_time() - start_time)
            similarities = (all_variants @ vectors.T).reshape(*probes.shape[:2], -1).max(1)
            exact_ranks += (similarities > mate_similarities[:, None] + 1e-6).sum(1)
        shortlists, seconds = measure_queries(index, probes)
        recall = np.mean([mate in shortlist for mate, shortlist in zip(mates, shortlists, strict=True)])
        print_row(
            f"{size:,} vectors: {probes.shape[1]} variants; {MANY_VARIANT_COUNT}",
            f"{seconds * 1e3:.1f} ms; {measure_queries(index, large_queries)[1] * 1e3:.0f} ms",
        )
        print_row(
            "... recall; of an exact search", f"{recall:.2%}; {np.mean(exact_ranks < SHORTLIST_SIZE):.2%}"
        )
        print_row(
            "... adding a vector; longest merge",
            f"{sum(growth_seconds) / size * 1e3:.2f} ms; {max(growth_seconds):.1f} s",
        )


if __name__ == "__main__":
    main()
