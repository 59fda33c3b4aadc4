"""Template validation and ids."""

from dataclasses import replace

import numpy as np
import pytest

from graphstore import InputError, VeinGraph
from graphstore.model.graph import MAX_VERTEX_COUNT
from graphstore.model.label import Label
from graphstore.model.template import compute_template_id


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("quality", -0.1, "quality"),
        ("quality", 1.1, "quality"),
        ("quality", float("nan"), "quality"),
        ("kind", "foot", "kind"),
        ("graph", VeinGraph.from_chords([(0, 1000)], []), "coordinates"),
        ("graph", VeinGraph.from_chords(np.zeros((MAX_VERTEX_COUNT + 1, 2)), []), "vertices"),
    ],
)
def test_template_rejects_invalid_field(template, field, value, message):
    with pytest.raises(InputError, match=message):
        replace(template, **{field: value})


def test_template_id_depends_on_image_and_palm_only():
    template_id = compute_template_id("ab", Label("ada", "left"))
    assert template_id == compute_template_id("ab", Label("ada", "left", session="2", sample="3"))
    assert template_id != compute_template_id("cd", Label("ada", "left"))
    assert template_id != compute_template_id("ab", Label("bob", "left"))
    assert template_id != compute_template_id("ab", Label("ada", "right"))
