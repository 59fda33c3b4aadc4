// How many connected components have each number of vertices: in all, and per graph.
CALL () { MATCH (t:Template) RETURN count(t) AS graphs }
CALL () {
  MATCH (t:Template)
  UNWIND t.component_sizes AS size
  RETURN size, count(*) AS components
}
RETURN size, components, toFloat(components) / graphs AS per_graph
ORDER BY size
