"""Records the options, routes and keys of the installed release, by using it on a new store."""

import base64
import csv
import io
import json
import sqlite3
import zlib
from contextlib import closing

import numpy as np
import typer

from graphstore import Store
from graphstore.cli.main import app

from .clients import execute_statements, get_auth_headers, open_http_client, run_command
from .contents import PENDING_DELETES

RELEASED_QUERY_NAMES = (
    "component-sizes",
    "degree-distribution",
    "edge-lengths",
    "edge-slopes",
    "graph-sizes",
    "graph-statistics",
    "palm-scores",
    "palm-stability",
    "quality-by-session",
)
CORRUPT_TEMPLATE_QUERY = """
MATCH (:Subject {id: '010'})-->()-->(t:Template)-[:HAS_VERTEX]->(v {index: 0})
WITH v LIMIT 1 SET v.x = v.x + 1
"""


def list_cli_parameters(command=None, name="graphstore"):
    """Return each command's options, marked if they take a value, and its positional arguments."""
    command = command or typer.main.get_command(app)
    if hasattr(command, "commands"):
        commands = {}
        for child_name, child in command.commands.items():
            commands |= list_cli_parameters(child, f"{name} {child_name}")
        return commands
    parameters = []
    argument_count = 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            argument_count += 1
            parameters.append(f"argument {argument_count}")
        else:
            suffix = "" if parameter.is_flag else " VALUE"
            parameters += [option + suffix for option in parameter.opts + parameter.secondary_opts]
    return {name: parameters}


def record_formats(directory):
    """Create a store with a local Neo4j in `directory`, and return its formats by section and name."""
    palms, store_directory = directory / "palms", directory / "store"
    run_command(
        "synth", palms, "--subjects", 12, "--sessions", 2, "--samples", 2
    )  # 1,000 pairs for calibrate
    formats = {"printed": record_command_keys(palms, store_directory)}
    formats["stored"] = read_stored_keys(store_directory, directory / "backup.palms")
    formats["stored"] |= read_evaluation_cache_format(palms / "report" / "templates.sqlite")
    with open_http_client(store_directory) as client:
        formats["routes"] = list_route_fields(client.get("/openapi.json").json())
        response_keys, audit_keys = record_http_keys(client, palms, store_directory)
    formats["printed"] |= response_keys
    formats["stored"] |= audit_keys
    formats["stored"]["erasure hashes"] = record_erasure_hashes(store_directory, palms)
    execute_statements(store_directory, CORRUPT_TEMPLATE_QUERY)
    formats["printed"] |= record_output_keys("check", "--store", store_directory)
    return formats


def collect_keys(name, value):
    """Return the ordered keys of `value` and of each object nested in it, by their path from `name`."""
    if isinstance(value, list) and value:
        return collect_keys(f"{name}[]", value[0])
    if not isinstance(value, dict):
        return {}
    keys = {name: list(value)}
    for key, child in value.items():
        keys |= collect_keys(f"{name}.{key}", child)
    return keys


def record_output_keys(command, *arguments):
    """Run a command once for JSON lines and once for CSV, and return the keys of each first record."""
    jsonl_output = run_command(*command.split(), *arguments, "--format", "jsonl")
    csv_output = run_command(*command.split(), *arguments, "--format", "csv")
    keys = collect_keys(f"{command} (jsonl)", json.loads(jsonl_output.splitlines()[0]))
    keys[f"{command} (csv)"] = next(csv.reader(io.StringIO(csv_output)))
    return keys


def record_command_keys(palms, store_directory):
    store_option = "--store", store_directory
    reference, probe = (palms / f"001/left/session{session}/1.png" for session in (1, 2))
    keys = record_output_keys("ingest", palms / "session1.csv", *store_option)
    run_command(
        "ingest", palms / "002/left/session2/1.png", "--subject", "002", "--hand", "left", *store_option
    )
    run_command("mcs", "record", *store_option)
    run_command("train", *store_option)
    keys |= record_output_keys("calibrate", *store_option)
    run_command(
        "ingest", palms / "003/left/session2/1.png", "--subject", "duplicate", "--force", *store_option
    )

    commands = ["info", "list", "dedupe", "db status", "db connect", "mcs stats", "mcs stats --summary"]
    commands += ["query --list", *(f"query {name}" for name in RELEASED_QUERY_NAMES)]
    for command in commands:
        keys |= record_output_keys(command, *store_option)
    keys |= record_output_keys("identify", probe, *store_option)
    keys |= record_output_keys("verify", probe, "--subject", "001", *store_option)
    keys |= record_output_keys("compare", probe, reference)
    keys |= record_output_keys("manifest", palms)
    keys |= record_output_keys("evaluate", palms / "manifest.csv", "--out", palms / "report")
    return keys


def read_stored_keys(store_directory, archive_path):
    keys = {}
    for pattern in "store.json", "first-launch.json", "data-*/neo4j/launch.json":
        [path] = store_directory.glob(pattern)
        keys |= collect_keys(path.name, json.loads(path.read_text()))

    run_command("export", archive_path, "--store", store_directory)
    records = [json.loads(line) for line in archive_path.read_text().splitlines()]
    for record in records:
        keys |= collect_keys(f"archive line '{next(iter(record))}'", record)
    header = records[0]
    keys |= collect_keys("calibration", json.loads(header["calibration"]))
    with np.load(io.BytesIO(zlib.decompress(base64.b64decode(header["basis"])))) as basis:
        keys["basis"] = [f"{name} {basis[name].dtype.str}" for name in basis.files]

    with Store.open(store_directory) as store:
        [migration] = store.query("MATCH (m:Migration {version: 1}) RETURN m.name, m.checksum")
    keys["first migration"] = list(migration.values())
    return keys


def read_evaluation_cache_format(path):
    with closing(sqlite3.connect(path)) as connection:
        columns = [column[0] for column in connection.execute("SELECT * FROM templates_1").description]
        recipes = [recipe for (recipe,) in connection.execute("SELECT DISTINCT recipe FROM templates_1")]
    return {"evaluation cache columns": columns, "evaluation cache recipes": sorted(recipes)}


def record_erasure_hashes(store_directory, palms):
    with Store.open(store_directory) as store:
        store.enrol(palms / "004/left/session2/1.png", PENDING_DELETES[0]["subject"], force=True)
        for arguments in PENDING_DELETES:
            store.delete(**arguments, defer=True)
        return store.query("MATCH (s:Store) RETURN s.erasing AS hashes")[0]["hashes"]


def list_route_fields(openapi):
    """Return the query, path and form fields of each route in an OpenAPI document."""
    routes = {}
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            fields = [f"{field['in']} {field['name']}" for field in operation.get("parameters", [])]
            for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                schema = openapi["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                fields += [f"{media_type} {name}" for name in schema["properties"]]
            routes[f"{method.upper()} {path}"] = fields
    return routes


def record_http_keys(client, palms, store_directory):
    """Return the keys of each response, and those of the audit log line that each request appends."""
    audit_log = store_directory / "journal.jsonl"
    audit_log.touch()
    probe = {"files": {"image": (palms / "001/left/session2/1.png").read_bytes()}}
    claim = probe | {"data": {"subject": "001", "hand": "left"}}
    decision_token = {"headers": get_auth_headers(store_directory, "decision")}
    requests = {
        "POST /identify": probe,
        "POST /identify with the decision token": probe | decision_token,
        "POST /verify": claim,
        "POST /verify with the decision token": claim | decision_token,
        "POST /enrol with a wrong label": probe | {"data": {"subject": "005", "hand": "left"}},
        "POST /enrol": claim,
        "GET /templates": {},
        "GET /queries": {},
        "GET /queries/graph-sizes": {},
        "GET /info": {},
        "GET /health": {},
        "DELETE /templates": {"params": {"subject": "001"}},
    }
    response_keys, audit_keys = {}, {}
    for name, options in requests.items():
        method, path = name.split()[:2]
        line_count = len(audit_log.read_text().splitlines())
        response = client.request(method, path, **options)
        response_keys |= collect_keys(f"{name}: {response.status_code}", response.json())
        new_lines = audit_log.read_text().splitlines()[line_count:]
        if new_lines:
            records = map(json.loads, new_lines)
            audit_keys[f"audit log, {name}"] = [
                [record["action"], record["token"], list(record)] for record in records
            ]
    return response_keys, audit_keys
