// A histogram of the edges' slopes, in degrees. A bin holds its upper bound, and not its lower.
// $width = 10
MATCH ()-[e:VEIN]->()
WITH ceil(e.slope / $width) AS bin, count(*) AS edges
WITH toInteger(bin) AS bin, sum(edges) AS edges
RETURN (bin - 1) * $width AS slope_from, bin * $width AS slope_to, edges
ORDER BY slope_from
