"""`graphstore show`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from graphstore import Hand, ImageKind, InputError, ProfileName, RejectedImage

from .. import options, output, panels
from ..output_paths import FIGURE_SUFFIXES, validate_output_path

if TYPE_CHECKING:
    from graphstore import SensorPattern, Template

app = typer.Typer()

TEMPLATE_ID_PATTERN = re.compile("[0-9a-f]{16}")
MAX_GRAPH_COUNT = 48
MAX_TITLE_SUBJECT_LENGTH = 24


class _TitledTemplate(NamedTuple):
    title: str
    template: Template


@app.command("show", rich_help_panel=panels.ANALYSIS)
def show_graphs(
    output_path: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE", help="A .png, .svg or .graphml file.")
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PROBE] [REFERENCE]", help="Images, or template ids from `graphstore list`."),
    ] = None,
    template_id: options.TemplateFilter = None,
    subject: options.SubjectFilter = None,
    hand: options.HandFilter = None,
    shows_patterns: Annotated[
        bool,
        typer.Option("--sensor-patterns", help="Plot the marks and overlays that the store's sensors leave."),
    ] = False,
    kind: options.Kind = None,
    profile_name: Annotated[
        ProfileName,
        typer.Option(
            "--profile", help="The profile for images. With a stored template, the store's is used."
        ),
    ] = "default",
    store_directory: options.StoreDirectory = options.DEFAULT_STORE_DIRECTORY,
) -> None:
    """Plot a stored graph, the stages of an image's extraction, or a comparison with its mcs.

    A .graphml file receives the graph or the mcs itself. Images need no store. A stored graph is plotted with
    any sensor pattern highlighted.

    Example: graphstore show palm.png --out stages.png

    Example: graphstore show palm.png 57eaed2960f5e9c7 --out comparison.svg

    Example: graphstore show --subject 007 --hand left --out graphs.png

    Example: graphstore show --sensor-patterns --out patterns.png
    """
    from graphstore import compare, plot_comparison, plot_extraction, write_graphml

    if shows_patterns:
        if arguments or template_id or subject or hand:
            raise InputError("--sensor-patterns takes no images, template ids, --subject or --hand.")
        _write_patterns(store_directory, output_path)
        return

    validate_output_path(output_path, (*FIGURE_SUFFIXES, ".graphml"))
    is_graphml = output_path.suffix.lower() == ".graphml"
    arguments = arguments or []
    names = [*arguments, template_id] if template_id else arguments
    is_valid_selection = not names if subject else len(names) in (1, 2) and not hand
    if not is_valid_selection:
        raise InputError("Pass either one or two images or template ids, or --subject.")
    image_paths = [
        name for name in arguments if Path(name).exists() or not TEMPLATE_ID_PATTERN.fullmatch(name)
    ]
    if any(Path(path).resolve() == output_path.resolve() for path in image_paths):
        raise InputError(f"--out would replace the image {output_path}. Choose another name.")

    template_ids = [name for name in names if name not in image_paths]
    stored_templates: dict[str, _TitledTemplate] = {}
    if subject or template_ids:
        profile_name, stored_templates = _load_templates(store_directory, template_ids, subject, hand)
    items = [
        stored_templates.get(name) or _extract_template(name, profile_name, kind)
        for name in names or stored_templates
    ]

    if len(names) == 2:
        probe, reference = items
        comparison = compare(probe.template, reference.template, profile_name)
        if is_graphml:
            write_graphml(comparison.mcs, output_path)
        else:
            title = f"{probe.title} against {reference.title}\nscore {comparison.score:.1f}"
            plot_comparison(comparison.mcs, title).savefig(output_path)
    elif is_graphml:
        if len(items) > 1:
            raise InputError(f"A GraphML file holds one graph, not {len(items)}. Select it with --template.")
        write_graphml(items[0].template, output_path)
    elif image_paths:
        plot_extraction(image_paths[0], profile_name, kind, items[0].title).savefig(output_path)
    else:
        _write_stored_graphs(store_directory, items, output_path)
    output.print_message(f"Wrote {output_path}")


def _write_patterns(store_directory: Path, output_path: Path) -> None:
    from graphstore import plot_sensor_patterns

    validate_output_path(output_path, FIGURE_SUFFIXES)
    plot_sensor_patterns(_find_patterns(store_directory)).savefig(output_path)
    output.print_message(f"Wrote {output_path}")


def _write_stored_graphs(store_directory: Path, items: list[_TitledTemplate], output_path: Path) -> None:
    """Plot the graphs, and highlight the store's sensor patterns in them."""
    import numpy as np

    from graphstore import plot_graphs

    patterns = _find_patterns(store_directory)
    pattern_xy = {
        item.title: np.vstack([pattern.locate_in(item.template) for pattern in patterns])
        for item in items
        if patterns
    }
    plot_graphs({item.title: item.template.graph for item in items}, pattern_xy).savefig(output_path)


def _find_patterns(store_directory: Path) -> list[SensorPattern]:
    from graphstore import Store

    with Store.open(store_directory) as store:
        return store.find_sensor_patterns()


def _extract_template(path: str, profile_name: ProfileName, kind: ImageKind | None) -> _TitledTemplate:
    from graphstore import extract

    try:
        return _TitledTemplate(output.escape_unprintable(Path(path).name), extract(path, profile_name, kind))
    except RejectedImage as error:
        raise InputError(f"{path}: {error}") from error


def _load_templates(
    store_directory: Path, template_ids: list[str], subject: str | None, hand: Hand | None
) -> tuple[ProfileName, dict[str, _TitledTemplate]]:
    """Return the store's profile name and, by id, the templates of `subject` or else of `template_ids`."""
    from graphstore import Store, TemplateFilter

    with Store.open(store_directory) as store:
        if subject:
            template_ids = [metadata.template for metadata in store.entries(subject, hand)]
            if not template_ids:
                raise TemplateFilter(subject, hand).create_not_found_error()
            if len(template_ids) > MAX_GRAPH_COUNT:
                output.print_message(
                    f"Plotting the first {MAX_GRAPH_COUNT} of {len(template_ids):,} templates."
                )
        templates = {}
        for template_id in template_ids[:MAX_GRAPH_COUNT]:
            stored = store.template(template_id)
            title = f"{stored.label.subject[:MAX_TITLE_SUBJECT_LENGTH]} {stored.label.hand}, {template_id}"
            templates[template_id] = _TitledTemplate(output.escape_unprintable(title), stored.template)
        return store.profile.name, templates
