"""The behaviour that all commands share."""

import os
import sys
from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand

from graphstore import GraphstoreError, StoreUnavailable

from . import output
from .error_messages import format_error

EXIT_INVALID_INPUT = 2
EXIT_STORE_UNAVAILABLE = 3


class Command(TyperCommand):
    """A command that rejects repeated options, and reports an error as a message and an exit status."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args`. A repeated single-valued option is an error: Typer would keep only the last value."""
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and not parameter.multiple:
                names = "/".join(parameter.opts + parameter.secondary_opts)
                ctx.fail(f"Option {names} was given {count} times, but is allowed only once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Run the command."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # the reader, such as `head`, closed the pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit() from None
        except GraphstoreError as error:
            option_names = {name for parameter in self.params for name in parameter.opts}
            output.print_message(f"Error: {format_error(error, option_names)}")
            is_unavailable = isinstance(error, StoreUnavailable)
            raise typer.Exit(EXIT_STORE_UNAVAILABLE if is_unavailable else EXIT_INVALID_INPUT) from None
        except OSError as error:
            output.print_message(f"Error: {error}")
            raise typer.Exit(EXIT_INVALID_INPUT) from None
