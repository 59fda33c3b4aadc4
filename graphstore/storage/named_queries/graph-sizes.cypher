// Each template's vertex and edge counts, and their ratio.
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t:Template)
RETURN s.id AS subject, p.hand AS hand, t.id AS template, t.vertex_count AS vertices, t.edge_count AS edges,
  CASE t.vertex_count WHEN 0 THEN 0.0 ELSE toFloat(t.edge_count) / t.vertex_count END AS edges_per_vertex
ORDER BY subject, hand, t.seq
