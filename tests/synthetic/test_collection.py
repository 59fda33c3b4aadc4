"""Writing a generated collection."""

import pytest

from graphstore import InputError
from graphstore.synthetic import write_collection


def test_write_collection_never_overwrites_files(tmp_path):
    manifest = write_collection(tmp_path, 1, 1, 1)
    assert write_collection(tmp_path, 1, 1, 1) == manifest
    manifest.write_text("user data")
    with pytest.raises(InputError, match="empty directory"):
        write_collection(tmp_path, 1, 1, 1)
    assert manifest.read_text() == "user data"


@pytest.mark.parametrize(
    ("parameter", "value"),
    [("subjects", 0), ("subjects", 10**7), ("sessions", 0), ("samples", -1), ("seed", -1), ("kind", "foot")],
)
def test_write_collection_rejects_invalid_argument(tmp_path, parameter, value):
    with pytest.raises(InputError) as raised:
        write_collection(tmp_path, **{parameter: value})
    assert parameter in raised.value.parameters
    assert not list(tmp_path.iterdir())
