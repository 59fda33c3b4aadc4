"""Label validation and the same-palm rule."""

from dataclasses import replace

import pytest

from graphstore import InputError
from graphstore.model.label import MAX_LABEL_LENGTH, Label, may_share_palm, validate_label


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (Label("ada", "left"), Label("ada", "left", session="2"), True),
        (Label("ada", "left"), Label("ada", "unknown"), True),
        (Label("ada", "unknown"), Label("ada", "unknown"), True),
        (Label("ada", "left"), Label("ada", "right"), False),
        (Label("ada", "unknown"), Label("bob", "unknown"), False),
        (Label("007", "left"), Label("7", "left"), False),
    ],
)
def test_may_share_palm(first, second, expected):
    assert may_share_palm(first, second) == may_share_palm(second, first) == expected


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("subject", " "),
        ("subject", 7),
        ("subject", "\ud800"),
        ("subject", "x" * (MAX_LABEL_LENGTH + 1)),
        ("hand", "both"),
        ("session", ""),
        ("sample", ""),
    ],
)
def test_validate_label_names_invalid_field(field, value):
    with pytest.raises(InputError) as raised:
        validate_label(replace(Label("ada"), **{field: value}))
    assert raised.value.parameters == (field,)
