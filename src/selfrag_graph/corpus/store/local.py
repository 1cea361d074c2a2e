"""A store in a folder, or in memory.

The SQLite catalog holds everything, vectors included, and each write is one transaction. Chroma's
files are only an index of those vectors, because they survive neither a kill nor a second writer.
The index is current when the settings `indexed` and `revision` are equal. While they differ,
searches compare every vector, and the next writer rebuilds the index. A small store has no index,
since comparing its vectors is quicker than loading Chroma. Nor has one in memory, which seldom
lives long enough to repay the building of one.
"""

import logging
import shutil
import threading
import weakref
from collections.abc import Iterable, MutableMapping
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from uuid import uuid4

from fasteners import ReaderWriterLock
from filelock import FileLock, Timeout

from selfrag_graph.base.files import MB
from selfrag_graph.corpus.store.base import Change
from selfrag_graph.corpus.store.catalog import Catalog
from selfrag_graph.corpus.store.chroma import ChromaStore
from selfrag_graph.corpus.store.tables import Vector
from selfrag_graph.errors import InputError, StoreError

if TYPE_CHECKING:
    from selfrag_graph.corpus.store.vectors import Vectors

logger = logging.getLogger(__name__)

CATALOG = "catalog.sqlite3"
OWN_FILES = {CATALOG, f"{CATALOG}-wal", f"{CATALOG}-shm", "chroma", "lock"}

_MAX_COMPARED = 2000
_NO_INDEX = "none"


def has_catalog(folder: Path) -> bool:
    try:
        return (folder / CATALOG).is_file()
    except OSError as error:
        raise StoreError(f"the store {folder} can't be read: {error.strerror}") from error


class _Embedded:
    """A folder's Chroma client. A process has one for each, since Chroma shares their state."""

    _by_folder: ClassVar[MutableMapping[Path, "_Embedded"]] = weakref.WeakValueDictionary()
    _finding = threading.Lock()

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.lock = ReaderWriterLock()
        self.index: Vectors | None = None
        self.revision: str | None = None
        """The store's revision when `index` was loaded. `index` is None if that load failed."""
        self._close: Any = lambda: None

    @classmethod
    def at(cls, folder: Path | None) -> "_Embedded":
        with cls._finding:
            return cls._by_folder.setdefault(folder, cls(folder)) if folder else cls(None)

    def open(self, *, empty: bool = False) -> "Vectors":
        """Open a new client. An old one neither sees another process's writes nor survives them."""
        from selfrag_graph.corpus.store.embedded import open_index

        assert self.folder
        self.index = self.revision = None
        index, self._close = open_index(self.folder, self, self._close, empty)
        return index


class LocalStore(ChromaStore):
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._chroma = _Embedded.at(folder and folder / "chroma")
        self._writer = FileLock(folder / "lock") if folder else None
        super().__init__(str(folder or "in memory"), self._chroma.lock)

    def _open(self, create: bool) -> bool:
        if (folder := self.folder) and not (create or has_catalog(folder)):
            return False
        with self._reporting():
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
                # In this order, since another process may be making the store just now.
                if (taken := self._name_in_use()) and not (folder / CATALOG).exists():
                    raise self._name_clash(taken)
            self._open_catalog(folder and folder / CATALOG, self._writer)
        return True

    def stored_vectors(self, vector_ids: Iterable[str]) -> dict[str, Vector]:
        with self._snapshot() as catalog:
            return dict(catalog.vectors(vector_ids))

    def commit(self, change: Change) -> None:
        with self._reporting(), self._writer or nullcontext(), self._lock.write_lock():
            with self._transaction() as catalog:
                has_index = _has_index(catalog) or self._needs_index(catalog)
            index = (self._current_index() or self._rebuilt_index()) if has_index else None
            if not (change.versions or change.removed):
                return
            with self._transaction("IMMEDIATE") as catalog:
                self.check_embedder(catalog.settings(), change.embedder)
                change.check(catalog)
                new = {id: change.vectors[id] for id in sorted(catalog.unused(change.vectors))}
                unused = catalog.unused(catalog.change(change.versions, change.removed))
                catalog.keep_vectors(new, unused)
                catalog.remember({**change.embedder, "revision": uuid4().hex})
                catalog.remember({} if index else {"indexed": _NO_INDEX})
                has_outgrown = not index and self._needs_index(catalog)
            if index:
                index.put(new.items())
                index.remove(unused)
                self._mark_indexed(index)
            elif has_outgrown:
                self._rebuilt_index()

    def _refresh(self) -> None:
        if self._writer is None:
            return
        with self._snapshot() as catalog:
            revision = (settings := catalog.settings()).get("revision")
            is_new = revision != self._chroma.revision and revision == settings.get("indexed")
            if not (is_new and self._needs_index(catalog)):
                return
        # A search doesn't wait for a writer: it does without the index.
        with suppress(Timeout), self._writer.acquire(timeout=0), self._lock.write_lock():
            self._current_index()

    def _index(self, catalog: Catalog) -> "Vectors | None":
        current = self._chroma.revision == catalog.settings().get("revision")
        return self._chroma.index if current else None

    def _current_index(self) -> "Vectors | None":
        """Load the index, if it matches the catalog. The caller must hold both locks."""
        from chromadb.errors import ChromaError

        with self._transaction() as catalog:
            settings = catalog.settings()
            if (revision := settings.get("revision", "")) != settings.get("indexed"):
                return None
            if self._chroma.revision != revision:
                with suppress(ChromaError, ValueError):  # its files were damaged or deleted
                    index = self._chroma.open()
                    # A first search loads it, which must not happen during another's write.
                    loaded = all(index.nearest(v, 1) for _, v in islice(catalog.vectors(), 1))
                    if loaded and index.count() == catalog.vector_count():
                        self._chroma.index = index
                self._chroma.revision = revision
        return self._chroma.index

    def _rebuilt_index(self) -> "Vectors":
        with self._transaction("IMMEDIATE") as catalog:
            if _has_index(catalog):
                logger.warning("the dense index of %s is incomplete: building it again", self.name)
            elif self._name_in_use() == "chroma":
                raise self._name_clash("chroma")
            catalog.remember({"revision": uuid4().hex, "indexed": ""})
        index = self._chroma.open(empty=True)
        with self._transaction() as catalog:
            index.put(catalog.vectors())
        self._mark_indexed(index)
        return index

    def _needs_index(self, catalog: Catalog) -> bool:
        return bool(self.folder) and catalog.vector_count() > _MAX_COMPARED

    def _name_in_use(self) -> str | None:
        """Return `chroma` or `lock` if something in the folder already has that name."""
        if self.folder and (self.folder / "chroma").exists():
            return "chroma"
        with suppress(FileNotFoundError):  # taking a lock empties its file
            if self.folder and (self.folder / "lock").stat().st_size:
                return "lock"
        return None

    def _name_clash(self, name: str) -> InputError:
        return InputError(
            f"{Path(self.name, name)} is not part of a store, and a store there would replace it: "
            "give the store a folder of its own"
        )

    def _mark_indexed(self, index: "Vectors") -> None:
        with self._transaction("IMMEDIATE") as catalog:
            catalog.remember({"indexed": (revision := catalog.settings()["revision"])})
        self._chroma.index, self._chroma.revision = index, revision

    def _cause(self, error: Exception) -> str:
        """Describe a failure. Check for a full disk, which Chroma and SQLite seldom name."""
        with suppress(OSError):
            if self.folder and (
                "disk is full" in str(error) or shutil.disk_usage(self.folder).free < MB
            ):
                return f"its disk is full ({error}): free some space, and index again"
        hint = ": check the disk and any quota, and index again" if "I/O" in str(error) else ""
        return f"{error}{hint}"


def _has_index(catalog: Catalog) -> bool:
    settings = catalog.settings()
    return "revision" in settings and settings.get("indexed") != _NO_INDEX
