// The topology of each recorded mcs, computed from its subgraph: the rows of `graphstore mcs stats`.
MATCH (c:Comparison)
CALL (c) {
  MATCH (c)-[:HAS_MCS_VERTEX]->(v)
  WITH v, COUNT { (v)-[:MCS_EDGE]-() } AS degree
  RETURN count(*) AS vertices, sum(degree) / 2 AS edges, coalesce(max(degree), 0) AS max_degree,
    count(CASE WHEN degree = 0 THEN 1 END) AS isolated, count(CASE WHEN degree > 3 THEN 1 END) AS above_three,
    collect(CASE WHEN degree > 0 THEN v END) AS linked
}
CALL (linked) {
  // Each component is counted at its lowest vertex, so only a vertex with no lower neighbour starts a search.
  UNWIND linked AS v
  WITH v, v.reference_index AS start
  WHERE NOT EXISTS { (v)-[:MCS_EDGE]-(u) WHERE u.reference_index < start }
  CALL (v) {
    // With DISTINCT, and no name for the path, this is a breadth-first search.
    MATCH (v)-[:MCS_EDGE*0..]-(w)
    WITH DISTINCT w
    RETURN collect(w) AS part, min(w.reference_index) AS lowest
  }
  WITH part, lowest WHERE lowest = start
  UNWIND part AS w
  OPTIONAL MATCH (w)-[e:MCS_EDGE]->()
  WITH lowest, size(part) AS size, count(e) AS edges, sum(e.length) AS length
  // Components rank by most vertices, then most edges, then lowest reference index.
  ORDER BY size DESC, edges DESC, lowest
  RETURN collect({size: size, edges: edges, length: length}) AS parts, toFloat(sum(length)) AS total_length
}
MATCH (a)-[:HAS_PALM]->(p)-[:HAS_TEMPLATE]->(probe)<-[:PROBE]-(c)
MATCH (b)-[:HAS_PALM]->(q)-[:HAS_TEMPLATE]->(reference)<-[:REFERENCE]-(c)
// Isolated vertices rank last. Empty components stand in where there are fewer than two.
WITH *, parts + [i IN range(1, isolated)[..2] | {size: 1, edges: 0, length: 0.0}]
  + [{size: 0, edges: 0, length: 0.0}, {size: 0}] AS ranked
WITH *, ranked[0] AS c1, ranked[1] AS c2, sqrt(probe.vertex_count * reference.vertex_count) AS mean_vertices
// A ratio whose denominator is zero is 0.
WITH *, [ratio IN [
  [vertices, mean_vertices], [edges, sqrt(probe.edge_count * reference.edge_count)], [edges, vertices],
  [c1.size, mean_vertices], [c2.size, mean_vertices], [isolated, vertices - isolated],
  [c1.length, sqrt(probe.total_length * reference.total_length)], [c1.size + c2.size, mean_vertices],
  [c1.edges, c1.size], [above_three, vertices]
] | CASE WHEN ratio[1] = 0 THEN 0.0 ELSE toFloat(ratio[0]) / ratio[1] END] AS s
RETURN probe.id AS probe, reference.id AS reference, a.id AS probe_subject, b.id AS reference_subject,
  p = q AS genuine, probe.session = reference.session AS same_session,
  CASE WHEN p.hand = q.hand THEN p.hand ELSE 'mixed' END AS hand,
  vertices, edges, size(parts) + isolated AS components, c1.size AS largest, c2.size AS second_largest,
  isolated, total_length, max_degree, s[0] AS s_n, s[1] AS s_e, s[2] AS s_rho, s[3] AS s_c1, s[4] AS s_c2,
  s[5] AS s_i, s[6] AS s_l, s[7] AS s_c1c2, s[8] AS s_rho_c1, s[9] AS s_d
