"""`graphstore show` and `graphstore mcs stats --plot`."""

import networkx as nx
import pytest
from PIL import Image

from graphstore import compare

from support.graphs import enrol_graph, generate_random_graph


@pytest.fixture
def image_path(palm_directory):
    return palm_directory / "001/left/session1/1.png"


def test_show_needs_no_store_for_images(run_cli, image_path, palm_directory, tmp_path):
    pair = [image_path, palm_directory / "001/left/session2/1.png"]
    for arguments, file_name in ([image_path], "stages.svg"), (pair, "pair.PNG"), (pair, "mcs.graphml"):
        assert run_cli("show", *arguments, "--out", tmp_path / file_name).exit_code == 0
    assert "skeleton" in (tmp_path / "stages.svg").read_text()
    assert Image.open(tmp_path / "pair.PNG").format == "PNG"
    assert nx.read_graphml(tmp_path / "mcs.graphml").size() == len(compare(*pair).mcs.edges)


def test_show_plots_stored_templates(run_cli, store, image_path, tmp_path):
    def get_svg_or_error(*arguments):
        result = run_cli(*arguments, tmp_path / "out.svg", "--store", store.directory)
        return (tmp_path / "out.svg").read_text() if result.exit_code == 0 else result.stderr

    first_id, second_id = (enrol_graph(store, generate_random_graph(0, size), "<007>") for size in (50, 60))
    assert "50 vertices" in get_svg_or_error("show", first_id, "--out")
    assert "60 vertices" in get_svg_or_error("show", "--template", second_id, "--out")
    assert "reference: 60 vertices" in get_svg_or_error("show", image_path, second_id, "--out")
    assert get_svg_or_error("show", "--subject", "<007>", "--out").count("&lt;007&gt; left") == 2
    assert "no subject" in get_svg_or_error("show", "--subject", "8", "--out")
    assert "missing.png: " in get_svg_or_error("show", first_id, "missing.png", "--out")
    assert "no template" in get_svg_or_error("show", "0" * 16, "--out")
    assert "graphstore mcs record" in get_svg_or_error("mcs", "stats", "--plot")
    store.record_mcs()
    assert "genuine (1)" in get_svg_or_error("mcs", "stats", "--plot")


def test_show_rejects_invalid_output_path(run_cli, image_path, tmp_path):
    for output_path, expected_message in (
        (image_path, "replace"),
        (tmp_path / "a.txt", ".svg"),
        (tmp_path / "missing/a.png", "does not exist"),
    ):
        result = run_cli("show", image_path, "--out", output_path)
        assert result.exit_code == 2
        assert expected_message in result.stderr
