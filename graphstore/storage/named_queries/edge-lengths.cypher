// A histogram of the edges' chord lengths. A bin holds its lower bound, and not its upper.
// $width = 2
MATCH ()-[e:VEIN]->()
WITH floor(e.length / $width) AS bin, count(*) AS edges
RETURN bin * $width AS length_from, (bin + 1) * $width AS length_to, edges
ORDER BY length_from
