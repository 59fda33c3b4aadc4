"""Validation of archive files."""

import hashlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore import Archive, InputError

CONTENT = (Path(__file__).parents[1] / "compatibility" / "data" / "version-1.palms").read_bytes()
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def read_records():
    return [json.loads(line) for line in CONTENT.splitlines()[:-1]]


def encode_with_checksum(records):
    body = b"".join(json.dumps(record).encode() + b"\n" for record in records)
    return body + json.dumps({"sha256": hashlib.sha256(body).hexdigest()}).encode() + b"\n"


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "archive"


def test_newer_version_is_refused(archive_path):
    archive_path.write_bytes(CONTENT.replace(b'"version": 1', b'"version": 99'))
    with pytest.raises(InputError, match="newer"):
        Archive.verify(archive_path)


def test_statement_that_is_no_schema_command_is_refused(archive_path):
    record = {"schema_item": "name", "statement": "CREATE (n) WITH n MATCH (m) DETACH DELETE m"}
    archive_path.write_bytes(encode_with_checksum([*read_records(), record]))
    with pytest.raises(InputError, match="not valid"):
        Archive.verify(archive_path)


@seeded
@given(st.integers(0, len(CONTENT) - 1), st.integers(0, 7), st.sampled_from(["flip", "truncate", "insert"]))
def test_any_corruption_is_detected(archive_path, offset, bit, corruption):
    head, byte, tail = CONTENT[:offset], CONTENT[offset], CONTENT[offset + 1 :]
    contents = {
        "flip": head + bytes([byte ^ 1 << bit]) + tail,
        "truncate": head,
        "insert": head + bytes([bit, byte]) + tail,
    }
    archive_path.write_bytes(contents[corruption])
    with pytest.raises(InputError):
        Archive.verify(archive_path)


@seeded
@given(
    st.data(),
    st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers()) | st.just("array"),
)
def test_arbitrary_field_with_valid_checksum_is_refused_or_usable(archive_path, data, value):
    records = read_records()
    record = data.draw(st.sampled_from(records))
    key = data.draw(st.sampled_from(sorted(record)))
    if value == "array":
        value = records[1][data.draw(st.sampled_from(["xy", "edges", "path_start"]))]
    record[key] = value
    archive_path.write_bytes(encode_with_checksum(records))
    try:
        archive = Archive.verify(archive_path)
    except InputError:
        return
    for stored in list(archive.read_contents().items)[:4]:
        assert isinstance(stored.label.subject, str)
        assert 0 <= stored.template.quality <= 1
        assert len(stored.template.graph.arc_lengths) == len(stored.template.graph.lengths)
