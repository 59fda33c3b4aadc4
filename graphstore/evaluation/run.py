"""`evaluate`: the system's error rates on a labelled collection."""

from pathlib import Path
from typing import Any

import numpy as np

from .._utils.executors import open_workers
from .._utils.package import __version__
from .._utils.text import format_path
from ..errors import InputError
from ..matching.pattern_detection import SensorPattern, detect_patterns, select_sample
from ..model.types import ImageKind, MirrorAxis, ProfileName
from ..profiles import get_profile
from ..sources.captures import read_source
from .context import EvaluationContext, StageProgress, ignore_stage_progress
from .cross_session import CrossSessionProtocol, plan_protocol, score_protocol
from .eigenpalm_study import run_eigenpalm_study
from .error_rejection import measure_error_rejection
from .fusion import FusionExperiment, measure_fusion
from .identification import measure_identification
from .rates import Bootstrap
from .report import write_report, write_scores
from .samples import Samples, read_samples
from .schema import Report, SensorPatternSummary
from .vein_graph_study import run_vein_graph_study
from .verification import find_worst_pairs, measure_verification

CACHE_FILE_NAME = "templates.sqlite"
TUNING_DATA_DESCRIPTION = (
    "the odd-numbered subjects of PolyU multispectral (near-infrared), CASIA multispectral (940 nm) and "
    "Tongji, and 15 images of PUT"
)
SINGLE_SESSION_WARNING = (
    "These figures are optimistic: each palm's images come from one session only. "
    "Errors rise, often many times over, when people come back on another day."
)
UNKNOWN_HAND_WARNING = (
    "Some hands are not labelled. A subject's unlabelled images were taken to show one palm; "
    "if they show both, the figures are too poor."
)


def evaluate(
    source: str | Path,
    out: str | Path | None = None,
    *,
    profile: ProfileName = "default",
    studies: bool = False,
    mirror_axis: MirrorAxis | None = None,
    seed: int = 0,
    kind: ImageKind | None = None,
    pattern: str | None = None,
    band: str | None = None,
    cache: str | Path | None = None,
    scheduler: str | None = None,
    progress: StageProgress = ignore_stage_progress,
) -> dict[str, Any]:
    """Measure error rates on a labelled collection, and return the content of `report.json`.

    Args:
        source: A labelled directory or manifest.
        out: The output directory for the report and the score files. If None, they are not written.
        profile: The extraction and matching profile.
        studies: Whether to add the experiments of both papers.
        mirror_axis: The flip that turns a crop into the other hand. Implies `studies`.
        seed: The seed of the bootstrap and of the studies' sampling.
        kind: What the images show. If None, it is detected per image.
        pattern: How the paths in a directory encode labels. If None, it is inferred.
        band: The band to read from a multispectral collection.
        cache: The template cache file. The default is `templates.sqlite` in `out`, if that is given.
        scheduler: The address of a Dask scheduler. If None, the work runs on local threads.
        progress: Called with each stage's name. Returns a context manager that yields a
            `(done, total)` callback.

    Raises:
        InputError: An argument is invalid, or the collection has too few or too many pairs.
    """
    if seed < 0:
        raise InputError(f"`seed` must be 0 or greater, not {seed}.", parameters=["seed"], seed=seed)
    selected_profile = get_profile(profile)
    collection = read_source(source, labelled=True, pattern=pattern, band=band)
    samples, duplicates = read_samples(collection.captures)
    protocol = plan_protocol(samples)
    if out is not None:
        Path(out).mkdir(0o700, parents=True, exist_ok=True)
        cache = cache or Path(out, CACHE_FILE_NAME)
    cache_path = Path(cache) if cache else None
    bootstrap = Bootstrap(samples.subject_count, seed)

    eigenpalm_study = vein_study = fitted_basis = None
    with open_workers(scheduler) as workers:
        context = EvaluationContext(selected_profile, workers, kind, seed, cache_path, scheduler, progress)
        samples = context.extract_templates(samples)
        matrix = score_protocol(context, samples, protocol)
        fusion = measure_fusion(FusionExperiment.from_matrix(context, matrix, protocol), bootstrap)
        if studies or mirror_axis:
            eigenpalm_study, fitted_basis = run_eigenpalm_study(context, samples, bootstrap, mirror_axis)
            vein_study = run_vein_graph_study(context, samples, bootstrap)

    verification = measure_verification(matrix, bootstrap)
    closed_set, open_set = measure_identification(matrix, protocol, selected_profile.descriptor, bootstrap)
    patterns = _detect_sensor_patterns(samples) if selected_profile.scorer.is_adaptive else []
    report = Report(
        eer=verification.eer.value,
        across_sessions=protocol.across_sessions,
        warnings=_list_warnings(samples, protocol) + list(map(str, patterns)),
        version=__version__,
        profile=selected_profile.name,
        extractor=selected_profile.extractor,
        seed=seed,
        defaults_tuned_on=TUNING_DATA_DESCRIPTION,
        source=format_path(source),
        layout=collection.layout,
        notes=collection.notes,
        manifest_sha256=samples.compute_digest(),
        images=len(samples),
        subjects=samples.subject_count,
        palms=samples.palm_count,
        sessions=len(np.unique(samples.session_index)),
        refused=samples.list_rejections(),
        duplicates=duplicates,
        sensor_patterns=[SensorPatternSummary(**sensor_pattern.to_dict()) for sensor_pattern in patterns],
        failure_to_enrol=bootstrap.estimate_rate(~samples.has_template, samples.subject_index),
        verification=verification,
        identification=closed_set,
        open_set=open_set,
        worst_pairs=find_worst_pairs(matrix),
        eigenpalm_study=eigenpalm_study,
        vein_study=vein_study,
        fusion=fusion,
        error_rejection=measure_error_rejection(samples, matrix),
    )
    if out is not None:
        write_scores(Path(out, "scores"), matrix.scores[matrix.is_genuine], matrix.scores[matrix.is_impostor])
        write_report(Path(out), report, samples, selected_profile.descriptor, fitted_basis)
    return report.to_dict()


def _detect_sensor_patterns(samples: Samples) -> list[SensorPattern]:
    extracted = samples[samples.has_template]
    sample = extracted[np.array(select_sample(extracted.labels))]
    return detect_patterns(
        [label.subject for label in sample.labels], list(sample.index_templates().values())
    )


def _list_warnings(samples: Samples, protocol: CrossSessionProtocol) -> list[str]:
    warnings = []
    if not protocol.across_sessions:
        warnings.append(SINGLE_SESSION_WARNING)
    if "unknown" in samples.hand:
        warnings.append(UNKNOWN_HAND_WARNING)
    return warnings
