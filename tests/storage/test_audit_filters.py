"""Reading the audit log, in the library and on the command line."""

import csv
import json
from datetime import datetime

import pytest

ENTRIES = [
    {"time": "2030-01-01T10:00:00.000+00:00", "action": "enrol", "subjects": ["é"], "token": "desk"},
    {"time": "2030-01-02T10:00:00.000+00:00", "action": "verify", "subjects": ["é"], "token": "kiosk"},
    {"time": "2030-01-03T10:00:00.000+00:00", "action": "verify", "subjects": [None], "token": None},
]


@pytest.fixture
def logged_store(store):
    lines = [json.dumps(entry | {"templates": [], "index": index}) for index, entry in enumerate(ENTRIES)]
    store.audit_log.path.write_text("\n".join([*lines, '{"time": "2030-01-04']))
    return store


@pytest.mark.parametrize(
    ("filters", "expected_indices"),
    [
        ({}, [0, 1, 2]),
        ({"key": "kiosk"}, [1]),
        ({"action": "verify"}, [1, 2]),
        ({"subject": "e\u0301 "}, [0, 1]),
        ({"subject": "é", "action": "verify"}, [1]),
        ({"since": datetime(2030, 1, 2, 10)}, [1, 2]),
        ({"until": datetime.fromisoformat("2030-01-02T11:00+01:00")}, [0]),
    ],
)
def test_read_applies_filters(logged_store, filters, expected_indices):
    assert [entry["index"] for entry in logged_store.audit_log.read(**filters)] == expected_indices


def test_audit_command_prints_selected_entries(logged_store, run_cli):
    arguments = "audit", "--store", logged_store.directory
    result = run_cli(*arguments, "--action", "verify", "--until", "2030-01-03", "--format", "jsonl")
    assert json.loads(result.stdout) == ENTRIES[1] | {"templates": [], "index": 1}
    [row] = csv.DictReader(run_cli(*arguments, "--key", "desk", "--format", "csv").stdout.splitlines())
    assert (row["action"], row["details"]) == ("enrol", '{"index": 0}')
    assert run_cli(*arguments, "--since", "yesterday").exit_code == 2
