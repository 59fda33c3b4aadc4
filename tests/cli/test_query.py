"""`graphstore query`."""

import csv
import json
import signal
import subprocess

import pytest

from graphstore import DEFAULT_QUERY_TIMEOUT_SECONDS, list_named_queries

from support.cli_process import CLI_COMMAND, list_imported_modules
from support.polling import wait_until
from support.query_store import LONG_RUNNING_QUERY, open_query_store


@pytest.fixture(scope="module")
def store(reset_server, tmp_path_factory):
    with open_query_store(tmp_path_factory.mktemp("query") / "store", reset_server()) as store:
        yield store


@pytest.fixture
def run_query(run_cli, store):
    return lambda *arguments, **options: run_cli("query", *arguments, "--store", store.directory, **options)


@pytest.mark.parametrize("name", list_named_queries())
def test_shown_query_runs_unmodified(run_query, name):
    assert name in run_query("--list").stdout
    cypher = run_query("--show", name).stdout
    assert run_query("--file", "-", input=cypher).stdout == run_query(name).stdout != ""


def test_query_formats_graph_values(run_query):
    cypher = "MATCH p = (:Palm {hand: 'left'})<-[r]-(s {id: '001'}) RETURN p, s, r"
    expected_path = '(:Palm {hand: "left"})<-[:HAS_PALM]-(:Subject {id: "001"})'
    assert expected_path in run_query(cypher).stdout
    assert list(csv.reader(run_query(cypher, "--format", "csv").stdout.splitlines()))[1][0] == expected_path
    record = json.loads(run_query(cypher, "--format", "jsonl").stdout)
    assert record["s"] == record["p"]["nodes"][1] == {"labels": ["Subject"], "properties": {"id": "001"}}
    assert record["r"] == {"type": "HAS_PALM", "properties": {}}
    assert "descriptor: <" in run_query("MATCH (t:Template) RETURN t LIMIT 1").stdout


def test_empty_result_prints_header(run_query):
    assert run_query("UNWIND [] AS n RETURN n", "--format", "csv").stdout == "n\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("5", 5), ("007", "007"), ('"5"', "5"), ("[1, 2]", [1, 2]), ("a='}) //", "a='}) //")],
)
def test_parameter_is_parsed_as_json_or_text(run_query, text, expected):
    result = run_query("RETURN $p AS p", "--param", f"p={text}", "--format", "jsonl")
    assert json.loads(result.stdout) == {"p": expected}


@pytest.mark.parametrize("pattern", ["(s:Subject {id: $p})", "(s:Subject) WHERE $p = s.id"])
def test_parameter_compared_with_label_stays_text(run_query, pattern):
    result = run_query(f"MATCH {pattern} RETURN s.id", "--param", "p=101", "--format", "csv")
    assert result.stdout == "s.id\n101\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_query_file_accepts_unicode_encodings_and_crlf(run_query, tmp_path, encoding):
    path = tmp_path / "query.cypher"
    path.write_bytes("// $n = 3\r\nRETURN 'é' AS e, $n AS n;\r\n".encode(encoding))
    assert json.loads(run_query("--file", path, "--format", "jsonl").stdout) == {"e": "é", "n": 3}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["MATCH (n)\nRETRN n"], "'RETRN' (line 2, column 1"),
        (["RETURN $a"], "--param"),
        (["RETURN 1", "--param", "a=1"], "no $a"),
        (["RETURN $a", "--param", "a"], "NAME=VALUE"),
        (["RETURN $a", "--param", f"a={2**70}"], "parameters"),
        (["RETURN 1 / 0"], "by zero"),
        (["degrees"], "--list"),
        ([" "], "empty"),
        ([], "exactly one"),
        ([LONG_RUNNING_QUERY, "--timeout", "0.2"], "--timeout"),
        (["MATCH (n) DETACH DELETE n"], "graphstore db connect"),
        (["MATCH (v:Vertex) CALL (v) { SET v.x = 0 } IN TRANSACTIONS"], "read-only"),
        (["DROP CONSTRAINT subject_id"], "read-only"),
        (["CREATE USER other SET PASSWORD 'long enough'"], "read-only"),
    ],
)
def test_invalid_query_reports_cause(run_query, arguments, expected_message):
    result = run_query(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr


def test_help_shows_library_default_timeout(run_query):
    assert f"({DEFAULT_QUERY_TIMEOUT_SECONDS:g})" in run_query("--help").stdout


def test_query_imports_neither_faiss_nor_numba(store):
    modules = list_imported_modules("query", "RETURN 1", "--store", store.directory)
    assert modules & {"neo4j", "faiss", "numba"} == {"neo4j"}


def test_sigint_stops_command_and_query(store):
    def count_running_queries():
        cypher = "SHOW TRANSACTIONS YIELD currentQuery WHERE currentQuery = $text RETURN count(*) AS count"
        return store.query(cypher, text=LONG_RUNNING_QUERY)[0]["count"]

    command = [*CLI_COMMAND, "query", LONG_RUNNING_QUERY, "--store", store.directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: count_running_queries() == 1, timeout=60)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    wait_until(lambda: count_running_queries() == 0, timeout=60)
