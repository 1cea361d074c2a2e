"""A store in a folder that this process may not write: a read-only mount, or another user's.

Chroma can't open its index without writing to it, so searches compare every vector.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fasteners import ReaderWriterLock
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from selfrag_graph.base.filters import Filter
from selfrag_graph.corpus.excerpts import Found
from selfrag_graph.corpus.store.base import Change
from selfrag_graph.corpus.store.catalog import FORMAT, Catalog, uri_of
from selfrag_graph.corpus.store.chroma import ChromaStore
from selfrag_graph.corpus.store.local import CATALOG, OWN_FILES
from selfrag_graph.corpus.store.selection import Selection
from selfrag_graph.corpus.store.tables import Vector
from selfrag_graph.errors import StoreError


class _Overtaken(StoreError):
    """The store's owner wrote to it during a read that held no lock."""


_retry_if_overtaken = retry(
    retry=retry_if_exception_type(_Overtaken), stop=stop_after_attempt(5), reraise=True
)


def is_read_only(folder: Path) -> bool:
    # Asked in this order, a file that another process makes or deletes just now doesn't count.
    def is_barred(path: Path) -> bool:
        return path.exists() and not os.access(path, os.W_OK) and path.exists()

    return any(map(is_barred, [folder, *(folder / name for name in OWN_FILES)]))


class ReadOnlyStore(ChromaStore):
    is_read_only = True

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), ReaderWriterLock())
        self._file = folder / CATALOG

    def _open(self, create: bool) -> bool:
        self._check_format(self._format(), FORMAT)
        return True

    @_retry_if_overtaken
    def search(self, query: str, vector: Vector, count: int, filter: Filter | None) -> list[Found]:
        return super().search(query, vector, count, filter)

    def stored_vectors(self, vector_ids: Iterable[str]) -> dict[str, Vector]:
        raise self._refusal()  # only a write asks, and it is spared the embedding

    def commit(self, change: Change) -> None:
        if change.versions or change.removed:
            raise self._refusal()

    def keep_receipts(self, receipts: Mapping[str, str]) -> None:
        """Do without them: they only save reading a file again."""

    def _refresh(self) -> None:
        """Do nothing, since each read opens the catalog anew."""

    def _index(self, catalog: Catalog) -> None:
        return None

    @_retry_if_overtaken
    def _format(self) -> int:
        with self._reporting(), self._connection() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[Catalog]:
        with self._connection() as db:
            yield Catalog(db)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """Begin a read, and make no file.

        SQLite's locks are in the `-shm` file, which is there while the owner has the store open.
        Without it, the read is valid only if the catalog is the same afterwards.
        """
        log, locks = Path(f"{self._file}-wal"), Path(f"{self._file}-shm")
        if log.exists() and locks.exists():
            with closing(self._connect("mode=ro")) as db:
                if _begins(db):  # or else the owner has just closed it
                    yield db
                    return
        before, has_log = self._state(), log.exists()
        try:
            # A log without locks is a copy of a store that was open. This reads it in memory.
            with closing(
                self._connect("mode=ro&vfs=unix-none" if has_log else "immutable=1")
            ) as db:
                db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN")
                yield db
        finally:
            if self._state() != before or (has_log and not log.exists()):
                self._selection = Selection(None)  # it may hold what a filter allowed in that read
                raise _Overtaken(f"the store {self.name} changed while it was read: try again")

    def _connect(self, options: str) -> sqlite3.Connection:
        return sqlite3.connect(uri_of(self._file, options), 60, uri=True)

    def _state(self) -> tuple[int, int, int]:
        status = self._file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _refusal(self) -> StoreError:
        return StoreError(
            f"the store {self.name} is read-only here, so it can only be searched: "
            "change it as its owner, or copy it to a folder that you may write"
        )


def _begins(db: sqlite3.Connection) -> bool:
    with suppress(sqlite3.OperationalError):
        db.executescript("BEGIN; PRAGMA user_version")
        return True
    return False
