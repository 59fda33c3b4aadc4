"""Write the fixtures of these tests with the installed release.

    cd tests && python -m compatibility.write_fixtures OUTPUT_DIRECTORY [store] [formats] [templates]

The files in data/ were written by release 0.1.0 (commit 72088d9). Never overwrite them with a later
release's: add its files beside them. Every palm is generated.
"""

import argparse
import json
import shutil
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import graphstore

from .clients import execute_statements, open_http_client, run_command
from .contents import PENDING_DELETES, compute_scores, describe_template, read_contents, read_fitted_models
from .formats import list_cli_parameters, record_formats

# Each kind has its own seed, and so its own palms.
SEEDS = {"crop": 0, "frame": 1, "hand": 2}
DECOMPOSED_SUBJECT = "Zoe\N{COMBINING DIAERESIS}"
TRAILING_SPACE_SUBJECT = "trailing space "

USER_DATA_STATEMENTS = (
    "CREATE INDEX site_name FOR (n:Site) ON (n.name)",
    "CREATE (:Site {name: 'north', floors: [1, 2], opened: date('2020-02-29'), "
    "location: point({x: 1.5, y: 2})})",
    "CREATE (:Subject {id: 'no palm', note: 'subject without a palm'})",
    "MATCH (s:Subject {id: '001'}) SET s:Audited, s.note = 'subject'",
    "MATCH (:Subject {id: '001'})-->(p:Palm {hand: 'left'}) SET p.note = 'palm'",
    "MATCH (t:Template {source: 'crop/001/left/session1/1.png'}) SET t:Audited, t.note = 'template'",
    "MATCH (:Template:Audited)-->(v:Vertex {index: 0}) SET v.note = 'vertex'",
    "MATCH (:Subject {id: '001'})-->()-->()<-[:PROBE]-(c:Comparison {genuine: true}) "
    "WITH c LIMIT 1 SET c.note = 'comparison'",
    "MATCH (s:Subject WHERE s.id IN ['001', 'no palm']), (n:Site) CREATE (s)-[:WORKS_AT {since: 2021}]->(n)",
    "MATCH (t:Template:Audited), (n:Site) CREATE (t)-[:CAPTURED_AT]->(n)",
    "MATCH (a:Subject {id: '001'}), (b:Subject {id: '003'}) CREATE (a)-[:SIBLING_OF]->(b)",
)


def write_store(output_directory):
    """Write store-1.tar.xz and store-1.json."""
    store_directory = Path("store").resolve()
    try:
        with graphstore.Store.open(store_directory, create=True) as store:
            populate_store(store)
            execute_statements(store_directory, *USER_DATA_STATEMENTS)
            write_audit_log(store_directory)
            template_id = next(store.entries("004", "left")).template
            pending_deletes = [*PENDING_DELETES, {"template": template_id}]
            for arguments in pending_deletes:
                store.delete(**arguments, defer=True)
            expected = {
                "pending_deletes": pending_deletes,
                "info": json.loads(run_command("info", "--store", store_directory, "--format", "jsonl")),
                "contents": read_contents(store),
                "fitted_models": read_fitted_models(store),
                "scores": compute_scores(store),
            }
    finally:
        run_command("db", "stop", "--store", store_directory)
    for key in "folder", "disk_bytes":
        del expected["info"][key]
    remove_local_paths(store_directory)
    with tarfile.open(output_directory / "store-1.tar.xz", "w:xz") as archive:
        archive.add(
            store_directory, "store", filter=lambda member: member.replace(uname="", gname="", deep=False)
        )
    write_json(output_directory / "store-1.json", expected)


def populate_store(store):
    for kind, seed in SEEDS.items():
        subject_count = 13 if kind == "crop" else 1
        run_command(
            "synth", kind, "--kind", kind, "--seed", seed, "--subjects", subject_count, "--samples", 1
        )
    labels = [("crop", subject, subject) for subject in ("001", "002", "003", "004", "011", "012", "013")]
    labels += [("frame", "001", "frame"), ("hand", "001", "hand")]
    labels += [("crop", "005", DECOMPOSED_SUBJECT), ("crop", "006", TRAILING_SPACE_SUBJECT)]
    labels += [("crop", "007", PENDING_DELETES[0]["subject"])]
    for kind, generated_subject, subject in labels:
        for hand in "left", "right":
            for session in "1", "2":
                path = f"{kind}/{generated_subject}/{hand}/session{session}/1.png"
                store.enrol(path, subject, hand, session=session, sample="1")
    # These have no hand, session, sample or source.
    for subject in "008", "009", "010":
        store.enrol(Path(f"crop/{subject}/left/session1/1.png").read_bytes(), subject)
    store.record_mcs()
    store.train()
    store.calibrate()


def write_audit_log(store_directory):
    with open_http_client(store_directory) as client:
        for generated_subject, subject in ("001", "001"), ("007", PENDING_DELETES[0]["subject"]):
            files = {"image": Path(f"crop/{generated_subject}/left/session2/1.png").read_bytes()}
            for route in "/enrol", "/verify":
                client.post(route, files=files, data={"subject": subject, "hand": "left"}).raise_for_status()
            client.post("/identify", files=files).raise_for_status()


def remove_local_paths(store_directory):
    """Delete Neo4j's text logs, and make the launch files those of a store that was moved."""
    [neo4j_home] = store_directory.glob("data-*/neo4j")
    shutil.rmtree(neo4j_home / "logs")
    (neo4j_home / "server.log").write_text("")
    for path in store_directory / "first-launch.json", neo4j_home / "launch.json":
        path.write_text(path.read_text().replace(str(store_directory), "/srv/store"))


def write_formats(output_directory):
    """Write formats.json."""
    directory = Path("formats").resolve()
    try:
        formats = record_formats(directory)
    finally:
        run_command("db", "stop", "--store", directory / "store")
    write_json(output_directory / "formats.json", {"commands": list_cli_parameters(), **formats})


def write_templates(output_directory):
    """Write a generated image of each kind, and templates.jsonl with what each profile extracts from it."""
    lines = []
    for kind, seed in SEEDS.items():
        run_command(
            "synth", f"golden-{kind}", "--kind", kind, "--seed", seed, "--subjects", 1, "--sessions", 3
        )
        image_path = output_directory / f"generated-{kind}.png"
        shutil.copy(f"golden-{kind}/001/left/session3/1.png", image_path)
        for profile in ("default", "paper") if kind == "crop" else ("default",):
            template = describe_template(graphstore.extract(image_path, profile))
            record = {"image": image_path.name, "profile": profile, **template}
            lines.append(json.dumps(record, separators=(",", ":")) + "\n")
    (output_directory / "templates.jsonl").write_text("".join(lines))


def write_json(path, sections):
    """Write one line for each item of each section, which keeps the file short and its diffs readable."""
    blocks = []
    for name, section in sections.items():
        if isinstance(section, dict):
            items = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in section.items())
            blocks.append(f" {json.dumps(name)}: {{\n{items}\n }}")
        else:
            blocks.append(f" {json.dumps(name)}: {json.dumps(section)}")
    path.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def main():
    writers = {"store": write_store, "formats": write_formats, "templates": write_templates}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("fixtures", nargs="*", choices=writers)
    options = parser.parse_args()
    output_directory = options.output_directory.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    # Images are enrolled by relative path, so that `Template.source` names no local directory.
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        for name in options.fixtures or writers:
            writers[name](output_directory)


if __name__ == "__main__":
    main()
