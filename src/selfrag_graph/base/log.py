"""An append-only JSON Lines file, for what is costly to make again: results, marks and examples."""

import io
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, Generic, TypeVar

from filelock import FileLock, Timeout

from selfrag_graph.errors import InputError, StoreError

Row = TypeVar("Row")

_ROW_START = '{"version": '


class Log(Generic[Row]):
    """Threads and processes may share one. A kill costs only what was being written.

    Each row starts with its `version`. One that has `more` counts only once those rows follow it.

    Args:
        noun: What a row is, such as "a mark", for errors.
        parse: Takes a row and its place in the file. For a row of another kind it returns None,
            and such a file is never written to.
        mode: The permissions of a new file.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        noun: str,
        parse: Callable[[Any, str], Row | None],
        mode: int = 0o600,
    ) -> None:
        self.path, self._noun, self._parse = Path(path).expanduser(), noun, parse
        self._rows: list[Row] = []
        self._size = self._lines = self._checksum = 0  # of the part that holds those rows
        self._status: object = None
        real = self.path.resolve()
        self._threads = RLock()
        self._processes = FileLock(real.with_name(f".{real.name}.lock"), thread_local=False)
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode)
            self.rows()
        except OSError as error:
            raise InputError(f"can't use {path}: {error.strerror}") from None

    def rows(self) -> list[Row]:
        """Read what was added since the last call, or everything if the file was edited."""
        with self._threads:
            if (status := self._stat()) != self._status:
                data = self.path.read_bytes()
                if zlib.crc32(data[: self._size]) != self._checksum:
                    self._rows, self._size, self._lines, self._checksum = [], 0, 0, 0
                self._take(data[self._size :])
                self._status = status
            return list(self._rows)

    def append(self, *rows: dict[str, Any]) -> None:
        """Add the rows, in place of any that a kill left unfinished. They are then on the disk."""
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        with self.writing(), self._reporting(), self.path.open("r+b") as file:
            file.truncate(self._size)
            file.seek(max(0, self._size - 1))
            gap = "" if file.read() in (b"", b"\n") else "\n"
            file.write(data := (gap + text).encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
            self._take(data)
            self._status = self._stat()

    @contextmanager
    def writing(self, *, wait: bool = True) -> Iterator[None]:
        """Keep other threads and processes from writing, so that what was read still holds."""
        with self._threads:
            with self._reporting():
                held = self._processes.acquire(blocking=wait)
            with held:
                self.rows()
                yield

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise InputError(f"another run is writing {self.path}: wait for it") from None
        except OSError as error:
            raise StoreError(f"can't write to {self.path}: {error.strerror}") from None

    def _stat(self) -> tuple[int, int, int]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise StoreError(f"{self.path} was moved or deleted: put it back") from None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _take(self, data: bytes) -> None:
        """Parse what follows the rows already read, as far as it is finished."""
        lines: list[bytes] = []
        rows: list[Row] = []
        for number, line in enumerate(io.BytesIO(data), self._lines + 1):
            lines.append(line)
            where = f"{self.path}, line {number}"
            if (fields := self._fields(line, where)) is not None:
                if (row := self._parse(fields, where)) is None:
                    raise self._foreign(where)
                rows.append(row)
            finished = not fields.get("more") if fields else line.endswith(b"\n") and not rows
            if finished:
                whole = b"".join(lines)
                self._rows += rows
                self._size, self._lines = self._size + len(whole), self._lines + whole.count(b"\n")
                self._checksum = zlib.crc32(whole, self._checksum)
                lines, rows = [], []

    def _fields(self, line: bytes, where: str) -> dict[str, Any] | None:
        """None for a blank line, and for one that a kill cut short."""
        text = line.decode("utf-8-sig", errors="replace").strip()
        try:
            fields = json.loads(text)
        except json.JSONDecodeError as error:
            # A slip in an edit, such as "right": False, has the row's closing brace after it.
            cut = error.msg.startswith("Unterminated") or "}" not in text[error.pos :]
            if cut and text.startswith(_ROW_START[: len(text)]):
                return None
            raise self._foreign(where, f", nor valid JSON (character {error.colno})") from None
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise self._foreign(where)
        return fields

    def _foreign(self, where: str, detail: str = "") -> InputError:
        return InputError(
            f"{where} is not {self._noun}{detail}. This selfrag-graph didn't write it: mend the "
            "line, or choose another file"
        )
