"""Save answers and grades as they arrive, so that a second run doesn't pay for them again."""

import json
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any

from selfrag_graph.base.passage import digest
from selfrag_graph.errors import InputError

_LINE_PREFIX = '{"version": 1, "key": '


class Journal:
    """JSON Lines of `{version, key, value}`. Without a path it lives in memory."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._path = None if path is None else Path(path).expanduser()
        self._values: dict[str, Any] = {}
        self._writing = Lock()
        if self._path:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch(0o600)
                self._load(self._path)
            except OSError as error:
                raise InputError(f"can't keep results in {path}: {error.strerror}") from None

    def once(self, about: Any, work: Callable[[], Any]) -> Any:
        """Call `work`, unless its result is saved. `about` lists all that it depends on."""
        key = digest(json.dumps(about, sort_keys=True, default=str))
        if key not in self._values:
            self._values[key] = value = work()
            if self._path:
                with self._writing, self._path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps({"version": 1, "key": key, "value": value}) + "\n")
        return self._values[key]

    def _load(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8", errors="replace")
        for line in text.splitlines():
            if not line.startswith(_LINE_PREFIX[: len(line)]):
                raise InputError(
                    f"{path} has lines that this selfrag-graph didn't write: choose another file"
                )
            with suppress(ValueError):  # the process was killed while writing this line
                row = json.loads(line)
                self._values[row["key"]] = row["value"]
        if text and not text.endswith("\n"):
            with path.open("a", encoding="utf-8") as file:
                file.write("\n")
