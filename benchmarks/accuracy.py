"""One-to-one and shortlist accuracy on real palms, across sessions.

python -m benchmarks.accuracy DATA [--only PART ...] [--sets NAME ...] [--subjects N]
"""

from collections.abc import Sequence
from itertools import groupby, islice

import numpy as np

from graphstore import DEFAULT_FMR, Template
from graphstore._utils.arrays import Floats, Mask
from graphstore.evaluation.rates import compute_eer
from graphstore.index.basis import load_default_basis
from graphstore.matching.decision import compute_threshold
from graphstore.matching.measures import compute_measures
from graphstore.profiles import DEFAULT_PROFILE, PAPER_PROFILE

from . import peer
from .datasets import (
    ALL_DATASET_NAMES,
    DATASET_NAMES,
    CaptureSet,
    Datasets,
    compute_score_matrix,
    compute_similarity_matrix,
    create_dataset_parser,
    sample_pairs,
)
from .harness import add_subset_option, format_rate, print_row

# The array axis whose reversal turns a crop of one hand into a crop of the other.
MIRROR_AXES = {"polyu-roi": 0, "polyu-frames": 0, "tongji-prints": 1}
MAX_PEER_IMAGE_COUNT = 180  # of references, and again of probes: the peer is slow
PEER_SIGMAS = 2, 3, 4
EDGE_SCORE_IMPOSTOR_COUNT = 50_000
RECALL_RANK = 50
LARGE_GALLERY_SCORE = 80  # the default threshold of `identify` at 100,000 templates


def compute_masked_eer(scores: Floats, genuine: Mask, pair_mask: Mask | bool = True) -> float:
    """Return the EER of the pairs in `pair_mask` whose score is not NaN."""
    included = ~np.isnan(scores) & pair_mask
    return compute_eer(scores[genuine & included], scores[~genuine & included])


def report_one_to_one(datasets: Datasets, names: Sequence[str]) -> None:
    """Print the error rates of every probe against every reference."""
    for name in names:
        references, probes, pair_mask = datasets.list_pairs(name)
        reference_templates = references.extract_templates()
        probe_templates = reference_templates if probes is references else probes.extract_templates()
        scores = compute_score_matrix(probe_templates, reference_templates, pair_mask)
        is_same_palm = probes.compute_genuine_mask(references)
        genuine, impostor = is_same_palm & pair_mask, ~is_same_palm & pair_mask
        print(f"{name}: {genuine.sum():,} genuine and {impostor.sum():,} impostor pairs")
        templates = reference_templates + ([] if probes is references else probe_templates)
        print_row("images rejected", format_rate([template is None for template in templates]))
        print_row("EER", f"{compute_masked_eer(scores, genuine):.4%}")
        if name != "put":
            even_pairs = (probes.subjects[:, None] % 2 == 0) & (references.subjects % 2 == 0)
            print_row("EER, even subjects", f"{compute_masked_eer(scores, genuine, even_pairs):.4%}")
        mated_rows = np.flatnonzero(genuine.any(1))
        print_row("rank-1", format_rate(genuine[mated_rows, np.nanargmax(scores[mated_rows], 1)]))
        print_row(
            "min genuine score; max impostor score",
            f"{scores[genuine].min():.1f}; {scores[impostor].max():.1f}",
        )
        accepted = scores >= compute_threshold(DEFAULT_FMR)
        print_row("at FMR 0.001%: false non-matches", format_rate(~accepted[genuine]))
        print_row("at FMR 0.001%: false matches", format_rate(accepted[impostor]))
        print_row(
            f"genuine scores under {LARGE_GALLERY_SCORE}", format_rate(scores[genuine] < LARGE_GALLERY_SCORE)
        )
        if name in MIRROR_AXES:
            report_mirrored_hands(references, probes, reference_templates, MIRROR_AXES[name])


def report_mirrored_hands(
    references: CaptureSet, probes: CaptureSet, reference_templates: Sequence[Template | None], axis: int
) -> None:
    """Print how often a mirrored probe matches the same subject's other hand."""
    mirrored_templates = probes.extract_templates(transform=lambda pixels, _: np.flip(pixels, axis))
    other_hand = (probes.subjects[:, None] == references.subjects) & ~probes.compute_genuine_mask(references)
    scores = compute_score_matrix(mirrored_templates, reference_templates, other_hand)
    accepted = scores[other_hand] >= compute_threshold(DEFAULT_FMR)
    print_row("other hand, mirrored: accepted, one enrolled", format_rate(accepted))
    thresholds = [compute_threshold(DEFAULT_FMR, reference_count) for reference_count in other_hand.sum(1)]
    print_row("other hand, mirrored: accepted, all enrolled", format_rate(np.nanmax(scores, 1) >= thresholds))


def select_peer_sample(capture_set: CaptureSet) -> CaptureSet:
    """Return three images of each of the first palms."""
    captures = [
        capture
        for _, palm in groupby(
            capture_set.captures, lambda capture: (capture.label.subject, capture.label.hand)
        )
        for capture in islice(palm, 3)
    ]
    return CaptureSet(captures[:MAX_PEER_IMAGE_COUNT])


def report_peer_eer(datasets: Datasets, names: Sequence[str]) -> None:
    """Print the EER of graphstore and of the peer on the same ROIs."""
    for name in names:
        references, probes, pair_mask = datasets.list_pairs(name)
        if probes is references:
            references = probes = CaptureSet(references.captures[:MAX_PEER_IMAGE_COUNT])
        elif len(references.captures) > MAX_PEER_IMAGE_COUNT:
            references, probes = select_peer_sample(references), select_peer_sample(probes)
        pair_mask = pair_mask[: len(probes.captures), : len(references.captures)]
        genuine = probes.compute_genuine_mask(references) & pair_mask
        impostor_count = np.count_nonzero(pair_mask & ~genuine)
        print(f"{name}: {genuine.sum():,} genuine and {impostor_count:,} impostor pairs, the same ROIs")
        scores = compute_score_matrix(probes.extract_templates(), references.extract_templates(), pair_mask)
        print_row("EER, graphstore", f"{compute_masked_eer(scores, genuine):.3%}")
        for sigma in PEER_SIGMAS:
            scores, _ = peer.compute_scores(probes.paths, references.paths, sigma)
            print_row(f"EER, peer at sigma {sigma}", f"{compute_masked_eer(scores, genuine, pair_mask):.3%}")


def report_edge_score(datasets: Datasets, _names: Sequence[str]) -> None:
    """Print the EER of S_e on polyu-roi, under each profile."""
    references, probes = datasets.split_sessions("polyu-roi")
    genuine = probes.compute_genuine_mask(references)
    impostor_sample = sample_pairs(~genuine, EDGE_SCORE_IMPOSTOR_COUNT)
    pair_mask = genuine | impostor_sample
    print(f"polyu-roi: {genuine.sum():,} genuine and a sample of {impostor_sample.sum():,} impostor pairs")

    # The paper profile's similarity is S_e itself.
    paper_scores = compute_similarity_matrix(
        probes.extract_templates(PAPER_PROFILE),
        references.extract_templates(PAPER_PROFILE),
        pair_mask,
        PAPER_PROFILE,
    )
    print_row("EER of S_e, paper profile", f"{compute_masked_eer(paper_scores, genuine):.2%}")

    probe_templates, reference_templates = probes.extract_templates(), references.extract_templates()
    default_scores = np.full(pair_mask.shape, np.nan)
    for row, column in np.argwhere(pair_mask):
        mcs = DEFAULT_PROFILE.scorer.compute_mcs(
            probe_templates[row].graph, reference_templates[column].graph
        )
        default_scores[row, column] = compute_measures(mcs)["s_e"]
    print_row("EER of S_e, default profile", f"{compute_masked_eer(default_scores, genuine):.2%}")


def report_shortlist_recall(datasets: Datasets, names: Sequence[str]) -> None:
    """Print the rank of each probe's mate among the images of all datasets and their mirror images."""
    descriptor = DEFAULT_PROFILE.descriptor
    basis = load_default_basis(descriptor)
    probe_templates, vectors = {}, {}
    for name in DATASET_NAMES:
        references, probes = datasets.split_sessions(name)
        probe_templates[name] = probes.extract_templates()
        templates = references.extract_templates() + probe_templates[name]
        for capture_set in references, probes:
            templates += capture_set.extract_templates(transform=lambda pixels, _: pixels[:, ::-1])
        vectors[name] = basis.project(np.array([template.descriptor for template in templates]))

    for name in names:
        references, probes = datasets.split_sessions(name)
        # The first rows are this dataset's references, and the next its probes.
        gallery = np.vstack([vectors[name], *(vectors[other] for other in vectors if other != name)])
        reference_count = len(references.captures)
        mated_references = probes.compute_genuine_mask(references)
        mated_probes = probes.compute_genuine_mask(probes)
        ranks = np.empty(len(probes.captures), int)
        for index, probe in enumerate(probe_templates[name]):
            similarities = (basis.project(descriptor.generate_variants(probe.descriptor)) @ gallery.T).max(0)
            similarities[reference_count + np.flatnonzero(mated_probes[index])] = -np.inf
            best_mated_similarity = similarities[:reference_count][mated_references[index]].max()
            ranks[index] = 1 + np.sum(similarities > best_mated_similarity)
        print(f"{name}, among {len(gallery):,} vectors")
        print_row("mated palm at rank 1", format_rate(ranks == 1))
        print_row(f"mated palm in the top {RECALL_RANK}", format_rate(ranks <= RECALL_RANK))


REPORTS = {
    "one-to-one": report_one_to_one,
    "s_e": report_edge_score,
    "shortlist": report_shortlist_recall,
    "peer": report_peer_eer,
}


def main() -> None:
    """Print the selected reports."""
    parser = create_dataset_parser(__doc__)
    add_subset_option(parser, "--only", REPORTS)
    add_subset_option(parser, "--sets", ALL_DATASET_NAMES)
    options = parser.parse_args()
    for report_name in options.only:
        REPORTS[report_name](Datasets.from_options(options), options.sets)


if __name__ == "__main__":
    main()
