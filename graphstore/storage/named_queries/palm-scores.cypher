// The most and least stable palms, by the mean S_e of their genuine pairs. Run `graphstore mcs record` first.
// Rank 1 is the most stable.
// $top = 5
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->()<-[:PROBE]-(c:Comparison {genuine: true})
WITH s.id AS subject, p.hand AS hand, count(*) AS comparisons, avg(c.s_e) AS s_e, min(c.score) AS lowest
WITH [subject, hand, comparisons, s_e, lowest] AS palm
ORDER BY palm[3] DESC, palm[0], palm[1]
WITH collect(palm) AS palms
UNWIND [i IN range(0, size(palms) - 1) WHERE i < $top OR i >= size(palms) - $top] AS i
RETURN i + 1 AS rank, palms[i][0] AS subject, palms[i][1] AS hand, palms[i][2] AS comparisons,
  palms[i][3] AS mean_s_e, palms[i][4] AS lowest_score
ORDER BY rank
