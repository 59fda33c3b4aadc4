"""Limits on the text of users' Cypher.

Neo4j cannot interrupt parts of parsing and planning, whose cost grows steeply with the nesting depth. Such a
query would keep a core busy long after its timeout.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..errors import InputError

MAX_NESTING_DEPTH = 12
# Parentheses cost far less than lists, subqueries and CASE, and have a limit of their own.
MAX_PARENTHESIS_DEPTH = 50
# Neo4j copies the operand of `CASE operand WHEN ...` once per WHEN, so nested operands multiply.
MAX_CASE_OPERAND_DEPTH = 2
# The items of a list of literals cost little, so they count only toward the length.
MAX_TOKEN_COUNT = 5000
MAX_QUERY_LENGTH = 2_000_000

# Neo4j replaces these escapes before it parses, even outside strings.
UNICODE_ESCAPE_PATTERN = re.compile(r"\\\\|\\u(?P<code>[0-9a-fA-F]{4})")
TOKEN_PATTERN = re.compile(
    r"""
      (?P<comment> //[^\r\n]* | /\*.*?(?:\*/|\Z) )
    | '(?:[^'\\]++|\\.)*+'? | "(?:[^"\\]++|\\.)*+"? | `[^`]*+`?
    | [.$]\w+ | \w+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
# `case` is also a valid name. These tokens follow a name, and do not start an expression.
AFTER_NAME_PATTERN = re.compile(r"[:,=)\]}]|\.\D\w*|AND|AS|IN|IS|MATCH|OR|ORDER|RETURN|WHERE|WITH")
LITERAL_ITEM_PATTERN = re.compile(r"""[,'"\d]|\.\d""")
OPENING_BRACKETS, CLOSING_BRACKETS = frozenset("([{"), frozenset(")]}")


def validate_query_size(cypher: str) -> None:
    """Raise InputError if `cypher` is too long or too deeply nested. A string counts as one token."""
    tokens = list(_generate_tokens(cypher[:MAX_QUERY_LENGTH]))
    token_count = sum(not LITERAL_ITEM_PATTERN.match(token) for token in tokens)
    if len(cypher) > MAX_QUERY_LENGTH or token_count > MAX_TOKEN_COUNT:
        raise InputError(
            f"The query has more than {MAX_QUERY_LENGTH:,} characters, or {MAX_TOKEN_COUNT:,} tokens besides "
            "literals and commas. Pass data as parameters.",
            code="query_too_complex",
        )
    for open_levels in _generate_open_levels(tokens):
        parenthesis_depth = open_levels.count("(")
        if parenthesis_depth > MAX_PARENTHESIS_DEPTH:
            raise _create_nesting_error(f"parentheses more than {MAX_PARENTHESIS_DEPTH} levels deep")
        if len(open_levels) - parenthesis_depth > MAX_NESTING_DEPTH:
            raise _create_nesting_error(
                f"brackets, braces and CASE more than {MAX_NESTING_DEPTH} levels deep"
            )
        if open_levels.count("CASE") > MAX_CASE_OPERAND_DEPTH:
            raise _create_nesting_error(
                f"CASE more than {MAX_CASE_OPERAND_DEPTH} levels deep before the first WHEN"
            )


def _create_nesting_error(description: str) -> InputError:
    return InputError(
        f"The query nests {description}. Compute the inner expressions in WITH clauses.",
        code="query_too_complex",
    )


def _generate_tokens(cypher: str) -> Iterator[str]:
    text = UNICODE_ESCAPE_PATTERN.sub(
        lambda match: chr(int(match["code"], 16)) if match["code"] else match[0], cypher
    )
    return (match[0].upper() for match in TOKEN_PATTERN.finditer(text) if not match["comment"])


def _generate_open_levels(tokens: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yield the open levels after each token. Each is a bracket, or the keyword that a CASE has reached."""
    levels: list[str] = []
    for token, next_token in pairwise([*tokens, ","]):
        innermost = levels[-1] if levels else None
        if token in OPENING_BRACKETS or (token == "CASE" and not AFTER_NAME_PATTERN.fullmatch(next_token)):
            levels.append(token)
        elif (innermost, token) in (("CASE", "WHEN"), ("WHEN", "THEN")):
            levels[-1] = token
        elif (innermost, token) == ("THEN", "END"):
            levels.pop()
        elif token in CLOSING_BRACKETS:
            while levels and levels.pop() not in OPENING_BRACKETS:
                pass
        yield tuple(levels)
