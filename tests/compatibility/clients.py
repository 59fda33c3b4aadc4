"""The command line, the HTTP service and the database, accessed as in every release since 0.1.0."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import neo4j
from typer.testing import CliRunner

from graphstore.cli.main import app


def run_command(*arguments):
    """Run a command in this process and return its stdout. Exit status 1 (a negative answer) passes."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    return result.stdout


def execute_statements(store_directory, *statements):
    """Run each Cypher statement with write access, logged in as `db connect` says."""
    login = json.loads(run_command("db", "connect", "--store", store_directory, "--format", "jsonl"))
    auth = login["username"], login["password"]
    with neo4j.GraphDatabase.driver(login["uri"], auth=auth) as driver, driver.session() as session:
        for statement in statements:
            counters = session.run(statement).consume().counters
            assert counters.contains_updates, f"statement changed nothing: {statement}"


@contextmanager
def open_http_client(store_directory):
    """Start `graphstore serve`, and yield a client that sends the admin token."""
    command = [sys.executable, "-m", "graphstore.cli", "serve", "--store", store_directory]
    command += ["--port", "0", "--erase-after", "3600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = _read_url(server.stderr)
            headers = get_auth_headers(store_directory, "admin")
            with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
                yield client
        finally:
            server.kill()  # SIGTERM would finish a pending erasure


def get_auth_headers(store_directory, role):
    token = (store_directory / f"{role}.token").read_text().strip()
    return {"Authorization": f"Bearer {token}"}


def _read_url(stderr):
    lines = []
    for line in stderr:
        if match := re.search(r"http://127\.0\.0\.1:\d+", line):
            return match[0]
        lines.append(line)
    raise AssertionError(f"`graphstore serve` exited without a URL: {''.join(lines)}")
