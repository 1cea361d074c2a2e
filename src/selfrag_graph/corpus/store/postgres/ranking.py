"""Rank the chunks that a filter allows, by vector and by keyword, inside Postgres."""

from selfrag_graph.base.filters import EVERYTHING, Filter, parse_filter
from selfrag_graph.corpus.store.postgres.catalog import PostgresCatalog, unit
from selfrag_graph.corpus.store.postgres.filters import condition
from selfrag_graph.corpus.store.postgres.schema import indexed
from selfrag_graph.corpus.store.tables import Vector
from selfrag_graph.text.words import query_words

# Up to this many chunks are compared one by one. Beyond it, the indexes choose which.
_MAX_COMPARED = 2000
# The same under a filter, which makes the indexes slower and less sure.
_MAX_COMPARED_IF_FILTERED = 10_000
# The planner would rather sort large vectors, since it doesn't count the cost of fetching them.
_INDEX_SCAN = """SET LOCAL hnsw.ef_search = 200; SET LOCAL hnsw.iterative_scan = relaxed_order;
    SET LOCAL enable_sort = off"""

# In these queries, OFFSET 0 stops the planner from reordering the steps.
_NEAREST = """
SELECT number FROM (
    SELECT id, data <#> %(vector)s::vector AS distance FROM vectors
    WHERE id IN (SELECT vector FROM chunks WHERE {allowed})
    ORDER BY distance, id LIMIT %(depth)s
) nearest JOIN chunks ON vector = id WHERE {allowed} ORDER BY distance, id, number LIMIT %(depth)s
"""
_NEAR_IN_INDEX = """
SELECT number FROM (
    SELECT id, data <#> %(vector)s::vector AS distance FROM vectors
    WHERE EXISTS (SELECT FROM chunks WHERE vector = vectors.id AND {allowed} OFFSET 0)
    ORDER BY {data} <#> {vector} LIMIT 2 * %(depth)s::bigint
) nearest, LATERAL (SELECT number FROM chunks WHERE vector = id AND {allowed} OFFSET 0) own
ORDER BY distance, id, number LIMIT %(depth)s
"""
_RAREST_FIRST = """
SELECT word, ln((store.chunks - words.chunks + 0.5) / (words.chunks + 0.5))::float8
FROM words, store WHERE word = ANY(tsvector_to_array(to_tsvector('stems', %s)))
ORDER BY words.chunks, word
"""
_HAVING_WORDS = """number = ANY(ARRAY(
    SELECT number FROM unnest(%(searches)s::tsquery[]) search,
    LATERAL (SELECT number FROM chunks WHERE keywords @@ search AND {allowed} OFFSET 0) found
    LIMIT %(most)s
))"""
# Postgres's own `ts_rank` doesn't know that rare words count for more. This is BM25 with SQLite's
# constants. `setweight` marks the query's words in a chunk, and `ts_filter` drops the rest.
_BM25 = """
SELECT number FROM (
    SELECT number, (
        SELECT sum(
            (%(weights)s::float8[])[array_position(%(words)s::text[], lexeme)]
            * cardinality(positions) / (cardinality(positions) + 0.3 + 0.9 * length / mean)
        ) FROM unnest(ts_filter(setweight(keywords, 'A', %(words)s::text[]), ARRAY['a'::"char"]))
    ) AS score
    FROM chunks, (SELECT words::float8 / chunks AS mean FROM store) totals
    WHERE {candidates} OFFSET 0
) scored WHERE score > 0 ORDER BY score DESC, number LIMIT %(depth)s
"""


class Ranking:
    """Finds the numbers of the best `depth` allowed chunks, best first."""

    def __init__(self, catalog: PostgresCatalog, depth: int, filter: Filter | None) -> None:
        self._db, self._depth, self._most = catalog.db, depth, max(depth, _MAX_COMPARED)
        self._allowed = "true"
        """SQL on a row of `chunks`."""
        self._few = catalog.size() <= self._most
        if (clause := parse_filter(filter or {})) != EVERYTHING:
            self._allowed = f"document IN (SELECT key FROM documents WHERE {condition(clause)})"
            most = max(depth, _MAX_COMPARED_IF_FILTERED)
            allowed = f"SELECT number FROM chunks WHERE {self._allowed} LIMIT {most + 1}"
            [(some,)] = self._db.execute(f"SELECT ARRAY({allowed})")
            self._few = len(some) <= most
            if self._few:
                self._allowed = f"number = ANY('{{{','.join(map(str, some))}}}')"

    def by_vector(self, vector: Vector) -> list[int]:
        """Use the index among many chunks, unless it gives up before it has found enough."""
        written = unit(vector)
        if not self._few:
            self._db.execute(_INDEX_SCAN)
            near = _NEAR_IN_INDEX.format(
                allowed=self._allowed,
                data=indexed("data", len(vector)),
                vector=indexed("%(vector)s::vector", len(vector)),
            )
            found = self._numbers(near, vector=written)
            self._db.execute("SET LOCAL enable_sort TO DEFAULT")
            if len(found) == self._depth:
                return found
        return self._numbers(_NEAREST.format(allowed=self._allowed), vector=written)

    def by_keyword(self, query: str) -> list[int]:
        """Score by BM25. Among many chunks, take those with all the words, then the rarest ones."""
        rarity = dict(self._db.execute(_RAREST_FIRST, [" ".join(query_words(query)).lower()]))
        if not rarity:
            return []
        quoted = [f"'{word}'" for word in rarity]  # a word has only letters and digits
        candidates = self._allowed if self._few else _HAVING_WORDS.format(allowed=self._allowed)
        return self._numbers(
            _BM25.format(candidates=candidates),
            words=list(rarity),
            weights=[max(weight, 1e-6) for weight in rarity.values()],
            searches=list(dict.fromkeys([" & ".join(quoted), *quoted])),
        )

    def _numbers(self, sql: str, **parameters: object) -> list[int]:
        rows = self._db.execute(sql, {"depth": self._depth, "most": self._most, **parameters})
        return [number for (number,) in rows.fetchall()]
