"""The tables of documents and chunks, in the SQL that SQLite and Postgres share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from langchain_core.documents import Document
from numpy.typing import NDArray

from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.base.passage import CHUNK
from selfrag_graph.corpus.records import Chunk, Entry, Version, fields_in

Vector = NDArray[np.float32]

CHUNKS = "chunks JOIN documents ON documents.key = chunks.document"
_ENTRIES = f"SELECT {', '.join(Entry._fields)} FROM documents"


class Tables(ABC):
    """Reads and writes a store's tables within one transaction."""

    _IN_LIST: str
    """The SQL that tests whether a value is in a `_list`."""

    @abstractmethod
    def holds(self, version: Version) -> bool:
        """Tell whether a stored document is cut, embedded and indexed as it would be now."""

    @abstractmethod
    def _list(self, values: Iterable[str]) -> Any:
        """Make one parameter of many values."""

    @abstractmethod
    def _rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Run a query, which has a `?` for each parameter."""

    @abstractmethod
    def _write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement once for each row."""

    def settings(self) -> dict[str, str]:
        return dict(self._rows("SELECT name, value FROM settings"))

    def remember(self, settings: Mapping[str, str]) -> None:
        replace = "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self._write(f"INSERT INTO settings VALUES (?, ?) {replace}", settings.items())

    def entries(self, column: str, values: Iterable[str]) -> list[Entry]:
        """Find the documents whose `column` (key, id or root) has one of these values."""
        rows = self._rows(f"{_ENTRIES} WHERE {column} {self._IN_LIST}", [self._list(values)])
        return list(map(Entry._make, rows))

    def entries_under(self, path: str) -> list[Entry]:
        """Find the documents of a file, or of the files below a folder."""
        folder = path.rstrip("/")
        where = "file = ? OR (file >= ? AND file < ?)"  # "0" is the character after "/"
        rows = self._rows(f"{_ENTRIES} WHERE {where}", [path, f"{folder}/", f"{folder}0"])
        return list(map(Entry._make, rows))

    def metadata(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        found = f"SELECT key, metadata FROM documents WHERE key {self._IN_LIST}"
        rows = self._rows(found, [self._list(keys)])
        return {key: fields_in(json.loads(stored)) for key, stored in rows}

    def allowed(self, entries: list[Entry], filter: Filter | None) -> list[Entry]:
        allows = compile_filter({} if filter is None else filter)
        metadata = self.metadata(entry.key for entry in entries)
        return [entry for entry in entries if allows(metadata[entry.key])]

    def version(self, entry: Entry) -> Version:
        [metadata] = self._column("SELECT metadata FROM documents WHERE key = ?", entry.key)
        chunks = f"SELECT {', '.join(Chunk._fields)} FROM chunks WHERE document = ? ORDER BY start"
        found = map(Chunk._make, self._rows(chunks, [entry.key]))
        return Version(entry, json.loads(metadata), list(found))

    def roots(self) -> list[str]:
        return self._column("SELECT DISTINCT root FROM documents WHERE root IS NOT NULL")

    def receipts(self, files: Iterable[str]) -> dict[str, str]:
        found = f"SELECT file, receipt FROM receipts WHERE file {self._IN_LIST}"
        return dict(self._rows(found, [self._list(files)]))

    def keep_receipts(self, receipts: Mapping[str, str]) -> None:
        replace = "ON CONFLICT (file) DO UPDATE SET receipt = excluded.receipt"
        self._write(f"INSERT INTO receipts VALUES (?, ?) {replace}", receipts.items())

    def listing(self, filter: Filter | None) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each allowed document's key, and its id, source, number of chunks and metadata."""
        allows = compile_filter({} if filter is None else filter)
        for key, id, source, chunks, stored in self._rows(
            "SELECT key, id, source, (SELECT count(*) FROM chunks WHERE document = key), metadata "
            "FROM documents ORDER BY source NULLS FIRST, id, key"
        ):
            if allows(metadata := fields_in(json.loads(stored))):
                yield key, {"id": id, "source": source, "chunks": chunks, "metadata": metadata}

    def versions(self, filter: Filter | None) -> Iterator[Version]:
        """Yield the allowed documents, in the order of their keys."""
        return map(self.version, sorted(self.entries("key", dict(self.listing(filter)))))

    def unused(self, vector_ids: Iterable[str]) -> set[str]:
        """Keep the vector ids that no chunk refers to."""
        ids = set(vector_ids)
        used = f"SELECT vector FROM chunks WHERE vector {self._IN_LIST}"
        return ids - set(self._column(used, self._list(ids)))

    def numbers(self, id: str | None = None, start: int = 0) -> list[int]:
        """List the numbers of all chunks, or of those at offset `start` in document `id`."""
        if id is None:
            return self._column("SELECT number FROM chunks ORDER BY document, start")
        return self._column(f"SELECT number FROM {CHUNKS} WHERE id = ? AND start = ?", id, start)

    def document(self, number: int, score: float = 0.0) -> Document:
        [(id, metadata, text, start, section, header, page)] = self._rows(
            f"SELECT id, metadata, text, start, section, header, page FROM {CHUNKS} "
            "WHERE number = ?",
            [number],
        )
        place = {"start": start - len(header), "section": section, "score": score}
        own = {CHUNK: place | ({"repeated": len(header)} if header else {})}
        paged = {} if page is None else {"page": page}
        return Document(
            header + text, id=id, metadata=fields_in(json.loads(metadata)) | paged | own
        )

    def _column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self._rows(sql, parameters)]
