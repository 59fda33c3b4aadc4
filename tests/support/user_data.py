"""User data of every kind, and a dump that shows whether it survived."""

from .database import execute_cypher

# Everything is attached to subject 002, which must have a recorded genuine comparison.
USER_DATA_STATEMENTS = (
    """MATCH (s:Subject {id: '002'})-[has_palm]->(p {hand: 'left'})-[has_template]->(t)
    MATCH (t)-[has_vertex:HAS_VERTEX]->(v)-[e:VEIN]->(), (t)<--(c:Comparison {genuine: true})-->(m:McsVertex)
    MATCH (store:Store) WITH * ORDER BY t.id, v.index, m.reference_index LIMIT 1
    CREATE (site:Site:`odd ``label` {name: 'lab', founded: date('2020-02-02'), at: point({x: 1, y: 2})})
    SET s.age = 41, p:Scarred, t.note = 'ring', v.rank = 0.5, e.weight = [1, 2], m.seen = true,
      c.reviewed = datetime('2021-03-04T05:06:07.123456789[Europe/Warsaw]'), store.note = 'first',
      has_palm.note = 'a', has_template.note = 'b', has_vertex.note = 'c'
    CREATE (s)-[:KNOWS]->(s), (s)-[:FAVOURITE]->(t)
    FOREACH (n IN [s, p, t, v, c, m] | CREATE (site)-[:SAW {times: 2}]->(n))""",
    # Nodes that share the labels and relationship types of the graph model.
    """CREATE (:Subject {id: 'registered'}), (:Subject {id: 'booked', note: 1})-[:HAS_PALM]->
      (:Palm {hand: 'left'}),
      (:Subject {note: 'biology'}), (:Palm {note: 'date palm'}), (:Template {note: 'letter'}),
      (:Store {note: 'shop'}),
      (:Migration {note: 'birds'}), (:Comparison {note: 'prices'})-[:HAS_MCS_VERTEX]->(:McsVertex {note: 1}),
      (:Vertex {note: 'a'})-[:VEIN {length: 1}]->(:Vertex {note: 'b'}), ({note: 'no label'})""",
)

DUMP_QUERY = """
CALL () {
  MATCH (n) WHERE n:Site|Scarred OR n.id IN ['registered', 'booked']
    OR any(key IN keys(n) WHERE key IN ['age', 'note', 'rank', 'seen', 'reviewed'])
  RETURN [labels(n),
    CASE WHEN n:Store THEN n.note WHEN n:Template THEN [n.id, n.note] ELSE n {.*, id: 0} END] AS item
  UNION ALL
  MATCH (a)-[r]->(b) WHERE r:SAW|KNOWS|FAVOURITE OR r.note IS NOT NULL OR r.weight IS NOT NULL
    OR a.id = 'booked' OR (a:Vertex|Comparison AND a.note IS NOT NULL)
  RETURN [labels(a), type(r), properties(r), labels(b), b.x] AS item
}
RETURN item
"""


def add_user_data(store):
    """Record the comparisons, add the user data, and return its dump."""
    store.record_mcs()
    execute_cypher(store, *USER_DATA_STATEMENTS)
    dump = dump_user_data(store)
    assert len(dump) == 35
    return dump


def dump_user_data(store):
    """Return a sorted description of the user data, without subjects' ids."""

    def describe(value):
        if isinstance(value, dict):
            return sorted((key, describe(item)) for key, item in value.items())
        return sorted(map(str, map(describe, value))) if isinstance(value, list) else repr(value)

    return sorted(str(describe(record["item"])) for record in store.query(DUMP_QUERY))
