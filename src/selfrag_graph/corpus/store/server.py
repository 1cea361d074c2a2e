"""A store on a Chroma server, shared by processes that know only its URL.

Chroma has no transactions, locks or keyword ranking, but `add` keeps the first record of an id.
That makes a log: each record is one document's new version, or its removal, and its id is its
position. A writer that loses a position to another tries the next. Each process replays the log
into a catalog of its own, in memory. A record is emptied once a later one replaces it.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any
from urllib.parse import unquote, urlsplit

import chromadb
import httpx
from chromadb.api import ClientAPI
from chromadb.config import Settings
from chromadb.errors import ChromaError, NotFoundError
from fasteners import ReaderWriterLock
from langchain_core.utils.iter import batch_iterate

from selfrag_graph.corpus.records import Chunk, Entry, Version
from selfrag_graph.corpus.store.base import Change
from selfrag_graph.corpus.store.catalog import FORMAT, Catalog, Mask
from selfrag_graph.corpus.store.chroma import ChromaStore
from selfrag_graph.corpus.store.tables import Vector
from selfrag_graph.corpus.store.vectors import Vectors
from selfrag_graph.errors import InputError, StoreError
from selfrag_graph.models.providers import without_secrets

_SETTINGS = "settings"
_PAGE = 200
_TIMEOUT = httpx.Timeout(120, connect=10)


class ServerStore(ChromaStore):
    """`http://host:8000`, or `http://host:8000#name` for one of several stores on a server."""

    def __init__(self, url: str) -> None:
        self._client, self._prefix = _connect(url)
        super().__init__(shown(url), ReaderWriterLock())
        self._position = 0
        """The position of the first record that hasn't been replayed."""
        self._latest: dict[str, int] = {}
        """For each document, the position of its record."""
        self._replaced: set[int] = set()
        self._released: set[str] = set()
        """Records and vectors that may be garbage. Whichever process writes next clears them."""

    def _open(self, create: bool) -> bool:
        name, own = f"{self._prefix}-log", {"format": FORMAT}
        with self._reporting():
            if create:
                self._client.get_or_create_collection(name, metadata=own, embedding_function=None)
            try:
                self._log: Any = self._client.get_collection(name, embedding_function=None)
            except NotFoundError:
                return False
            self._check_format((self._log.metadata or {}).get("format"), FORMAT)
            self._vectors = Vectors(self._client, f"{self._prefix}-vectors")
            self._open_catalog(None)
        return True

    @contextmanager
    def _reading(self) -> Iterator[Catalog]:
        with self._reporting():
            self._refresh()
        with self._snapshot() as catalog:
            yield catalog

    def stored_vectors(self, vector_ids: Iterable[str]) -> dict[str, Vector]:
        with self._reporting():
            return self._vectors.get(list(vector_ids))

    def commit(self, change: Change) -> None:
        with self._reporting(), self._lock.write_lock():
            if change.embedder:
                self._add({_SETTINGS: _packed(change.embedder)})
                self.check_embedder(_unpacked(self._get([_SETTINGS])[_SETTINGS]), change.embedder)
            self._replay()
            with self._transaction() as catalog:
                change.check(catalog)
            self._put_missing(change.vectors)
            records = [[version.entry.key, *version] for version in change.versions]
            self._append([_packed(r) for r in [*records, *([key] for key in change.removed)]])
            dropped = self._clear_garbage()
            # Another writer may have dropped a vector just as this one came to need it, or the
            # other way round. Whichever of the two gets here later sees that, and puts it back.
            self._replay()
            touched = dropped | change.vectors
            with self._transaction() as catalog:
                needed = touched.keys() - catalog.unused(touched)
                self._put_missing({id: touched[id] for id in needed})

    def _refresh(self) -> None:
        if self._log.get([str(self._position)], include=[])["ids"]:
            with self._lock.write_lock():
                self._replay()

    def _index(self, catalog: Catalog) -> Vectors:
        return self._vectors

    def _nearest_among(
        self, catalog: Catalog, vector: Vector, count: int, allowed: Mask | None
    ) -> list[str]:
        return self._vectors.nearest_among(vector, count, catalog.vector_ids(allowed))

    def _append(self, records: list[str]) -> None:
        while records:
            wanted = {str(at): record for at, record in enumerate(records[:_PAGE], self._position)}
            self._add(wanted)
            won = self._get(list(wanted))
            records = [r for at, r in wanted.items() if won.get(at) != r] + records[_PAGE:]
            self._replay()

    def _replay(self) -> None:
        while True:
            ids = [str(self._position + n) for n in range(_PAGE)]
            page = self._get(ids)
            if not (records := [page[id] for id in takewhile(page.__contains__, ids)]):
                return
            keys = {}
            with self._transaction("IMMEDIATE") as catalog:
                if "embedder" not in catalog.settings():
                    for settings in self._get([_SETTINGS]).values():
                        catalog.remember(_unpacked(settings))
                for at, record in enumerate(records, self._position):
                    if record:
                        keys[at], *version = _unpacked(record)
                        versions = [_version(*version)] if version else []
                        self._released |= catalog.change(versions, [keys[at]])
                catalog.remember({"revision": str(self._position + len(records))})
            for at, key in keys.items():
                if key in self._latest:
                    self._replaced.add(self._latest[key])
                self._latest[key] = at
            self._position += len(records)

    def _clear_garbage(self) -> dict[str, Vector]:
        """Drop what no document needs any more. Returns the vectors that were dropped."""
        with self._transaction() as catalog:
            dropped = self._vectors.get(catalog.unused(self._released))
        self._vectors.remove(dropped)
        for batch in batch_iterate(_PAGE, map(str, self._replaced)):
            self._log.update(batch, metadatas=[{"record": ""}] * len(batch))
        self._released, self._replaced = set(), set()
        return dropped

    def _put_missing(self, vectors: dict[str, Vector]) -> None:
        lacking = vectors.keys() - self._vectors.present(vectors)
        self._vectors.put((id, vectors[id]) for id in sorted(lacking))

    def _add(self, records: dict[str, str]) -> None:
        # Chroma wants a vector for each. As metadata, a record escapes its slow full-text index.
        places = [[float(zlib.crc32(id.encode()) % 2**20)] for id in records]
        self._log.add(list(records), places, [{"record": record} for record in records.values()])

    def _get(self, ids: list[str]) -> dict[str, str]:
        got = self._log.get(ids, include=["metadatas"])
        return {id: held["record"] for id, held in zip(got["ids"], got["metadatas"], strict=True)}


def _connect(url: str) -> tuple[ClientAPI, str]:
    """Return a client, and the prefix of the store's collections on the server."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError
    except (ValueError, KeyError):
        raise InputError(
            "a store's URL is postgresql://USER@HOST/DATABASE, or http://HOST:PORT for Chroma"
        ) from None
    if not re.fullmatch(r"[\w-]{0,100}", parts.fragment, re.ASCII):
        raise InputError(f"the store's name {parts.fragment!r} may have letters, digits, - and _")
    base, headers = without_secrets(url).rstrip("/"), {}
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    try:
        # Chroma's client has no timeout, and its first requests come before one can be set.
        httpx.get(f"{base}/api/v2/heartbeat", headers=headers, timeout=10).raise_for_status()
        settings = Settings(anonymized_telemetry=False)
        client = chromadb.HttpClient(base, port, parts.scheme == "https", headers, settings)
    except (httpx.HTTPError, ChromaError, ValueError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise StoreError(
            f"can't reach a Chroma server at {base} ({cause}): start one with chroma run"
        ) from None
    with suppress(AttributeError):  # private: Chroma has no setting for a timeout
        client._server._session.timeout = _TIMEOUT  # type: ignore[attr-defined]
    return client, "-".join(filter(None, ["selfrag", parts.fragment]))


def shown(url: str) -> str:
    return "#".join(filter(None, [without_secrets(url), urlsplit(url).fragment]))


def _packed(value: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(value).encode())).decode()


def _unpacked(record: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(record)))


def _version(entry: list[Any], metadata: dict[str, Any], chunks: list[list[Any]]) -> Version:
    return Version(Entry(*entry), metadata, [Chunk(*chunk) for chunk in chunks])
