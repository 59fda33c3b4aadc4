"""The limits on the length and nesting depth of users' Cypher."""

import pytest

from graphstore import InputError
from graphstore.storage.query_limits import (
    MAX_NESTING_DEPTH,
    MAX_PARENTHESIS_DEPTH,
    MAX_TOKEN_COUNT,
    validate_query_size,
)

NESTING_CONSTRUCTS = [
    ("(", ")"),
    ("[", "]"),
    ("{a: ", "}"),
    ("COUNT { RETURN ", " AS n }"),
    ("case when true then ", " end"),
    ("CASE 1 WHEN 2 THEN 3 ELSE ", " END"),
    ("\\u0028", "\\u0029"),
]


def create_nested_query(opening, closing, depth):
    return f"RETURN {opening * depth}1{closing * depth} AS n"


@pytest.mark.parametrize(("opening", "closing"), NESTING_CONSTRUCTS)
def test_query_runs_at_depth_limit_and_is_refused_beyond(store, opening, closing):
    limit = MAX_PARENTHESIS_DEPTH if opening in ("(", "\\u0028") else MAX_NESTING_DEPTH
    assert len(store.query(create_nested_query(opening, closing, limit))) == 1
    for depth in limit + 1, 500:
        with pytest.raises(InputError) as raised:
            store.query(create_nested_query(opening, closing, depth))
        assert raised.value.code == "query_too_complex"


def test_nested_case_operands_have_lower_limit(store):
    opening, closing = "CASE (", ") WHEN 1 THEN 1 WHEN 2 THEN 2 END"
    assert store.query(create_nested_query(opening, closing, 2)) == [{"n": 1}]
    with pytest.raises(InputError, match="before the first WHEN"):
        store.query(create_nested_query(opening, closing, 3))


@pytest.mark.parametrize(
    "template",
    [
        "RETURN 'it\\'s {}' AS n",
        'RETURN "\\\\u0022 {}" AS n',
        "WITH 1 AS `a``{}` RETURN 1 AS n",
        "// it's {}\nRETURN 1 AS n",
        "/* '\n{} */ RETURN 1 AS n",
    ],
)
def test_strings_and_comments_do_not_count(store, template):
    assert store.query(template.format("( CASE " * 1000)).columns == ["n"]


def test_names_and_consecutive_expressions_do_not_nest(store):
    terms = ["case.case", "CASE WHEN true THEN case.end END", "size([{case: case}])"] * 30
    query = f"WITH {{case: 1, end: 1}} AS case RETURN {' + '.join(terms)} AS n"
    assert store.query(query) == [{"n": 90}]


def test_long_query_is_refused():
    with pytest.raises(InputError, match="as parameters"):
        validate_query_size("RETURN 1" + " + 1" * MAX_TOKEN_COUNT)


def test_long_literal_list_is_accepted(store):
    assert store.query(f"RETURN size({list(map(str, range(20_000)))}) AS n") == [{"n": 20_000}]


def test_local_server_answers_long_operator_chain(store):
    assert store.query(f"RETURN {'NOT ' * 400}true AS n") == [{"n": True}]
