// The most and least stable palms, by how much their graphs' vertex counts vary between captures.
// The variation is the sample standard deviation over the mean. Rank 1 is the most stable.
// $top = 5
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t:Template)
WITH s.id AS subject, p.hand AS hand, count(*) AS templates,
  avg(t.vertex_count) AS mean, stDev(t.vertex_count) AS deviation
WHERE templates > 1 AND mean > 0
WITH [subject, hand, templates, mean, deviation / mean] AS palm
ORDER BY palm[4], palm[0], palm[1]
WITH collect(palm) AS palms
UNWIND [i IN range(0, size(palms) - 1) WHERE i < $top OR i >= size(palms) - $top] AS i
RETURN i + 1 AS rank, palms[i][0] AS subject, palms[i][1] AS hand, palms[i][2] AS templates,
  palms[i][3] AS mean_vertices, palms[i][4] AS variation
ORDER BY rank
