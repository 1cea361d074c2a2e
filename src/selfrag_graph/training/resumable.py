"""Write rows for each item of a long job, so that a second run resumes where the first stopped."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from selfrag_graph.base.jobs import Progress, run_jobs
from selfrag_graph.base.log import Log
from selfrag_graph.base.passage import digest
from selfrag_graph.errors import TooLongError

logger = logging.getLogger(__name__)

Item = TypeVar("Item", bound=BaseModel)
Rows = list[dict[str, Any]]


def write_rows(
    out: Path, items: Sequence[Item], work: Callable[[Item], Rows], jobs: int, progress: Progress
) -> None:
    """Append the rows of the items that `out` lacks. Each row gains `item`, its item's digest."""
    keyed = {digest(item.model_dump_json()): item for item in items}

    def rows_for(key: str) -> Rows:
        try:
            rows = work(keyed[key])
        except TooLongError as error:
            logger.warning("left out %.80s…: %s", keyed[key].model_dump_json(), error)
            return []
        return [{**row, "item": key, "more": len(rows) - n} for n, row in enumerate(rows, 1)]

    log = Log[str](out, "this command's", lambda row, where: row.get("item"), mode=0o666)
    with log.writing(wait=False):
        done = set(log.rows())
        if stale := len(done - keyed.keys()):
            logger.warning("%s keeps the rows of %d items that the input no longer has", out, stale)
        for rows in run_jobs(rows_for, [key for key in keyed if key not in done], jobs, progress):
            log.append(*rows)
