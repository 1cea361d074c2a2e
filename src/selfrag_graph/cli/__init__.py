"""The `selfrag` command. Each command's module is imported only when it runs."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from selfrag_graph.cli.interrupts import INTERRUPTED, two_interrupts
from selfrag_graph.cli.parser import build_parser
from selfrag_graph.cli.startup import start_fast
from selfrag_graph.display.control_codes import one_line
from selfrag_graph.errors import InputError, ModelError, StoreError

__all__ = ["describe", "main", "say"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 0 for a result, 2 for bad input, and 1 for a model or store that failed."""
    if arguments is None:  # the process is the command's own
        start_fast()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a quote's characters
        sys.stdout.reconfigure(errors="replace")
    warnings = _WarningPrinter()
    logging.getLogger("selfrag_graph").addHandler(warnings)
    try:
        args = build_parser().parse_args(arguments)
        # A server's event loop handles Ctrl-C itself.
        with nullcontext() if args.command in ("mcp", "serve") else two_interrupts():
            return int(import_module(f"{__name__}.{args.command}").run(args))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        message, status = describe(error)
        say(f"error: {message}")
        return status
    finally:
        logging.getLogger("selfrag_graph").removeHandler(warnings)


def say(message: str) -> None:
    """Print one line on standard error. It may hold a file's name, so no control code acts."""
    print(f"selfrag: {one_line(message)}", file=sys.stderr)


def describe(error: Exception) -> tuple[str, int]:
    """Turn an error into a one-line message and an exit status. SELFRAG_DEBUG=1 raises it."""
    if os.environ.get("SELFRAG_DEBUG"):
        raise error
    message = " ".join(str(error).split())
    if not isinstance(error, InputError | ModelError | StoreError):
        message = f"{type(error).__name__}: {message} (set SELFRAG_DEBUG=1 for the traceback)"
    return message, 2 if isinstance(error, InputError) else 1


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"warning: {record.getMessage()}")
