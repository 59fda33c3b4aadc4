// How many vertices have each degree: in all, per graph, and as a share.
CALL () { MATCH (t:Template) RETURN count(t) AS graphs }
CALL () { MATCH (v:Vertex) RETURN count(v) AS total }
CALL () { MATCH (v:Vertex) RETURN v.degree AS degree, count(*) AS vertices }
RETURN degree, vertices, toFloat(vertices) / graphs AS per_graph, toFloat(vertices) / total AS share
ORDER BY degree
