"""The upgrade of an earlier extractor's templates."""

import json
from dataclasses import replace

import numpy as np
import pytest

from graphstore import Store, extract, generate_palm_image, read_source

from support.database import execute_cypher

COMPARISONS_QUERY = """
MATCH (a)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(b)
RETURN a.id AS probe, b.id AS reference, c.score AS score, COUNT { (c)-[:HAS_MCS_VERTEX]->() } AS size
ORDER BY probe, reference
"""


@pytest.fixture
def outdated_store(store, palm_directory):
    """Four palms whose `default/1` templates have the graph of another capture than their image."""
    for capture in read_source(palm_directory / "session1.csv", labelled=True).captures[:8]:
        other_path = str(capture.path).replace("session1", "session2")
        template = replace(extract(other_path), extractor="default/1", sha256=extract(capture.path).sha256)
        label = capture.label
        store.enrol(template, label.subject, label.hand, session=label.session, sample=label.sample)
    return store


def list_extractors(store):
    return sorted(store.template(entry.template).template.extractor for entry in store.entries())


def list_labels(store):
    return {
        (entry.template, entry.subject, entry.hand, entry.session, entry.sample) for entry in store.entries()
    }


def test_reextract_replaces_graphs_and_keeps_labels_and_user_data(outdated_store, palm_directory):
    store = outdated_store
    store.relabel("001", to_subject="renamed")
    store.record_mcs()
    execute_cypher(store, "MATCH (t:Template) SET t:Audited, t.note = t.id CREATE (t)-[:AT]->(:Site)")
    execute_cypher(store, "MATCH (c:Comparison) SET c.note = 'kept'")
    labels, old_comparisons = list_labels(store), store.query(COMPARISONS_QUERY)

    with Store.open(store.directory) as other_client:
        other_client.warm_up()
        summary = store.reextract(palm_directory)
        image_path = palm_directory / "001/left/session1/1.png"
        assert other_client.identify(image_path).match.measures["s_e"] == 1

    assert (summary.upgraded, summary.outdated, summary.kept) == (8, 0, [])
    assert list_extractors(store) == ["default/2"] * 8
    assert list_labels(store) == labels
    stored = store.template(next(store.entries("renamed", "left")).template)
    np.testing.assert_array_equal(stored.template.graph.xy, extract(image_path).graph.xy)
    assert store.query(
        "RETURN COUNT { (t:Template:Audited WHERE t.note = t.id)-[:AT]->(:Site) } AS templates, "
        "COUNT { (:Comparison {note: 'kept'}) } AS comparisons"
    ) == [{"templates": 8, "comparisons": len(old_comparisons)}]
    assert store.check() == []
    assert store.reextract(palm_directory).upgraded == 0

    comparisons = store.query(COMPARISONS_QUERY)
    assert comparisons != old_comparisons
    execute_cypher(store, "MATCH (c:Comparison) REMOVE c.note")
    store.clear_mcs()
    store.record_mcs()
    sizes = {
        frozenset((row["probe"], row["reference"])): row["size"] for row in store.query(COMPARISONS_QUERY)
    }
    genuine = max(comparisons, key=lambda row: row["score"])
    assert genuine["size"] == pytest.approx(
        sizes[frozenset((genuine["probe"], genuine["reference"]))], rel=0.2
    )


def test_template_without_image_stays_searchable(outdated_store, palm_directory):
    summary = outdated_store.reextract(palm_directory / "002")
    assert (summary.upgraded, summary.outdated) == (4, 4)
    assert list_extractors(outdated_store) == ["default/1"] * 4 + ["default/2"] * 4
    for palm, subject in (0, "001"), (2, "002"):
        assert outdated_store.identify(generate_palm_image(palm, 3)).match.subject == subject


@pytest.mark.parametrize(
    "annotation",
    ["SET v.note = 1", "SET v:Fork", "SET e.note = 1", "CREATE (v)-[:NEAR]->(:Site)", "SET link.note = 1"],
)
def test_template_with_user_data_in_its_graph_is_kept(outdated_store, palm_directory, annotation):
    template_id = next(outdated_store.entries("001")).template
    match = f"MATCH (:Template {{id: '{template_id}'}})-[link:HAS_VERTEX]->(v)-[e:VEIN]->() WITH * LIMIT 1"
    execute_cypher(outdated_store, f"{match} {annotation}")
    summary = outdated_store.reextract(palm_directory)
    assert (summary.upgraded, summary.outdated) == (7, 1)
    assert [(kept.template, "user data" in kept.reason) for kept in summary.kept] == [(template_id, True)]


def test_command_lists_template_whose_image_is_rejected(outdated_store, palm_directory, run_cli):
    arguments = "reextract", palm_directory / "002", "--store", outdated_store.directory, "--format", "jsonl"
    refused = run_cli(*arguments, "--kind", "hand")
    assert refused.exit_code == 1
    assert [json.loads(line)["reason"][:7] for line in refused.stdout.splitlines()] == ["no hand"] * 4
    upgraded = run_cli(*arguments)
    assert (upgraded.exit_code, upgraded.stdout) == (0, "")
    assert "Upgraded 4 templates" in upgraded.stderr
