// Image quality and graph size in each capture session.
MATCH (t:Template)
RETURN t.session AS session, count(*) AS templates, avg(t.quality) AS mean_quality,
  min(t.quality) AS lowest_quality, percentileCont(t.quality, 0.5) AS median_quality,
  avg(t.vertex_count) AS mean_vertices, avg(t.edge_count) AS mean_edges
ORDER BY toInteger(session), session
