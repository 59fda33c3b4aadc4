"""Extraction and comparison without a store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._utils.arrays import Floats
from .._utils.executors import open_workers
from ..index.reference_set import ReferenceSet
from ..matching.adaptive_scorer import create_probe_scorer
from ..matching.mcs import Mcs
from ..matching.measures import compute_measures
from ..model.template import Template
from ..model.types import ImageKind, ProfileName
from ..profiles import Profile, get_profile
from ..sources.images import ImageLike, decode_image


@dataclass(frozen=True, eq=False)
class Comparison:
    """One probe against one reference."""

    score: float  # -10 log10 of the false-match rate: 50 is one impostor in 100,000
    mcs: Mcs
    measures: dict[str, float]


def extract(image: ImageLike, profile: ProfileName = "default", kind: ImageKind | None = None) -> Template:
    """Return the template of a path, a file's bytes or a NumPy array. Raises RejectedImage."""
    return resolve_template(image, get_profile(profile), kind)


def resolve_template(image: ImageLike | Template, profile: Profile, kind: ImageKind | None) -> Template:
    """Extract an image, or check that a template is compatible with `profile`."""
    if isinstance(image, Template):
        profile.require_compatible(image)
        return image
    decoded = decode_image(image)
    return profile.extract(decoded.pixels, decoded.sha256, kind, decoded.colour, decoded.size)


def compare(
    probe: ImageLike | Template,
    reference: ImageLike | Template,
    profile: ProfileName = "default",
    kind: ImageKind | None = None,
) -> Comparison:
    """Compare two images, or templates from `extract`. A higher score is a closer match."""
    selected_profile = get_profile(profile)
    scorer = selected_profile.scorer
    probe_scorer = create_probe_scorer(scorer, resolve_template(probe, selected_profile, kind))
    graph = resolve_template(reference, selected_profile, kind).graph
    [score] = probe_scorer.score_claim(scorer.pack_references([graph])).tolist()
    mcs = probe_scorer.compute_mcs(graph)
    return Comparison(score, mcs, compute_measures(mcs))


def compare_all[Key](
    probes: Iterable[tuple[Key, Template]],
    references: Sequence[Template],
    profile: Profile,
    with_measures: bool = False,
) -> Iterator[tuple[Key, Floats, list[dict[str, float]]]]:
    """Yield each probe's key, its score against every reference and, if requested, each pair's measures.

    Probes are streamed in order, on all cores. The measures take many times as long as a score.
    """
    reference_set = ReferenceSet.from_templates(profile, references)

    def compare_probe(keyed_probe: tuple[Key, Template]) -> tuple[Key, Floats, list[dict[str, float]]]:
        key, probe = keyed_probe
        measures = []
        if with_measures:
            probe_scorer = create_probe_scorer(profile.scorer, probe)
            measures = [compute_measures(probe_scorer.compute_mcs(other.graph)) for other in references]
        return key, reference_set.score_probe(probe), measures

    with open_workers() as workers:
        yield from workers.map(compare_probe, probes)
