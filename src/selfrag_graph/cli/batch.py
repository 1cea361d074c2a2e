"""JSON Lines in, one line out for each, in order."""

import ctypes
import json
import os
import platform
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from selfrag_graph.base.files import parse_object
from selfrag_graph.cli import describe
from selfrag_graph.cli.progress import progress_bar

__all__ = ["run_batch", "share_one_heap"]

Row = dict[str, Any]

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc keeps a heap for each thread, and over a long batch they hoard hundreds of MB."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def run_batch(
    lines: list[tuple[int, str]], handle: Callable[[Row], Any], label: str, jobs: int = 1
) -> int:
    """A line that fails gives an `error` row in its place. Returns the exit status."""

    def attempt(numbered: tuple[int, str]) -> tuple[Any, int]:
        try:
            return handle(parse_object(numbered[1], "the line")), 0
        except Exception as error:
            if os.environ.get("SELFRAG_DEBUG"):
                raise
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
    summary = f"{len(failures)} of {len(lines)} lines failed, first {failures[0][0]}"
    print(f"selfrag: error: {summary}", file=sys.stderr)
    return min(status for _, status in failures)
