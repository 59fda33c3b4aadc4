"""The numeric columns of `mcs stats`."""

from ..matching.measures import MEASURE_NAMES

STATISTICS = (
    *(
        "vertices",
        "edges",
        "components",
        "largest",
        "second_largest",
        "isolated",
        "total_length",
        "max_degree",
    ),
    *MEASURE_NAMES,
)
