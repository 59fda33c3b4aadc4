"""Templates as native subgraphs: writing, fetching and deleting them.

The index hints and `SKIP 0` keep a plan on the index even if it was cached while the store was empty.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from neo4j import Record

from ...errors import InputError
from ...matching.components import compute_component_sizes
from ...model import codec
from ...model.label import Label
from ...model.template import StoredTemplate
from ...model.types import Hand
from ..connection import Reader, Transaction
from . import attributes, comparisons, metadata

# Templates per transaction. The time per template rises once a transaction outgrows the CPU's cache.
WRITE_BATCH_SIZE = 16
FETCH_PAGE_SIZE = 128
PREFETCHED_PAGE_COUNT = 2
# Isolation is read-committed, so a read can see half of a commit. These are the waits before it is repeated.
REREAD_DELAYS_SECONDS = (0.02, 0.1)

CREATE_PALMS_QUERY = """
UNWIND $palms AS palm
MERGE (s:Subject {id: palm.subject})
MERGE (s)-[:HAS_PALM]->(:Palm {hand: palm.hand})
"""

# An edge is [first, second, length, slope, arc_length, path]: a map per edge would be slower to send.
CREATE_SUBGRAPH_CLAUSES = """
WITH t, row, row.x AS x, row.y AS y, row.degree AS degree
CALL (t, x, y, degree) {
  UNWIND range(0, size(x) - 1) AS i
  CREATE (t)-[:HAS_VERTEX]->(v:Vertex {index: i, x: x[i], y: y[i], degree: degree[i]})
  RETURN collect(v) AS vertices
}
UNWIND row.edges AS e
WITH e, vertices[e[0]] AS a, vertices[e[1]] AS b
CREATE (a)-[:VEIN {length: e[2], slope: e[3], arc_length: e[4], path: e[5]}]->(b)
"""

CREATE_TEMPLATES_QUERY = f"""
UNWIND $templates AS row
MATCH (s:Subject {{id: row.subject}}) USING INDEX s:Subject(id)
WITH row, [(s)-[:HAS_PALM]->(p) WHERE p.hand = row.hand | p][0] AS p
CREATE (p)-[:HAS_TEMPLATE]->(t:Template)
SET t = row.properties
{CREATE_SUBGRAPH_CLAUSES}"""

# Keeps the first of $seqs in each group, for the first $limit groups. A group is a palm or a single seq.
# Only the first $subgraph_count of $seqs come with their subgraph.
FETCH_TEMPLATES_QUERY = f"""
UNWIND range(0, size($seqs) - 1) AS rank
MATCH (t:Template {{seq: $seqs[rank]}}) USING INDEX t:Template(seq) WITH t, rank SKIP 0
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t) WHERE {attributes.MATCHES_WHERE_PREDICATE}
WITH s, p, CASE WHEN $group_by_palm THEN 0 ELSE rank END AS group, collect(t)[0] AS t, min(rank) AS rank
ORDER BY rank LIMIT $limit
WITH s, p, t, rank, CASE WHEN rank < $subgraph_count THEN t END AS root
CALL (root) {{
  MATCH (root)-[:HAS_VERTEX]->(v)
  RETURN collect(v.index) AS index, collect(v.x) AS x, collect(v.y) AS y
}}
CALL (root) {{
  MATCH (root)-[:HAS_VERTEX]->(a)-[e:VEIN]->(b)
  RETURN collect(a.index) AS first, collect(b.index) AS second, collect(e.path) AS paths
}}
RETURN $seqs[rank] AS seq, t.id AS id, s.id AS subject, p.hand AS hand, properties(root) AS properties,
  index, x, y, first, second, paths
"""

DELETE_TEMPLATES_QUERY = """
UNWIND $ids AS id MATCH (t:Template {id: id}) USING INDEX t:Template(id) WITH t SKIP 0
CALL (t) { MATCH (t)-[:HAS_VERTEX]->(v) DETACH DELETE v }
DETACH DELETE t
"""

logger = logging.getLogger(__name__)


class TemplatePage(NamedTuple):
    """One page of a long fetch."""

    requested_seqs: Sequence[int]
    templates: list[StoredTemplate]


class TemplateRef(NamedTuple):
    """A template that was fetched without its subgraph."""

    seq: int
    id: str
    subject: str
    hand: Hand


class _FetchResult(NamedTuple):
    templates: list[StoredTemplate]
    refs: list[TemplateRef]
    damaged_ids: dict[int, str | None]  # by seq


def assign_seqs(transaction: Transaction, batch: Sequence[StoredTemplate]) -> list[StoredTemplate]:
    """Return copies of the templates with newly reserved, ascending seqs."""
    seqs = metadata.reserve_seqs(transaction, len(batch))
    return [replace(stored, seq=seq) for stored, seq in zip(batch, seqs, strict=True)]


def write_templates(transaction: Transaction, batch: Sequence[StoredTemplate]) -> None:
    """Create the templates, whose seqs are assigned, and any missing subjects and palms."""
    if batch:
        create_palms(transaction, batch)
        create_subgraphs(transaction, batch)


def create_palms(transaction: Transaction, batch: Sequence[StoredTemplate]) -> None:
    """Create the subjects and palms of `batch` that are missing."""
    palms = dict.fromkeys((stored.label.subject, stored.label.hand) for stored in batch)
    transaction.write(
        CREATE_PALMS_QUERY, palms=[{"subject": subject, "hand": hand} for subject, hand in palms]
    )


def create_subgraphs(transaction: Transaction, batch: Sequence[StoredTemplate]) -> None:
    """Create the templates, whose seqs are assigned and whose palms exist."""
    transaction.write(CREATE_TEMPLATES_QUERY, templates=[encode_subgraph(stored) for stored in batch])


def delete_templates(
    transaction: Transaction, ids: Sequence[str], request_digests: Sequence[str] = ()
) -> None:
    """Delete the templates and their comparisons, and record the erasure of these requests as pending."""
    comparisons.delete_comparisons_of(transaction, ids)
    transaction.write(DELETE_TEMPLATES_QUERY, ids=list(ids))
    metadata.record_pending_erasure(transaction, request_digests)


def fetch_templates(reader: Reader, seqs: Sequence[int]) -> list[StoredTemplate]:
    """Return the templates with these seqs, in order, except those deleted, unowned or damaged."""
    parameters = {"seqs": list(seqs), "group_by_palm": False, "limit": 2**31}
    parameters |= {"subgraph_count": len(seqs), "conditions": []}
    return _fetch(reader, parameters, lambda result: len(result.templates) >= len(seqs)).templates


def fetch_template_pages(reader: Reader, seqs: Sequence[int]) -> Iterator[TemplatePage]:
    """As `fetch_templates`, in bounded memory. The next pages are read while the caller works."""
    pages = list(batched(seqs, FETCH_PAGE_SIZE, strict=False))
    with ThreadPoolExecutor(PREFETCHED_PAGE_COUNT) as executor:
        results = executor.map(partial(fetch_templates, reader), pages, buffersize=PREFETCHED_PAGE_COUNT)
        yield from map(TemplatePage, pages, results, strict=True)


def fetch_best_per_palm(
    reader: Reader, ranked_seqs: Sequence[int], palm_count: int, where: Mapping[str, str], subgraph_count: int
) -> tuple[list[StoredTemplate], list[TemplateRef]]:
    """Return the first template of each of the first `palm_count` palms that match `where`.

    Those among the first `subgraph_count` of `ranked_seqs` are returned whole, and replaced if damaged. If
    none of these is left, all are returned whole.
    """
    if not ranked_seqs:
        return [], []

    def is_complete(result: _FetchResult) -> bool:
        return not result.damaged_ids and [stored.seq for stored in result.templates[:1]] == [ranked_seqs[0]]

    parameters = {"seqs": list(ranked_seqs), "group_by_palm": True, "limit": palm_count}
    parameters |= {"subgraph_count": subgraph_count, "conditions": attributes.encode_conditions(where)}
    result = _fetch(reader, parameters, is_complete)
    if result.damaged_ids or (result.refs and not result.templates):
        intact_seqs = [seq for seq in ranked_seqs if seq not in result.damaged_ids]
        return fetch_best_per_palm(reader, intact_seqs, palm_count, where, len(intact_seqs))
    return result.templates, result.refs


def encode_subgraph(stored: StoredTemplate) -> dict[str, Any]:
    """Return one row of `CREATE_TEMPLATES_QUERY`."""
    graph, fields = stored.template.graph, codec.encode_template(stored.template)
    coordinates = graph.path_xy.ravel().tolist()
    paths = [coordinates[start:stop] for start, stop in pairwise((2 * graph.path_start).tolist())]
    edge_columns = *graph.edges.T, graph.lengths, graph.slopes, graph.arc_lengths
    return {
        "subject": stored.label.subject,
        "hand": stored.label.hand,
        "properties": {
            "id": stored.id,
            "seq": stored.seq,
            "nonce": stored.nonce,
            "session": stored.label.session,
            "sample": stored.label.sample,
            "source": stored.source,
            **{name: fields[name] for name in codec.SCALAR_FIELDS + codec.OPTIONAL_FIELDS},
            "vertex_count": len(graph.xy),
            "edge_count": len(graph.edges),
            "total_length": float(graph.lengths.sum()),
            "component_sizes": compute_component_sizes(graph),
            "checksum": codec.compute_checksum(fields),
            "descriptor": fields["descriptor"],
        },
        "x": graph.xy[:, 0].tolist(),
        "y": graph.xy[:, 1].tolist(),
        "degree": graph.degrees.tolist(),
        "edges": list(map(list, zip(*(column.tolist() for column in edge_columns), paths, strict=True))),
    }


def _fetch(
    reader: Reader, parameters: dict[str, Any], is_complete: Callable[[_FetchResult], bool]
) -> _FetchResult:
    """Repeat an incomplete read, so that a concurrent deletion or relabelling is not taken for damage."""
    result = _decode_records(reader.read(FETCH_TEMPLATES_QUERY, **parameters))
    for delay in REREAD_DELAYS_SECONDS:
        if is_complete(result):
            break
        time.sleep(delay)
        previous_damaged_ids = result.damaged_ids
        result = _decode_records(reader.read(FETCH_TEMPLATES_QUERY, **parameters))
        if not result.damaged_ids and not previous_damaged_ids:
            break
    for template_id in result.damaged_ids.values():
        logger.warning("Template %s is damaged and was left out. Check the store.", template_id)
    return result


def _decode_records(records: list[Record]) -> _FetchResult:
    result = _FetchResult([], [], {})
    for record in records:
        if record["properties"] is None:
            if None not in (ref := TemplateRef(*record[:4])):
                result.refs.append(ref)
            continue
        try:
            result.templates.append(_decode_subgraph(record))
        except InputError, ValueError, TypeError, LookupError, OverflowError:
            result.damaged_ids[record["seq"]] = record["id"]
    return result


def _decode_subgraph(record: Record) -> StoredTemplate:
    properties = record["properties"]
    edge_order = np.lexsort((record["second"], record["first"]))
    unordered_paths = record["paths"]
    paths = [unordered_paths[edge] for edge in edge_order.tolist()]
    fields = properties | codec.encode_arrays(
        xy=np.array([record["x"], record["y"]]).T[np.argsort(record["index"])],
        edges=np.array([record["first"], record["second"]]).T[edge_order],
        path_xy=np.fromiter(chain.from_iterable(paths), np.float32),
        path_start=np.cumsum([0, *map(len, paths)]) // 2,
    )
    if codec.compute_checksum(fields) != properties["checksum"] or None in (
        record["subject"],
        record["hand"],
    ):
        raise ValueError("the checksum or the label is wrong")
    label = Label(record["subject"], record["hand"], properties.get("session"), properties.get("sample"))
    template = codec.decode_template(fields)
    return StoredTemplate(
        properties["id"], label, properties.get("source"), template, record["seq"], properties["nonce"]
    )
