"""A sample of the gallery whose cost does not grow with its size."""

from typing import NamedTuple

from ...model.types import Hand
from ..connection import Reader

# The newest $newest_count templates, and the first from each of $spread_count evenly spaced seqs on.
SAMPLE_LABELS_QUERY = """
CALL () {
  MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq > 0
  RETURN t ORDER BY t.seq DESC LIMIT $newest_count
  UNION
  MATCH (last:Template) USING INDEX last:Template(seq) WHERE last.seq > 0
  WITH last.seq AS last_seq ORDER BY last_seq DESC LIMIT 1
  UNWIND range(1, last_seq, last_seq / $spread_count + 1) AS start
  CALL (start) {
    MATCH (t:Template) USING INDEX t:Template(seq) WHERE t.seq >= start RETURN t ORDER BY t.seq LIMIT 1
  }
  RETURN t
}
WITH t SKIP 0
MATCH (s:Subject)-[:HAS_PALM]->(p:Palm)-[:HAS_TEMPLATE]->(t)
WITH t.seq AS seq, s.id AS subject, p.hand AS hand ORDER BY seq
RETURN collect([seq, subject, hand]) AS rows
"""


class SampledLabel(NamedTuple):
    """A template's seq and palm."""

    seq: int
    subject: str
    hand: Hand


def sample_labels(reader: Reader, newest_count: int, spread_count: int) -> list[SampledLabel]:
    """Return the newest templates and others from all over the gallery, by ascending seq."""
    [record] = reader.read(SAMPLE_LABELS_QUERY, newest_count=newest_count, spread_count=spread_count)
    return [SampledLabel(*row) for row in record["rows"]]
