"""Run a command on each line of a JSON Lines file, and print the results in order."""

import ctypes
import json
import os
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from selfrag_graph.base.files import parse_object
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

    def attempt(numbered: tuple[int, str]) -> tuple[Any, int]:
        try:
            return handle(parse_object(numbered[1], "the line")), 0
        except Exception as error:
            message, status = describe(error)
            return {"error": f"line {numbered[0]}: {message}"}, status

    failures: list[tuple[str, int]] = []
    with progress_bar(label) as progress, ThreadPoolExecutor(jobs) as pool:
        progress(0, len(lines))
        try:
            for done, (result, status) in enumerate(pool.map(attempt, lines), 1):
                print(json.dumps(result), flush=True)
                failures += [(result["error"], status)] if status else []
                progress(done, len(lines))
        finally:
            pool.shutdown(cancel_futures=True)
    if not failures:
        return 0
    say(f"error: {len(failures)} of {len(lines)} lines failed, first {failures[0][0]}")
    return min(status for _, status in failures)
