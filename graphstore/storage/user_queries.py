"""Users' Cypher: run read-only, with a timeout, and streamed."""

import contextvars
import math
import re
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from neo4j.exceptions import ClientError, Neo4jError

from ..errors import InputError
from ..settings import DEFAULT_QUERY_TIMEOUT_SECONDS
from .connection import Database
from .driver import drop_connection, stream_records
from .monitored_socket import DeadlineExceededError, read_deadline
from .named_queries import parse_default_parameters, resolve_query
from .query_limits import validate_query_size
from .record_overwriting import exclude_filler

if TYPE_CHECKING:
    import pandas

MAX_QUERY_TIMEOUT_SECONDS = 1e9
# A syntax error lists every token that could have stood there, before the position.
EXPECTED_TOKENS_PATTERN = re.compile(r": expected .{80,}(?= \(line \d)")


class Records(list[dict[str, Any]]):
    """A query's result: a dict per record, keyed by the RETURN names, which `columns` lists."""

    def __init__(self, records: Iterable[dict[str, Any]], columns: list[str]) -> None:
        super().__init__(records)
        self.columns = columns

    def to_pandas(self) -> pandas.DataFrame:
        """Return the records as a DataFrame. This requires the `pandas` extra."""
        try:
            import pandas
        except ImportError as error:
            raise InputError("`to_pandas` requires pandas: pip install pandas") from error
        return pandas.DataFrame(list(self), columns=self.columns)


class RecordStream(Iterator[dict[str, Any]]):
    """A query's records as they arrive, in constant memory. The query starts on first use.

    `query` is Cypher or the name of a query. `timeout` is in seconds; None or 0 disables it.
    """

    def __init__(
        self,
        database: Database,
        query: str,
        parameters: Mapping[str, Any],
        timeout: float | None = DEFAULT_QUERY_TIMEOUT_SECONDS,
    ) -> None:
        self._rows = _generate_rows(database, query, parameters, timeout or 0)
        self._context = contextvars.copy_context()  # confines `read_deadline` to this query
        self._columns: list[str] | None = None

    @property
    def columns(self) -> list[str]:
        """The RETURN names, even if there are no records."""
        if self._columns is None:
            self._columns = list(self._context.run(next, self._rows, ()))
        return self._columns

    def __next__(self) -> dict[str, Any]:
        return dict(zip(self.columns, self._context.run(next, self._rows), strict=True))

    def collect(self) -> Records:
        """Return all remaining records."""
        return Records(self, self.columns)

    def close(self) -> None:
        """Stop the query, in Neo4j too."""
        self._context.run(self._rows.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


def _generate_rows(
    database: Database, query: str, parameters: Mapping[str, Any], timeout: float
) -> Generator[Iterable[Any]]:
    """Yield the column names, and then each record's values."""
    cypher = resolve_query(query)
    if not 0 <= timeout <= MAX_QUERY_TIMEOUT_SECONDS:
        raise InputError("`timeout` must be a number of seconds, or 0 for none.", parameters=["timeout"])
    if not cypher.strip():
        raise InputError("The query is empty.")
    validate_query_size(cypher)
    with exclude_filler(database), database.open_read_session() as session:
        # Neo4j checks its own timeout only now and then, and never while it parses.
        read_deadline.set(time.monotonic() + (timeout or math.inf))
        try:
            # The transaction is never committed: closing the session rolls it back.
            transaction = session.begin_transaction(timeout=timeout)
            result = transaction.run(cypher, {**parse_default_parameters(cypher), **parameters})
            yield result.keys()
            yield from stream_records(result)
        except KeyboardInterrupt, GeneratorExit:
            drop_connection(session)
            raise
        except DeadlineExceededError:
            drop_connection(session)
            raise _create_timeout_error(timeout) from None
        except Neo4jError as error:
            if input_error := _translate_query_error(error, timeout):
                raise input_error from error
            raise
        except (TypeError, ValueError, OverflowError) as error:
            drop_connection(session)
            raise InputError(f"Neo4j cannot accept this query's text or parameters: {error}") from error
        read_deadline.set(math.inf)  # the rollback must not time out


def _create_timeout_error(timeout: float) -> InputError:
    return InputError(
        f"The query was stopped at its timeout of {timeout:g} s. Raise `timeout`, or pass 0 for none.",
        code="query_timeout",
        parameters=["timeout"],
    )


def _translate_query_error(error: Neo4jError, timeout: float) -> InputError | None:
    """Return the error to raise if the query caused `error`, or None if the database did."""
    code, message = error.code or "", error.message or ""
    if code.endswith("AccessMode"):
        return InputError("Queries are read-only, and this one writes.", code="read_only_query")
    if timeout and "TransactionTimedOut" in code:
        return _create_timeout_error(timeout)
    if code.endswith("ParameterMissing"):
        return InputError(f"{message}.", code="missing_query_parameter")
    if "OutOfMemory" in code:
        return InputError("The query needs more memory than Neo4j has. Sort or collect fewer rows.")
    if "StackOverFlow" in code:
        return InputError("The query is too complex for Neo4j. Simplify it.", code="query_too_complex")
    if isinstance(error, ClientError) or ".Statement." in code:
        return InputError(EXPECTED_TOKENS_PATTERN.sub("", message, count=1), code="invalid_query")
    return None
