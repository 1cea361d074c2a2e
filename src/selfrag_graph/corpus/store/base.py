"""What every store does: hybrid search over a catalog and its vectors."""

import sqlite3
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import httpx
from chromadb.errors import ChromaError
from fasteners import ReaderWriterLock
from filelock import BaseFileLock
from langchain_core.documents import Document

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.passage import file_name
from selfrag_graph.corpus.records import Version
from selfrag_graph.corpus.store.catalog import FORMAT, SCHEMA, Catalog, Mask, Vector
from selfrag_graph.corpus.store.selection import Selection
from selfrag_graph.corpus.store.vectors import Vectors
from selfrag_graph.errors import InputError, StoreError

_FUSION_OFFSET = 10
_MIN_DEPTH = 20
# Chroma's search costs about this many times more for a result than an exact one does for a chunk.
_COST_OF_A_RESULT = 2
_MAX_RESULTS = 5000
_FAILURES = (OSError, sqlite3.Error, ChromaError, httpx.HTTPError)


class Change(NamedTuple):
    """One write. Each of its documents is stored whole or not at all."""

    versions: list[Version]
    removed: list[str]
    vectors: dict[str, Vector]
    """For every chunk of the versions."""
    embedder: dict[str, str]
    """Its name, base URL and dimensions, if the change has vectors."""


class Store(ABC):
    """Safe for threads and processes. Searches run side by side, and see each finished write."""

    def __init__(self, name: str, lock: ReaderWriterLock) -> None:
        self.name, self._lock = name, lock
        self._selection = Selection(None)

    @abstractmethod
    def stored_vectors(self, vector_ids: Iterable[str]) -> dict[str, Vector]:
        """Fetch the vectors that the store already has, which needn't be embedded again."""

    @abstractmethod
    def commit(self, change: Change) -> None:
        """Make the change, and complete whatever an interrupted one left undone."""

    @abstractmethod
    def _refresh(self) -> None:
        """Take in what other processes have written."""

    @abstractmethod
    def _index(self, catalog: Catalog) -> Vectors | None:
        """Return the dense index, or None if it doesn't match this snapshot of the catalog."""

    @abstractmethod
    def _nearest_among(
        self, catalog: Catalog, vector: Vector, count: int, allowed: Mask | None
    ) -> list[str]:
        """Return the ids of the nearest vectors, comparing only the allowed chunks."""

    def reading(self) -> AbstractContextManager[Catalog]:
        """Open a snapshot of the store, which later writes don't change."""
        return self._snapshot()

    def keep_receipts(self, receipts: Mapping[str, str]) -> None:
        with self._reporting(), self._lock.write_lock(), self._transaction("IMMEDIATE") as catalog:
            catalog.keep_receipts(receipts)

    def search(self, query: str, vector: Vector, k: int, filter: Filter | None) -> list[Document]:
        """Rank the allowed chunks by vector and by keyword, and fuse by reciprocal rank."""
        depth = min(max(k, _MIN_DEPTH), 2**31)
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
                return []
            scores: dict[int, float] = defaultdict(float)
            dense = self._dense(catalog, vector, depth, allowed)
            matching = catalog.matching(query, depth, allowed)
            for ranking in (dense, matching):
                for rank, number in enumerate(ranking[:depth], 1):
                    scores[number] += (_FUSION_OFFSET + 1) / (_FUSION_OFFSET + rank) / 2
            # Vectors know no file's name, and would outvote it among files that read alike.
            for number in matching[:1]:
                name = file_name(str(catalog.document(number).metadata.get("source")))
                if name and name in query:
                    scores[number] = 1.0
            best = sorted(scores, key=lambda number: -scores[number])[:k]
            return [catalog.document(number, scores[number]) for number in best]

    def check_embedder(self, settings: Mapping[str, str], given: Mapping[str, str]) -> None:
        for what, unit in (("embedder", ""), ("dimensions", " dimensions")):
            if what in given and settings.get(what, given[what]) != given[what]:
                size = f" of {settings[what]}{unit}" if unit else ""
                raise InputError(
                    f"the store {self.name} was built with the embedder {settings['embedder']}"
                    f"{size}, not {given[what]}: use that one, or index into a new store"
                )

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

    def _open_catalog(self, path: Path | None, lock: BaseFileLock | None = None) -> None:
        """Open the catalog, or create it while holding `lock`. Without a path it is in memory."""
        self._uri = f"{path.as_uri()}?mode=rw" if path else f"file:/{uuid4().hex}?vfs=memdb"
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
            self._check_format(version())
        except BaseException:
            close()
            raise

    def _check_format(self, version: object) -> None:
        if version != FORMAT:
            raise StoreError(
                f"the store {self.name} has format {version}, and this selfrag-graph reads format "
                f"{FORMAT}: use the release that wrote it, or index into a new store"
            )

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
            if type(error) is not Exception and not isinstance(error, _FAILURES):
                raise
            raise StoreError(f"the store {self.name} failed: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        return f"{error!s:.200}"
