"""Reads a store's contents and scores as JSON values, through the API of release 0.1.0."""

import base64
import hashlib
import json
import zlib

import graphstore

# Keyword arguments of `Store.delete` whose erasure is pending in the fixture. A template id is added to them.
PENDING_DELETES = [{"subject": "Renée O'Hara"}, {"subject": "002", "hand": "right"}]

RECORD_QUERIES = {
    "subjects": "MATCH (s:Subject) RETURN s.id AS id, COUNT { (s)-[:HAS_PALM]->() } AS palms ORDER BY id",
    "templates": """
        MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t:Template)
        RETURN t.id AS id, s.id AS subject, p.hand AS hand, t {
          .session, .sample, .source, .sha256, .quality, .kind, .extractor, .vertex_count, .edge_count,
          .total_length, .component_sizes, .seq
        } AS properties ORDER BY id""",
    "comparisons": """
        MATCH (p:Template)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(r:Template)
        RETURN p.id AS probe, r.id AS reference, c {
          .score, .genuine, .edit_cost, .s_n, .s_e, .s_rho, .s_c1, .s_c2, .s_i, .s_l, .s_c1c2, .s_rho_c1, .s_d
        } AS properties ORDER BY probe, reference""",
    "user_properties": """
        MATCH (n) WHERE n.note IS NOT NULL
        RETURN n.note AS note, n:Audited AS is_audited,
          [name IN ['Subject', 'Palm', 'Template', 'Vertex', 'Comparison'] WHERE name IN labels(n)] AS labels
        ORDER BY note""",
    "user_nodes": """
        MATCH (n:Site) RETURN n.name AS name, n.floors AS floors, toString(n.opened) AS opened,
          valueType(n.opened) AS opened_type, n.location.x AS x ORDER BY name""",
    "user_relationships": """
        MATCH (a)-[r:WORKS_AT|CAPTURED_AT|SIBLING_OF]->(b)
        RETURN type(r) AS type, properties(r) AS properties, a.id AS source, coalesce(b.name, b.id) AS target
        ORDER BY type, source""",
    "user_indexes": """
        SHOW INDEXES YIELD name, type, labelsOrTypes, properties WHERE name = 'site_name'
        RETURN name, type, labelsOrTypes, properties""",
    "first_migration": "MATCH (m:Migration {version: 1}) RETURN m.name AS name, m.checksum AS checksum",
}

# Their results are large, so only a digest is kept.
SUBGRAPH_QUERIES = {
    "vertices": """
        MATCH (t:Template)-[:HAS_VERTEX]->(v:Vertex)
        RETURN t.id AS id, v.index AS index, v.x, v.y, v.degree ORDER BY id, index""",
    "veins": """
        MATCH (t:Template)-[:HAS_VERTEX]->(a)-[e:VEIN]->(b)
        RETURN t.id AS id, a.index AS source, b.index AS target, e.path ORDER BY id, source, target""",
    "mcs_vertices": """
        MATCH (p)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(r), (c)-[:HAS_MCS_VERTEX]->(v:McsVertex)
        RETURN p.id AS probe, r.id AS reference, v.reference_index AS index, v.probe_index, v.x, v.y
        ORDER BY probe, reference, index""",
    "mcs_edges": """
        MATCH (p)<-[:PROBE]-(c:Comparison)-[:REFERENCE]->(r), (c)-[:HAS_MCS_VERTEX]->(a)-[:MCS_EDGE]->(b)
        RETURN p.id AS probe, r.id AS reference, a.reference_index AS source, b.reference_index AS target
        ORDER BY probe, reference, source, target""",
}


def read_contents(store):
    """Return, by section name, everything that an erasure must carry over unchanged."""
    contents = {name: list(store.query(cypher)) for name, cypher in RECORD_QUERIES.items()}
    for name, cypher in SUBGRAPH_QUERIES.items():
        rows = [list(record.values()) for record in store.query(cypher)]
        contents[name] = {"count": len(rows), "sha256": compute_digest(rows)}
    contents["entries"] = [
        [entry.subject, entry.hand, entry.session, entry.sample, entry.template] for entry in store.entries()
    ]
    contents["loaded_templates"] = {
        entry.template: compute_template_digest(store.template(entry.template).template)
        for entry in store.entries()
    }
    return contents


def read_fitted_models(store):
    """Return the digest of the trained basis, in an archive's encoding, and the fitted calibration."""
    [record] = store.query("MATCH (s:Store {key: 0}) RETURN s.basis AS basis, s.calibration AS calibration")
    basis = base64.b64encode(zlib.compress(record["basis"], 1)).decode()
    return {"basis_sha256": compute_digest(basis), "calibration": json.loads(record["calibration"])}


def compute_scores(store):
    """Return scores by pair of templates. The probes are stored, so no score depends on extraction."""
    template_ids = {}
    for entry in store.entries():
        template_ids.setdefault((entry.subject, entry.hand), []).append(entry.template)
    scores = {}
    for (subject, hand), (probe_id, *mated_ids) in template_ids.items():
        probe = store.template(probe_id).template
        for candidate in store.identify(probe, top=2).candidates:
            scores[f"identify {probe_id} {candidate.template}"] = candidate.score
        scores[f"verify {probe_id}"] = store.verify(probe, subject, hand).candidates[0].score
        for mated_id in mated_ids:
            comparison = graphstore.compare(probe, store.template(mated_id).template)
            scores[f"compare {probe_id} {mated_id}"] = comparison.score
    return scores


def describe_template(template):
    graph = template.graph
    return {
        "extractor": template.extractor,
        "kind": template.kind,
        "sha256": template.sha256,
        "quality": float(template.quality),
        "xy": graph.xy.tolist(),
        "edges": graph.edges.tolist(),
        "paths": [graph.path(edge_index).tolist() for edge_index in range(len(graph.edges))],
        "descriptor": template.descriptor.tolist(),
    }


def compute_template_digest(template):
    return compute_digest(describe_template(template))


def compute_digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
