"""Run Chroma inside this process."""

import re
import shutil
import sqlite3
import threading
import weakref
from collections.abc import MutableMapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

import chromadb
from chromadb.api import ServerAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import Settings, System
from fasteners import ReaderWriterLock

from selfrag_graph.corpus.store.vectors import Vectors
from selfrag_graph.errors import StoreError

_COLLECTION = "chunks"
_DATABASE = "chroma.sqlite3"
_CHROMAS_FILE = re.compile(rf"{_DATABASE}(-\w+)?|[0-9a-f-]{{36}}|\.DS_Store")


class Embedded:
    """A folder's Chroma client. A process has one for each, since Chroma shares their state."""

    _by_folder: ClassVar[MutableMapping[Path, "Embedded"]] = weakref.WeakValueDictionary()
    _opening = threading.RLock()

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.lock = ReaderWriterLock()
        self.index: Vectors | None = None
        self.revision: str | None = None
        """The store's revision when `index` was loaded. `index` is None if that load failed."""
        self._close: Any = lambda: None

    @classmethod
    def at(cls, folder: Path | None) -> "Embedded":
        if folder is None:
            return cls(None)
        with cls._opening:
            return cls._by_folder.setdefault(folder, cls(folder))

    def open(self, *, empty: bool = False) -> Vectors:
        """Open a new client. An old one neither sees another process's writes nor survives them."""
        self.index = self.revision = None
        with self._opening:
            self._close()
            if self.folder:
                if empty and self.folder.exists():
                    _delete(self.folder)
                settings = Settings(anonymized_telemetry=False)
                try:
                    client, name = chromadb.PersistentClient(self.folder, settings), _COLLECTION
                except Exception:
                    _forget(self.folder)
                    raise
                self._close = weakref.finalize(self, client.close)  # type: ignore[attr-defined]
            else:
                client, name = _memory_client(), f"chunks-{uuid4().hex}"
                self._close = weakref.finalize(self, client.delete_collection, name)
            self._close.atexit = False
            return Vectors(client, name)


class _MemoryClient:
    """An in-memory Chroma that is ours alone.

    Every `chromadb.EphemeralClient` of a process is the same one. It refuses a second set of
    settings, and its user may list its collections or reset it.
    """

    def __init__(self) -> None:
        system = System(Settings(anonymized_telemetry=False, is_persistent=False))
        self._server = system.instance(ServerAPI)  # type: ignore[type-abstract]
        system.start()

    def get_or_create_collection(
        self, name: str, configuration: Any, embedding_function: None
    ) -> Collection:
        model = self._server.get_or_create_collection(name, configuration=configuration)
        return Collection(self._server, model, embedding_function)

    def delete_collection(self, name: str) -> None:
        self._server.delete_collection(name)


@cache
def _memory_client() -> Any:
    return _MemoryClient()


def _delete(folder: Path) -> None:
    """Delete the index, unless something else has come to share its folder."""
    others = [file.name for file in folder.iterdir() if not _CHROMAS_FILE.fullmatch(file.name)]
    uri = f"{(folder / _DATABASE).as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:  # if not damaged
        found = db.execute("SELECT name FROM collections WHERE name != ?", [_COLLECTION])
        others += [f"the collection {name}" for (name,) in found]
    if others:
        raise StoreError(
            f"the store must rebuild {folder}, which also holds {others[0]}: "
            "move that folder elsewhere, and index again"
        )
    shutil.rmtree(folder)


def _forget(folder: Path) -> None:
    """Drop a client that failed to start from Chroma's cache, so that the folder can open again."""
    # Private: the public `clear_system_cache` would also break the clients of all other folders.
    with suppress(ImportError):
        from chromadb.api.shared_system_client import SharedSystemClient

        for name in ("_identifier_to_system", "_identifier_to_refcount"):
            getattr(SharedSystemClient, name, {}).pop(str(folder), None)
