"""Save answers and grades as they arrive, so that a second run doesn't pay for them again."""

import json
from collections.abc import Callable
from os import PathLike
from typing import Any

from selfrag_graph.base.log import Log
from selfrag_graph.base.passage import digest


class Journal:
    """JSON Lines of `{version, key, value}`. Without a path it lives in memory."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._log = None if path is None else Log(path, "a result", _entry)
        self._values = dict(self._log.rows() if self._log else [])

    def once(
        self, about: Any, work: Callable[[], Any], stale: Callable[[Any], bool] = lambda _: False
    ) -> Any:
        """Call `work`, unless a result that isn't `stale` is saved under what it is `about`."""
        key = digest(json.dumps(about, sort_keys=True, default=str))
        if key not in self._values or stale(self._values[key]):
            self._values[key] = value = work()
            if self._log:
                if not self._log.path.exists():  # another run shared it, finished and deleted it
                    self._log.path.touch(0o600)
                self._log.append({"version": 1, "key": key, "value": value})
        return self._values[key]


def _entry(row: dict[str, Any], where: str) -> tuple[str, Any] | None:
    ours = row.keys() == {"version", "key", "value"} and row["version"] == 1
    return (row["key"], row["value"]) if ours else None
