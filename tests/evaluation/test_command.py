"""The `graphstore evaluate` command."""

import json


def test_command_prints_rates_and_writes_report(run_cli, write_manifest, tmp_path):
    result = run_cli("evaluate", write_manifest(), "--out", tmp_path / "out", "--profile", "paper")
    assert result.exit_code == 0
    assert "EER" in result.stdout and "95% interval" in result.stdout
    assert json.loads((tmp_path / "out/report.json").read_text())["profile"] == "paper"


def test_command_lists_excluded_images_and_exits_with_1(run_cli, write_manifest, tmp_path):
    def add_bad_rows(rows):
        rows[2]["path"] = "missing.png"
        rows[3]["path"] = rows[0]["path"]

    manifest = write_manifest(edit_rows=add_bad_rows)
    result = run_cli("evaluate", manifest, "--out", tmp_path / "out", "--format", "jsonl")
    assert result.exit_code == 1
    assert "Refused missing.png" in result.stderr and "duplicate of" in result.stderr
    last_row = json.loads(result.stdout.splitlines()[-1])
    assert list(last_row) == ["figure", "value", "low", "high", "trials"]
    assert (last_row["figure"], last_row["value"]) == ("Failure to enrol", 1 / 31)
