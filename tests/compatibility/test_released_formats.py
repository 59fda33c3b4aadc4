"""The commands, routes and keys of release 0.1.0 are still accepted, printed and stored."""

import json
from pathlib import Path

import pytest

from compatibility.formats import list_cli_parameters, record_formats
from support.database import stop_local_servers

EXPECTED = json.loads((Path(__file__).with_name("data") / "formats.json").read_text())
# Optional keys, which stored data of release 0.1.0 lacks.
ADDED_KEYS = {
    "archive line 'template'": ["placement", "overlay_xy"],
    "evaluation cache columns": ["placement", "overlay_xy"],
}


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")
    try:
        return record_formats(directory)
    finally:
        stop_local_servers(directory)


@pytest.fixture(scope="module")
def cli_parameters():
    return list_cli_parameters()


@pytest.mark.parametrize("command", EXPECTED["commands"])
def test_command_accepts_released_parameters(cli_parameters, command):
    assert set(cli_parameters[command]) >= set(EXPECTED["commands"][command])


@pytest.mark.parametrize("route", EXPECTED["routes"])
def test_route_accepts_released_fields(formats, route):
    assert set(formats["routes"][route]) >= set(EXPECTED["routes"][route])


@pytest.mark.parametrize("output", EXPECTED["printed"])
def test_printed_keys_start_with_released_keys(formats, output):
    expected_keys = EXPECTED["printed"][output]
    assert formats["printed"][output][: len(expected_keys)] == expected_keys


@pytest.mark.parametrize("name", EXPECTED["stored"])
def test_stored_format_has_released_keys_and_known_additions(formats, name):
    expected = EXPECTED["stored"][name] + ADDED_KEYS.get(name, [])
    if name == "evaluation cache recipes":  # they name the version, so that no other version's rows are read
        expected = [recipe.replace("/1 ", "/2 ") for recipe in expected]
    assert sorted(formats["stored"][name]) == sorted(expected)
