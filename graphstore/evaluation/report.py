"""The output files of an evaluation. Only their owner can read them."""

import base64
import json
from functools import cache
from pathlib import Path

import jinja2
import numpy as np

from .._utils.arrays import Floats
from .._utils.files import open_atomic, write_text_atomic
from .._utils.rate_formatting import format_interval, format_measured_rate, format_target_rate
from ..extraction.descriptors import Descriptor
from ..index.basis import Basis, load_default_basis
from ..matching.measures import MEASURE_NAMES
from ..model.template import Template
from . import charts
from .context import SCORE_DECIMALS
from .samples import Samples
from .schema import Report
from .thumbnails import encode_jpeg, render_palm

# The score files' value for a genuine pair with a rejected image. Real scores are not negative.
REJECTED_PAIR_SCORE = -1.0
SCORE_LINE_FORMAT = f"%.{SCORE_DECIMALS}f\n".encode()
WRITE_BATCH_SIZE = 100_000
EIGENPALM_COUNT = 6


def write_scores(directory: Path, genuine_scores: Floats, impostor_scores: Floats) -> None:
    """Write genuine.txt and impostor.txt for pyeer, and bob.txt, labelled 1 and -1, for bob.measure."""
    directory.mkdir(0o700, exist_ok=True)
    groups = (("genuine.txt", b"1 ", genuine_scores), ("impostor.txt", b"-1 ", impostor_scores))
    with open_atomic(directory / "bob.txt") as bob_file:
        for file_name, label, scores in groups:
            with open_atomic(directory / file_name) as pyeer_file:
                # Array slices, because `itertools.batched` would box up to 10^8 NumPy scalars.
                for batch in np.split(scores, range(WRITE_BATCH_SIZE, len(scores), WRITE_BATCH_SIZE)):
                    values = tuple(np.maximum(batch, REJECTED_PAIR_SCORE).tolist())
                    lines = (SCORE_LINE_FORMAT * len(values)) % values
                    pyeer_file.write(lines)
                    bob_file.write((label + lines.replace(b"\n", b"\n" + label)).removesuffix(label))


def write_report(
    directory: Path,
    report: Report,
    samples: Samples,
    descriptor: Descriptor,
    fitted_basis: Basis | None,
) -> None:
    """Write report.json and report.html. The page shows `fitted_basis`, or else the default basis."""
    write_text_atomic(directory / "report.json", json.dumps(report.to_dict(), indent=1) + "\n")
    basis = fitted_basis or load_default_basis(descriptor)
    components = basis.components[:EIGENPALM_COUNT]
    template = _create_environment(samples).get_template("report.html")
    page = template.render(
        dict(report),
        charts=charts,
        eigenpalms=[descriptor.render_component(component) for component in components],
        is_basis_fitted=fitted_basis is not None,
        measure_names=MEASURE_NAMES,
        system_titles=charts.SYSTEM_TITLES,
        format_interval=format_interval,
    )
    write_text_atomic(directory / "report.html", page)


def _create_environment(samples: Samples) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    index_by_name = {capture.name: index for index, capture in enumerate(samples.captures)}
    environment.filters.update(
        format_integer="{:,}".format,
        format_measured_rate=format_measured_rate,
        format_target_rate=format_target_rate,
        get_label=lambda name: samples.labels[index_by_name[name]],
        to_thumbnail_url=cache(lambda name: _create_thumbnail_url(samples, index_by_name[name])),
        to_jpeg_url=lambda pixels: _create_data_url("image/jpeg", encode_jpeg(pixels)),
        to_svg_url=lambda figure: _create_data_url("image/svg+xml", charts.render_svg(figure)),
    )
    return environment


def _create_thumbnail_url(samples: Samples, index: int) -> str:
    template = samples.templates[index]
    placement = template.graph.placement if isinstance(template, Template) else None
    jpeg = render_palm(samples.captures[index].path, placement)
    return _create_data_url("image/jpeg", jpeg or b"")


def _create_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
