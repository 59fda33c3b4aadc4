"""The template codec."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from graphstore import InputError, VeinGraph
from graphstore.model.codec import ARRAY_FORMATS, compute_checksum, decode_template, encode_template


@pytest.mark.parametrize("is_empty", [False, True])
def test_round_trip_preserves_every_field(template, is_empty):
    if is_empty:
        template = replace(template, graph=VeinGraph.from_chords([], []))
    decoded = decode_template(encode_template(template))
    for name in "xy", "edges", "path_xy", "path_start":
        np.testing.assert_array_equal(
            getattr(decoded.graph, name), getattr(template.graph, name), strict=True
        )
    np.testing.assert_array_equal(decoded.descriptor, template.descriptor, strict=True)
    for name in "quality", "kind", "extractor", "sha256":
        assert getattr(decoded, name) == getattr(template, name)


def test_arrays_are_encoded_little_endian(template):
    fields = encode_template(template)
    assert fields["xy"] == struct.pack("<8f", 0, 0, 10, 0, 10, 8, 50, 50.125)
    assert fields["edges"] == struct.pack("<4i", 0, 1, 1, 2)
    assert fields["descriptor"] == b"\x80\x00\x7f"


def test_decode_rejects_out_of_range_edge(template):
    with pytest.raises(InputError, match="vertex indices"):
        decode_template(encode_template(template) | {"edges": struct.pack("<4i", 0, 1, 1, 99)})


@pytest.mark.parametrize("name", ARRAY_FORMATS)
def test_checksum_covers_array(template, name):
    fields = encode_template(template)
    assert compute_checksum(fields | {name: b"\x01" + fields[name][1:]}) != compute_checksum(fields)
