"""Run Chroma inside this process."""

import re
import shutil
import sqlite3
import threading
import weakref
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import chromadb
from chromadb.config import Settings

from selfrag_graph.corpus.store.catalog import uri_of
from selfrag_graph.corpus.store.vectors import Vectors
from selfrag_graph.errors import StoreError

_COLLECTION = "chunks"
_DATABASE = "chroma.sqlite3"
_CHROMAS_FILE = re.compile(rf"{_DATABASE}(-\w+)?|[0-9a-f-]{{36}}|\.DS_Store")
_OPENING = threading.RLock()


def open_index(folder: Path, owner: object, close_last: Any, empty: bool) -> tuple[Vectors, Any]:
    """Start a client, which lasts as long as `owner`. Returns its index, and what closes it."""
    with _OPENING:
        close_last()
        if empty and folder.exists():
            _delete(folder)
        try:
            client: Any = chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False))
        except Exception:
            _forget(folder)
            raise
        close = weakref.finalize(owner, client.close)
        close.atexit = False
        return Vectors(client, _COLLECTION), close


def _delete(folder: Path) -> None:
    """Delete the index, unless something else has come to share its folder."""
    others = [file.name for file in folder.iterdir() if not _CHROMAS_FILE.fullmatch(file.name)]
    uri = uri_of(folder / _DATABASE, "mode=rw")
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
