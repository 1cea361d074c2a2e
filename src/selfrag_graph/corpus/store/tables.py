"""The tables of documents and chunks, in the SQL that SQLite and Postgres share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.corpus.excerpts import NEIGHBOURS, Found
from selfrag_graph.corpus.records import MARK, Chunk, Entry, Version, fields_in

Vector = NDArray[np.float32]

_CHUNK = ", ".join(Chunk._fields)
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
        return {key: fields_in(stored) for key, stored in self._stored_metadata(keys).items()}

    def allowed(self, entries: list[Entry], filter: Filter | None) -> list[Entry]:
        allows = compile_filter({} if filter is None else filter)
        metadata = self.metadata(entry.key for entry in entries)
        return [entry for entry in entries if allows(metadata[entry.key])]

    def version(self, entry: Entry) -> Version:
        [metadata] = self._column("SELECT metadata FROM documents WHERE key = ?", entry.key)
        chunks = f"SELECT {_CHUNK} FROM chunks WHERE document = ? ORDER BY start"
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
            if not key.startswith(MARK) and allows(metadata := fields_in(json.loads(stored))):
                yield key, {"id": id, "source": source, "chunks": chunks, "metadata": metadata}

    def versions(self, filter: Filter | None) -> Iterator[Version]:
        """Yield the allowed documents, in the order of their keys."""
        return map(self.version, sorted(self.entries("key", dict(self.listing(filter)))))

    def unused(self, vector_ids: Iterable[str]) -> set[str]:
        """Keep the vector ids that no chunk refers to."""
        ids = set(vector_ids)
        used = f"SELECT vector FROM chunks WHERE vector {self._IN_LIST}"
        return ids - set(self._column(used, self._list(ids)))

    def found(self, scores: Mapping[int, float]) -> list[Found]:
        """Fetch chunks by number, each with its neighbours, or in a table its whole document."""
        # A document's chunks have consecutive numbers.
        near = {n: range(n - NEIGHBOURS, n + NEIGHBOURS + 1) for n in scores}
        numbers = ", ".join(map(str, {-1}.union(*near.values())))
        rows = f"SELECT number, document, {_CHUNK} FROM chunks WHERE number IN ({numbers})"
        chunks = {number: (key, Chunk(*chunk)) for number, key, *chunk in self._rows(rows)}
        keys = {chunks[number][0] for number in scores}
        entries, whole = (
            {entry.key: entry for entry in self.entries("key", keys)},
            cache(self.version),
        )
        metadata, found = self._stored_metadata(keys), []
        for number, score in scores.items():
            key, chunk = chunks[number]
            own = [chunks[n][1] for n in near[number] if n in chunks and chunks[n][0] == key]
            version = Version(entries[key], metadata[key], own)
            if any(each.header for each in own):
                version = whole(entries[key])
            found.append(Found(version, version.chunks.index(chunk), score))
        return found

    def _stored_metadata(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        found = f"SELECT key, metadata FROM documents WHERE key {self._IN_LIST}"
        return {key: json.loads(stored) for key, stored in self._rows(found, [self._list(keys)])}

    def _column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self._rows(sql, parameters)]
