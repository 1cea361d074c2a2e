"""A store's documents, chunks, vectors and word counts, in Postgres."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from selfrag_graph.base.passage import digest
from selfrag_graph.corpus.records import Version, fields_in
from selfrag_graph.corpus.store.postgres.connections import Connection
from selfrag_graph.corpus.store.postgres.filters import fields_of
from selfrag_graph.corpus.store.tables import Tables, Vector

_INSERT_CHUNK = """INSERT INTO chunks
    (document, vector, text, start, section, header, page, length, keywords_digest, keywords)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, to_tsvector('stems', ?))"""
# Adds the chunks of some documents to the counts that BM25 needs, or with a sign of -1 takes them
# off. Returns the words that no chunk has any more.
_COUNT = """
WITH own AS (SELECT keywords, length FROM chunks WHERE document = ANY(%(keys)s)),
totals AS (
    UPDATE store SET
        chunks = chunks + %(sign)s * (SELECT count(*) FROM own),
        words = words + %(sign)s * (SELECT coalesce(sum(length), 0) FROM own)
),
counted AS (
    INSERT INTO words
    SELECT word, %(sign)s * count(*) FROM own, unnest(tsvector_to_array(keywords)) word GROUP BY 1
    ON CONFLICT (word) DO UPDATE SET chunks = words.chunks + excluded.chunks
    RETURNING word, chunks
)
SELECT word FROM counted WHERE chunks = 0
"""
_SMALLEST_ANALYSED = 256


class PostgresCatalog(Tables):
    _IN_LIST = "= ANY(?)"

    def __init__(self, db: Connection) -> None:
        self.db = db

    def size(self) -> int:
        """Count the chunks."""
        return int(self._column("SELECT chunks FROM store")[0])

    def holds(self, version: Version) -> bool:
        stored = "SELECT vector, start, keywords_digest FROM chunks WHERE document = ?"
        return list(self._rows(f"{stored} ORDER BY number", [version.entry.key])) == [
            (id, chunk.start, digest(words)) for chunk, id, words in version.indexed()
        ]

    def vectors(self, ids: Iterable[str]) -> dict[str, Vector]:
        rows = self._rows("SELECT id, data::text FROM vectors WHERE id = ANY(?)", [[*ids]])
        return {id: np.array(json.loads(data), np.float32) for id, data in rows}

    def change(
        self, versions: list[Version], removed: list[str], vectors: Mapping[str, Vector]
    ) -> None:
        """Replace and remove documents, and keep only the vectors that their chunks have."""
        size, new = self.size(), sorted(self.unused(vectors))
        latest = {version.entry.key: version for version in versions}
        released = self._remove([*removed, *latest])
        self._insert(latest)
        self._write("INSERT INTO vectors VALUES (?, ?)", ((id, unit(vectors[id])) for id in new))
        self._rows("DELETE FROM vectors WHERE id = ANY(?)", [[*self.unused(released)]])
        # The planner needs statistics as the store doubles, and autovacuum comes a minute late.
        if self.size().bit_length() > max(size, _SMALLEST_ANALYSED).bit_length():
            self._rows("ANALYZE (SKIP_LOCKED) documents, chunks, vectors, words")

    def _insert(self, versions: Mapping[str, Version]) -> None:
        documents, rows = [], []
        for key, version in versions.items():
            entry, metadata, _ = version
            stored = json.dumps(metadata)
            documents.append([*entry, stored, fields_of(fields_in(json.loads(stored)))])
            # Whether Postgres lowers letters beyond ASCII depends on the database's locale.
            rows += [
                [key, vector, *chunk, len(words.split()), digest(words), words.lower()]
                for chunk, vector, words in version.indexed()
            ]
        self._write("INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", documents)
        self._write(_INSERT_CHUNK, rows)
        self.db.execute(_COUNT, {"keys": [*versions], "sign": 1})

    def _remove(self, keys: list[str]) -> list[str]:
        """Return the vectors that the documents' chunks had."""
        gone = [word for (word,) in self.db.execute(_COUNT, {"keys": keys, "sign": -1})]
        self._rows("DELETE FROM words WHERE word = ANY(?)", [gone])
        files = self._column("DELETE FROM documents WHERE key = ANY(?) RETURNING file", keys)
        self._rows("DELETE FROM receipts WHERE file = ANY(?)", [files])
        return self._column("DELETE FROM chunks WHERE document = ANY(?) RETURNING vector", keys)

    def _list(self, values: Iterable[str]) -> list[str]:
        """Leave out what isn't Unicode, as a file's name may not be: nothing stored equals it."""
        return [each for each in values if each == each.encode(errors="replace").decode()]

    def _rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        return self.db.execute(sql.replace("?", "%s"), parameters)

    def _write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.db.cursor().executemany(sql.replace("?", "%s"), rows)


def unit(vector: Vector) -> str:
    """Write a vector for pgvector, with length 1, so that an inner product is a cosine."""
    exact = vector.astype(float)
    return str((exact / (np.linalg.norm(exact) or 1)).astype(np.float32).tolist())
