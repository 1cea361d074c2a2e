"""What the memory, folder and server stores share: a SQLite catalog, and vectors in Chroma."""

import sqlite3
import weakref
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
from fasteners import ReaderWriterLock
from filelock import BaseFileLock

from selfrag_graph.base.filters import Filter
from selfrag_graph.corpus.store.base import Rankings, Store
from selfrag_graph.corpus.store.catalog import FORMAT, SCHEMA, Catalog, Mask, uri_of
from selfrag_graph.corpus.store.selection import Selection
from selfrag_graph.corpus.store.tables import Vector
from selfrag_graph.errors import StoreError

if TYPE_CHECKING:
    from selfrag_graph.corpus.store.vectors import Vectors

# Chroma's search costs about this many times more for a result than an exact one does for a chunk.
_COST_OF_A_RESULT = 2
_MAX_RESULTS = 5000


class ChromaStore(Store):
    def __init__(self, name: str, lock: ReaderWriterLock) -> None:
        super().__init__(name)
        self._lock, self._selection = lock, Selection(None)

    @abstractmethod
    def _refresh(self) -> None:
        """Take in what other processes have written."""

    @abstractmethod
    def _index(self, catalog: Catalog) -> "Vectors | None":
        """Return the dense index, or None if it doesn't match this snapshot of the catalog."""

    def _reading(self) -> AbstractContextManager[Catalog]:
        return self._snapshot()

    def keep_receipts(self, receipts: Mapping[str, str]) -> None:
        with self._reporting(), self._lock.write_lock(), self._transaction("IMMEDIATE") as catalog:
            catalog.keep_receipts(receipts)

    @contextmanager
    def _ranked(
        self, query: str, vector: Vector, depth: int, filter: Filter | None
    ) -> Iterator[Rankings]:
        with self._reporting():
            self._refresh()
        with self._snapshot() as catalog:
            settings = catalog.settings()
            self.check_embedder(settings, {"dimensions": str(len(vector))})
            allowed = None
            if filter:
                if (selection := self._selection).revision != settings.get("revision"):
                    selection = self._selection = Selection(settings.get("revision"))
                allowed = selection.allowed(catalog, filter)
            if "dimensions" not in settings or (allowed is not None and not allowed.any()):
                yield Rankings(catalog, [], [])
            else:
                dense = self._dense(catalog, vector, depth, allowed)
                yield Rankings(catalog, dense, catalog.matching(query, depth, allowed))

    def _dense(
        self, catalog: Catalog, vector: Vector, depth: int, allowed: Mask | None
    ) -> list[int]:
        """Return the numbers of the nearest allowed chunks.

        Chroma is slow to search among many ids. So for a broad filter, the nearest of all chunks
        are fetched and then filtered: if half are allowed, 80 are fetched to keep 20.
        """
        count, most = depth, _MAX_RESULTS
        if allowed is not None:
            size = int(allowed.sum())
            count, most = 2 * depth * len(allowed) // size, min(most, size // _COST_OF_A_RESULT)
        while count <= most and (index := self._index(catalog)):
            from chromadb.errors import ChromaError

            try:
                ids = index.nearest(vector, count)
            except ChromaError:  # another process may be writing under it
                break
            if len(found := catalog.with_vectors(ids, allowed)) >= depth:
                return found
            if len(ids) < count:
                break
            count *= 8
        return catalog.with_vectors(self._nearest_among(catalog, vector, depth, allowed), allowed)

    def _nearest_among(
        self, catalog: Catalog, vector: Vector, count: int, allowed: Mask | None
    ) -> list[str]:
        """Return the ids of the nearest vectors, comparing each of the allowed chunks."""
        best: list[tuple[float, str]] = []
        for ids, matrix in catalog.matrices(allowed):
            lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
            distances = -(matrix @ vector) / np.maximum(lengths, 1e-30)
            best += [(distances[at], ids[at]) for at in np.argsort(distances)[:count]]
        return [id for _, id in sorted(best)[:count]]

    def _open_catalog(self, path: Path | None, lock: BaseFileLock | None = None) -> None:
        """Open the catalog, or create it while holding `lock`. Without a path it is in memory."""
        self._uri = uri_of(path, "mode=rw") if path else f"file:/{uuid4().hex}?vfs=memdb"
        # A connection that stays open keeps a catalog in memory alive, and one on disk quick.
        held = sqlite3.connect(path or self._uri, 60, uri=not path, check_same_thread=False)
        close = weakref.finalize(self, held.close)

        def version() -> int:
            return int(held.execute("PRAGMA user_version").fetchone()[0])

        try:
            if not version():
                with lock or nullcontext():
                    if not version():
                        held.execute("PRAGMA journal_mode = WAL")
                        held.executescript(SCHEMA)
            self._check_format(version(), FORMAT)
        except BaseException:
            close()
            raise

    @contextmanager
    def _snapshot(self) -> Iterator[Catalog]:
        with self._reporting(), self._lock.read_lock(), self._transaction() as catalog:
            yield catalog

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[Catalog]:
        with closing(sqlite3.connect(self._uri, 60, uri=True)) as db, db:
            db.execute(f"BEGIN {kind}")
            yield Catalog(db)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Chroma reports a proxy's refusal, or a request that is too large, as a bare Exception.
            is_chromas = type(error) is Exception or _comes_from(error, "chromadb", "httpx")
            if not (is_chromas or isinstance(error, OSError | sqlite3.Error)):
                raise
            raise StoreError(f"the store {self.name} failed: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        return f"{error!s:.200}"


def _comes_from(error: Exception, *packages: str) -> bool:
    """Tell whose error it is by name, since these packages are slow to import."""
    return type(error).__module__.partition(".")[0] in packages
