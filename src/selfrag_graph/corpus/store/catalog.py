"""A store's documents, chunks and keyword index, in SQLite."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from selfrag_graph.corpus.records import Version
from selfrag_graph.corpus.store.tables import Tables, Vector
from selfrag_graph.text.words import query_words

Mask = NDArray[np.bool_]
"""For each chunk's number, whether it may be found."""

FORMAT = 2

SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE documents (
    key TEXT PRIMARY KEY, id TEXT, source TEXT, fingerprint TEXT, file TEXT, root TEXT,
    metadata TEXT
);
CREATE INDEX documents_by_id ON documents (id);
CREATE INDEX documents_by_file ON documents (file);
CREATE INDEX documents_by_root ON documents (root);
CREATE TABLE receipts (file TEXT PRIMARY KEY, receipt TEXT);
CREATE TABLE chunks (
    number INTEGER PRIMARY KEY, document TEXT, vector TEXT,
    text TEXT, start INTEGER, section TEXT, header TEXT, page INTEGER
);
CREATE INDEX chunks_by_document ON chunks (document);
CREATE INDEX chunks_by_vector ON chunks (vector);
CREATE TABLE vectors (id TEXT PRIMARY KEY, data BLOB);
CREATE VIRTUAL TABLE keywords USING fts5(text, tokenize = 'porter unicode61');
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_IN_JSON = "IN (SELECT value FROM json_each(?))"


def uri_of(file: PurePath, options: str) -> str:
    """Name a file for SQLite. `Path.as_uri` gives a network path a host, which SQLite refuses."""
    path = quote(os.fsencode(file.as_posix()), safe="/:")
    return f"file://{path if path.startswith('/') else '/' + path}?{options}"


class Catalog(Tables):
    """Reads and writes the catalog within one transaction."""

    # SQLite's JSON ends a string at a NUL, so `_list` escapes it.
    _IN_LIST = """IN (SELECT replace(replace(value, char(1, 1), char(0)), char(1, 2), char(1))
        FROM json_each(?))"""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def change(self, versions: Iterable[Version], removed: Iterable[str]) -> set[str]:
        """Replace and remove documents. Returns the vectors that their old chunks had."""
        before: set[str] = set()
        for key in removed:
            before |= self._remove(key)
        for version in versions:
            before |= self._remove(version.entry.key)
            self._insert(version)
        return before

    def vectors(self, ids: Iterable[str] | None = None) -> Iterator[tuple[str, Vector]]:
        """Yield the stored vectors that have these ids, or all of them."""
        where, given = ("", []) if ids is None else (f"WHERE id {_IN_JSON}", [json.dumps([*ids])])
        for id, data in self._db.execute(f"SELECT id, data FROM vectors {where}", given):
            yield id, np.frombuffer(data, "<f4")

    def vector_count(self) -> int:
        return int(self._column("SELECT count(*) FROM vectors")[0])

    def matrices(self, allowed: Mask | None) -> Iterator[tuple[tuple[str, ...], Vector]]:
        """Yield the ids and vectors of the allowed chunks, some thousands at a time."""
        where, given = "", []
        if allowed is not None:
            where = f"WHERE id IN (SELECT vector FROM chunks WHERE number {_IN_JSON})"
            given = [json.dumps(np.flatnonzero(allowed).tolist())]
        found = self._db.execute(f"SELECT id, data FROM vectors {where}", given)
        while rows := found.fetchmany(2000):
            ids, data = zip(*rows, strict=True)
            yield ids, np.frombuffer(b"".join(data), "<f4").reshape(len(ids), -1)

    def keep_vectors(self, new: Mapping[str, Vector], unused: Iterable[str]) -> None:
        rows = ((id, vector.astype("<f4").tobytes()) for id, vector in new.items())
        self._db.executemany("INSERT INTO vectors VALUES (?, ?)", rows)
        self._db.execute(f"DELETE FROM vectors WHERE id {_IN_JSON}", [json.dumps([*unused])])

    def vector_ids(self, allowed: Mask | None) -> list[str]:
        if allowed is None:
            return self._column("SELECT DISTINCT vector FROM chunks")
        numbers = json.dumps(np.flatnonzero(allowed).tolist())
        return self._column(f"SELECT DISTINCT vector FROM chunks WHERE number {_IN_JSON}", numbers)

    def metadata_by_chunk(self) -> Iterator[tuple[list[int], str]]:
        """Yield the numbers of each document's chunks, and its metadata."""
        numbers = "SELECT json_group_array(number) FROM chunks WHERE document = key"
        found = self._db.execute(f"SELECT ({numbers}), metadata FROM documents")
        return ((json.loads(chunks), metadata) for chunks, metadata in found)

    def matching(self, query: str, count: int, allowed: Mask | None) -> list[int]:
        """Find the chunks that share a word with the query, best BM25 score first."""
        wanted = " OR ".join(f'"{word}"' for word in query_words(query))
        ranked = """SELECT rowid FROM keywords
            WHERE keywords MATCH ?1 AND (?2 IS NULL OR substr(?2, rowid + 1, 1) = x'01')
            ORDER BY bm25(keywords), rowid LIMIT ?3"""
        mask = None if allowed is None else allowed.tobytes()
        return self._column(ranked, wanted, mask, count) if wanted else []

    def with_vectors(self, vector_ids: list[str], allowed: Mask | None) -> list[int]:
        """Find the chunks that have these vectors, in the vectors' order."""
        [found] = self._column(  # as one row: each row fetched lets other threads cut in
            "SELECT json_group_array(json_array(ids.key, number)) "
            "FROM json_each(?) AS ids JOIN chunks ON vector = ids.value",
            json.dumps(vector_ids),
        )
        return [n for _, n in sorted(json.loads(found)) if allowed is None or allowed[n]]

    def holds(self, version: Version) -> bool:
        stored = self._db.execute(
            "SELECT vector, start, (SELECT text FROM keywords WHERE rowid = number) FROM chunks "
            "WHERE document = ? ORDER BY number",
            [version.entry.key],
        )
        return stored.fetchall() == [(id, c.start, words) for c, id, words in version.indexed()]

    def _insert(self, version: Version) -> None:
        entry, metadata, _ = version
        self._db.execute(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?, ?)", [*entry, json.dumps(metadata)]
        )
        for chunk, vector, words in version.indexed():
            number = self._db.execute(
                "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", [entry.key, vector, *chunk]
            ).lastrowid
            self._db.execute("INSERT INTO keywords (rowid, text) VALUES (?, ?)", [number, words])

    def _remove(self, key: str) -> set[str]:
        own = "FROM chunks WHERE document = ?"
        chunks = self._db.execute(f"SELECT number, vector {own}", [key]).fetchall()
        self._db.executemany("DELETE FROM keywords WHERE rowid = ?", [[n] for n, _ in chunks])
        self._db.execute(f"DELETE {own}", [key])
        file = "SELECT file FROM documents WHERE key = ?"
        self._db.execute(f"DELETE FROM receipts WHERE file = ({file})", [key])
        self._db.execute("DELETE FROM documents WHERE key = ?", [key])
        return {vector for _, vector in chunks}

    def _list(self, values: Iterable[str]) -> str:
        return json.dumps([each.replace("\1", "\1\2").replace("\0", "\1\1") for each in values])

    def _rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        return self._db.execute(sql, parameters)

    def _write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._db.executemany(sql, rows)
