"""The output and exit statuses of the commands that use a store."""

import csv
import io
import json

import psutil
import pytest

from graphstore._utils.csv_escaping import escape_cell, unescape_cell

SPECIAL_CHARACTER_ID = '=1+1 "{a}" [red]\x1b[2J'


@pytest.fixture
def run_on_store(run_cli, store):
    return lambda *arguments, **options: run_cli(*arguments, "--store", store.directory, **options)


def parse_jsonl(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_dry_run_and_search_create_no_store(run_cli, palm_directory, tmp_path):
    directory = tmp_path / "store"
    result = run_cli("ingest", palm_directory / "session1.csv", "--dry-run", "--store", directory)
    assert "24 images, 6 subjects, 12 palms, 1 session" in result.stderr
    result = run_cli("identify", palm_directory / "session2.csv", "--store", directory)
    assert result.exit_code == 3
    assert "graphstore ingest" in result.stderr
    assert not directory.exists()


def test_identify_finds_ingested_palms(run_cli, server_uri, palm_directory, tmp_path):
    store_option = "--store", tmp_path / "store"
    result = run_cli("ingest", palm_directory / "session1.csv", "--uri", server_uri, *store_option)
    assert (result.exit_code, result.stdout) == (0, "24 added, 0 enrolled already, 0 held back, 0 refused\n")
    search_options = "--top", 2, "--fpir", "1%", "--format", "jsonl"
    result = run_cli("identify", palm_directory / "session2.csv", *search_options, *store_option)
    assert (result.exit_code, len(parse_jsonl(result))) == (0, 24)
    for answer in parse_jsonl(result):
        best, _ = answer["candidates"]
        assert answer["decision"] == "match"
        assert answer["probe"].startswith(f"{best['subject']}/{best['hand']}/")
        assert best["score"] > answer["threshold"] == pytest.approx(33.8, abs=0.1)
        assert len(best["measures"]) == 10


def test_commands_exit_with_documented_status(populated_store, run_on_store, palm_directory, tmp_path):
    probe, invalid_image = palm_directory / "001/left/session2/1.png", tmp_path / "invalid.png"
    invalid_image.write_text("no image")
    for expected_status, *arguments in (
        (0, "verify", probe, "--subject", "001"),
        (1, "verify", probe, "--subject", "002"),
        (1, "verify", invalid_image, "--subject", "001"),
        (2, "verify", probe, "--subject", "nobody"),
        (2, "verify", probe, "--subject", "001", "--fmr", "often"),
        (1, "identify", probe, invalid_image, "--format", "csv"),
        (2, "identify", tmp_path / "missing.png"),
        (2, "ingest", probe),
        (2, "ingest", palm_directory / "session1.csv", "--subject", "001"),
        (2, "ingest", probe, "--subject", "001", "--profile", "paper"),
        (2, "import", invalid_image),
        (2, "delete", "--yes"),
        (2, "db", "stop"),
        (0, "db", "connect"),
        (2, "calibrate"),
        (0, "calibrate", "--reset"),
        (0, "mcs", "record", "--dry-run"),
        (0, "mcs", "stats", "--cypher"),
        (0, "check"),
        (0, "train"),
        (0, "dedupe"),
        (0, "export", tmp_path / "backup.palms"),
        (0, "compact"),
    ):
        assert run_on_store(*arguments).exit_code == expected_status, arguments


def test_ingest_holds_back_duplicate_unless_forced(populated_store, run_on_store, palm_directory):
    arguments = "ingest", palm_directory / "001/left/session2/1.png", "--subject", "other"
    result = run_on_store(*arguments)
    assert result.exit_code == 1
    assert "'001'" in result.stdout
    assert "--force" in result.stderr
    assert run_on_store(*arguments, "--force").exit_code == 0
    assert [row["kind"] for row in parse_jsonl(run_on_store("dedupe", "--format", "jsonl"))] == ["duplicate"]


def test_library_errors_name_options(populated_store, run_on_store, palm_directory):
    probe = palm_directory / "001/left/session2/1.png"
    for expected_text, *arguments in (
        ("--merge", "relabel", "--subject", "001", "--to-subject", "002"),
        ("--to-subject", "relabel", "--subject", "001"),
        ("--subject or --template", "delete"),
        ("--fpir", "identify", probe, "--fpir", 2),
        ("--top", "identify", probe, "--top", 0),
        ("--fmr", "verify", probe, "--subject", "001", "--fmr", 0),
        ("--pattern 'x/{subject}'", "ingest", palm_directory, "--pattern", "x/{subject}"),
        ("--store", "ingest", probe, "--subject", "001", "--profile", "paper"),
    ):
        message = run_on_store(*arguments).stderr
        assert expected_text in message
        assert "`" not in message and "=True" not in message


def test_delete_requires_confirmation(populated_store, run_on_store):
    for reply in "n\n", "":
        assert run_on_store("delete", "--subject", "001", input=reply).exit_code == 2
    assert populated_store.info().templates == 24
    assert run_on_store("delete", "--subject", "001", "--defer", input="y\n").exit_code == 0
    [info] = parse_jsonl(run_on_store("info", "--format", "jsonl"))
    assert (info["templates"], info["pending_erasure"]) == (20, True)


def test_delete_accepts_several_subjects(populated_store, run_on_store):
    assert run_on_store("delete", "--subject", "001", "--subject", "nobody", "--yes").exit_code == 2
    assert populated_store.info().templates == 24
    result = run_on_store("delete", "--subject", "001", "--subject", "002", "--subject", "001", input="y\n")
    assert "subject '001', subject '002' (8 templates)?" in result.stderr
    assert "Deleted 8 templates." in result.stderr
    assert {metadata.subject for metadata in populated_store.entries()} == {"003", "004", "005", "006"}


def test_output_escapes_special_characters_in_id(run_on_store, palm_directory):
    run_on_store("ingest", palm_directory / "001/left/session1/1.png", "--subject", SPECIAL_CHARACTER_ID)
    assert parse_jsonl(run_on_store("list", "--format", "jsonl"))[0]["subject"] == SPECIAL_CHARACTER_ID
    [row] = csv.DictReader(io.StringIO(run_on_store("list", "--format", "csv").stdout))
    assert row["subject"] == f"'{SPECIAL_CHARACTER_ID}"
    table = run_on_store("identify", palm_directory / "001/left/session2/1.png").stdout
    assert SPECIAL_CHARACTER_ID.replace("\x1b", "\\x1b") in table


@pytest.mark.parametrize("text", [SPECIAL_CHARACTER_ID, "'=x", "'a", "-1", "''@", ""])
def test_csv_escaping_round_trips(text):
    assert unescape_cell(escape_cell(text)) == text


def test_demo_identifies_palms_and_stops_its_server(run_cli):
    existing_children = set(psutil.Process().children())
    assert "40 of 40 enrolled palms identified; 8 of 8 impostor" in run_cli("demo").stdout
    _, running_children = psutil.wait_procs(set(psutil.Process().children()) - existing_children, timeout=5)
    assert not running_children
