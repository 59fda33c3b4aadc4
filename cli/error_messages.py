"""Translation of library errors, which name Python parameters, into the command line's terms."""

import ast
from collections.abc import Container

from graphstore import GraphstoreError
from graphstore._utils.error_text import rewrite_parameters

# Any other parameter's option is its name with hyphens.
OPTIONS_BY_PARAMETER = {
    "folder": "--store",
    "subjects": "--subject",
    "sessions": "--session",
    "scopes": "--scope",
}

HINTS_BY_CODE = {
    "store_not_found": "`graphstore ingest` creates a store.",
    "store_data_missing": "`graphstore import` restores an archive into a new store.",
    "not_found": "`graphstore list` shows what is enrolled.",
    "key_not_found": "`graphstore keys list` shows the keys.",
    "damaged_templates": "Run `graphstore check --repair`.",
    "no_comparisons": "`graphstore mcs record` records comparisons.",
    "no_such_query": "`graphstore query --list` shows the named queries.",
    "read_only_query": "`graphstore db connect` prints a login with write access.",
    "missing_query_parameter": "Pass each as --param NAME=VALUE.",
    "local_server_failed": "`graphstore db stop` stops a server that is still running.",
}


def format_error(error: GraphstoreError, option_names: Container[str]) -> str:
    """Return the message of `error` with its `parameters` as options, followed by the hint for its `code`.

    `merge=True` becomes `--merge`, `pattern='x'` becomes `--pattern 'x'`, and a name in backticks becomes
    its option. Quoted text and the values in `error.details` are the user's, and are left unchanged.

    Args:
        error: The library's error.
        option_names: The running command's options, such as `--store`. No other option is suggested.
    """

    def format_parameter(parameter: str, python_literal: str | None) -> str | None:
        option = OPTIONS_BY_PARAMETER.get(parameter, "--" + parameter.replace("_", "-"))
        return _format_option(option, python_literal) if option in option_names else None

    message = rewrite_parameters(error, format_parameter)
    hint = HINTS_BY_CODE.get(error.code)
    return f"{message}\n{hint}" if hint else message


def _format_option(option: str, python_literal: str | None) -> str:
    """Return `option` with its value as a shell would need it."""
    if python_literal in (None, "True"):
        return option
    if python_literal[0].isdigit():
        return f"{option} {python_literal}"
    text = ast.literal_eval(python_literal).replace("'", r"'\''")
    return f"{option} '{text}'"
