"""The queries behind `mcs stats`. They traverse the recorded subgraphs, and read no stored measure."""

from importlib import resources

SUMMARY_QUERY_TEMPLATE = """CALL () {{
{row_query}}}
RETURN genuine, same_session, hand, count(*) AS comparisons, avg(vertices) AS vertices, avg(edges) AS edges,
  avg(components) AS components, avg(largest) AS largest, avg(second_largest) AS second_largest,
  avg(isolated) AS isolated, avg(total_length) AS total_length, avg(max_degree) AS max_degree,
  avg(s_n) AS s_n, avg(s_e) AS s_e, avg(s_rho) AS s_rho, avg(s_c1) AS s_c1, avg(s_c2) AS s_c2,
  avg(s_i) AS s_i, avg(s_l) AS s_l, avg(s_c1c2) AS s_c1c2, avg(s_rho_c1) AS s_rho_c1, avg(s_d) AS s_d
ORDER BY genuine DESC, same_session DESC, hand"""


def get_mcs_stats_query(summary: bool = False) -> str:
    """Return the Cypher that gives a row per comparison or, with `summary`, the means of each group."""
    row_query = resources.files(__package__).joinpath("mcs_statistics.cypher").read_text("utf-8")
    return SUMMARY_QUERY_TEMPLATE.format(row_query=row_query) if summary else row_query
