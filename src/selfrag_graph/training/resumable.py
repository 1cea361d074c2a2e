"""Write rows for each item of a long job, so that a second run resumes where the first stopped."""

import json
import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from selfrag_graph.base.passage import digest
from selfrag_graph.errors import InputError, TooLongError

logger = logging.getLogger(__name__)

Item = TypeVar("Item", bound=BaseModel)
Progress = Callable[[int, int], None]


def write_rows(
    out: Path,
    items: Sequence[Item],
    work: Callable[[Item], list[dict[str, Any]]],
    *,
    jobs: int,
    progress: Progress,
) -> None:
    """Append the rows of the items that `out` lacks.

    Each row gains `item`, its item's digest, and `more`, how many of that item's rows follow it.
    So an item is complete once it has a row with `more` at 0.
    """
    keyed = {digest(item.model_dump_json()): item for item in items}

    def lines_for(key: str) -> list[bytes]:
        try:
            rows = work(keyed[key])
        except TooLongError as error:
            logger.warning("left out %.80s…: %s", keyed[key].model_dump_json(), error)
            return []
        marked = ({**row, "item": key, "more": len(rows) - n} for n, row in enumerate(rows, 1))
        return [json.dumps(row).encode() + b"\n" for row in marked]

    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out.with_name(f".{out.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing {out}: wait for it") from None
    with lock, out.open("ab") as file, ThreadPoolExecutor(jobs) as pool:
        done, size = _complete_items(out)
        file.truncate(size)
        if stale := len(done - keyed.keys()):
            logger.warning("%s keeps the rows of %d items that the input no longer has", out, stale)
        waiting = deque(pool.submit(lines_for, key) for key in keyed if key not in done)
        try:
            while waiting:
                file.writelines(waiting[0].result())
                waiting.popleft()
                file.flush()
                progress(len(keyed) - len(waiting), len(keyed))
        finally:  # after an error, keep the results of the calls in flight: they are paid for
            pool.shutdown(cancel_futures=True)
            for future in waiting:
                if not future.cancelled() and not future.exception():
                    file.writelines(future.result())


def _complete_items(out: Path) -> tuple[set[str], int]:
    """Return the digests of the items that are complete, and the offset where their rows end."""
    keys: set[str] = set()
    size = read = 0
    with out.open("rb") as lines:
        for line in lines:
            read += len(line)
            try:
                row = json.loads(line)
                key, more = row["item"], row["more"]
            except (ValueError, KeyError, TypeError) as error:
                cut_off = isinstance(error, ValueError) and not line.endswith(b"\n")
                if cut_off and line.startswith(b'{"version": 1, '[: len(line)]):
                    break
                raise InputError(
                    f"{out} has lines that this command didn't write: choose another --out"
                ) from None
            if not more and line.endswith(b"\n"):
                keys.add(key)
                size = read
    return keys, size
