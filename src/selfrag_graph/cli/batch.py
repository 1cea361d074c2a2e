"""Run a command on each line of a JSON Lines file, and print the results in order."""

import ctypes
import json
import os
import platform
from collections.abc import Callable
from typing import Any

from selfrag_graph.base.files import parse_object
from selfrag_graph.base.jobs import run_jobs
from selfrag_graph.cli import describe, say
from selfrag_graph.cli.progress import progress_bar

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads share one glibc heap: with one each, a long batch wastes hundreds of MB."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def run_batch(
    lines: list[tuple[int, str]], handle: Callable[[dict[str, Any]], Any], label: str, jobs: int = 1
) -> int:
    """Print `handle`'s result for each line, or an `error` row. Return the exit status."""

    def result(line: tuple[int, str]) -> tuple[Any, int]:
        return handle(parse_object(line[1], "the line")), 0

    def error_row(line: tuple[int, str], error: Exception) -> tuple[Any, int]:
        message, status = describe(error)
        return {"error": f"line {line[0]}: {message}"}, status

    failures: list[tuple[str, int]] = []
    with progress_bar(label) as progress:
        for row, status in run_jobs(result, lines, jobs, progress, error_row):
            print(json.dumps(row), flush=True)
            failures += [(row["error"], status)] if status else []
    if not failures:
        return 0
    say(f"error: {len(failures)} of {len(lines)} lines failed, first {failures[0][0]}")
    return min(status for _, status in failures)
