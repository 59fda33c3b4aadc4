"""Rewriting of the Python parameters that an error's message names, for another interface."""

import re
from collections.abc import Callable, Iterator

from ..errors import GraphstoreError

STRING_LITERAL = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# The first alternative consumes quoted text, so that nothing inside it is taken for a parameter.
TOKEN_PATTERN = re.compile(
    rf"""(?<!\w)(?:{STRING_LITERAL})
    | (?<![^\s(])
      (?: `(?P<name>\w+)`
        | (?P<tick>`?)(?P<keyword>\w+)=(?P<value>{STRING_LITERAL}|True|\d+(?:\.\d+)?)(?P=tick) )
      (?=[.,:;)]*(?:\s|$))""",
    re.VERBOSE,
)


def rewrite_parameters(
    error: GraphstoreError, format_parameter: Callable[[str, str | None], str | None]
) -> str:
    """Return the message of `error`, with each mention of its `parameters` replaced.

    A mention is `merge=True`, `pattern='x'` or a name in backticks. Quoted text and the values in
    `error.details` are the user's, and are left unchanged.

    Args:
        error: The library's error.
        format_parameter: Takes a parameter and the Python literal of its value, or None if the mention has
            no value. Returns the replacement, or None to keep the mention.
    """
    user_spans = list(_find_unquoted_details(error))

    def replace_token(token: re.Match[str]) -> str:
        parameter = token["name"] or token["keyword"]
        if parameter not in error.parameters:
            return token[0]
        if any(start <= token.start() and token.end() <= end for start, end in user_spans):
            return token[0]
        return format_parameter(parameter, token["value"]) or token[0]

    return TOKEN_PATTERN.sub(replace_token, str(error))


def _find_unquoted_details(error: GraphstoreError) -> Iterator[tuple[int, int]]:
    """Yield the spans of the message that hold a detail without quotes, as paths are written."""
    message = str(error)
    for value in error.details.values():
        if repr(value) not in message:
            yield from (match.span() for match in re.finditer(re.escape(str(value)), message))
