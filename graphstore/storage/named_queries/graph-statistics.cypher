// The vein paper's graph statistics (its section 2.2.1 and figure 3), as means per graph.
CALL () {
  MATCH (t:Template)
  RETURN count(*) AS graphs, avg(t.vertex_count) AS vertices, avg(t.edge_count) AS edges,
    avg(CASE t.vertex_count WHEN 0 THEN 0.0 ELSE toFloat(t.edge_count) / t.vertex_count END) AS edges_per_vertex,
    avg(size(t.component_sizes)) AS components, avg(coalesce(t.component_sizes[0], 0)) AS largest_component
}
CALL () {
  MATCH (v:Vertex)
  WITH v.degree AS degree, count(*) AS found
  RETURN collect([degree, found]) AS degrees
}
WITH *, [low IN range(0, 5) | reduce(total = 0.0, d IN degrees |
  total + CASE WHEN d[0] = low OR (low = 5 AND d[0] > 5) THEN toFloat(d[1]) / graphs ELSE 0 END)] AS mean
RETURN graphs, vertices, edges, edges_per_vertex, components, largest_component, mean[0] AS degree_0,
  mean[1] AS degree_1, mean[2] AS degree_2, mean[3] AS degree_3, mean[4] AS degree_4, mean[5] AS degree_5_up
