"""The dense index: a Chroma collection, holding one vector per distinct chunk."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from chromadb.api import ClientAPI
from chromadb.errors import InternalError
from langchain_core.utils.iter import batch_iterate
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from selfrag_graph.corpus.store.tables import Vector

# Half the default `ef_construction` builds a third faster, and costs 0.002 of recall.
_CONFIGURATION: Any = {"hnsw": {"space": "cosine", "ef_search": 200, "ef_construction": 50}}
# Well within what Chroma takes at once, and what its server takes in one request.
_BATCH = 1000

# A read on a server fails if it races with the first write, or with the removal of one of its ids.
_retry_on_race = retry(
    retry=retry_if_exception_type(InternalError),
    stop=stop_after_attempt(6),
    wait=wait_random_exponential(0.1),
    reraise=True,
)


class Vectors:
    def __init__(self, client: ClientAPI, name: str) -> None:
        self._collection: Any = client.get_or_create_collection(
            name, configuration=_CONFIGURATION, embedding_function=None
        )

    def count(self) -> int:
        return int(self._collection.count())

    def put(self, vectors: Iterable[tuple[str, Vector]]) -> None:
        for batch in batch_iterate(_BATCH, vectors):
            self._collection.upsert([id for id, _ in batch], np.array([v for _, v in batch]))

    def remove(self, ids: Iterable[str]) -> None:
        for batch in batch_iterate(_BATCH, ids):
            self._collection.delete(batch)

    @_retry_on_race
    def get(self, ids: Collection[str]) -> dict[str, Vector]:
        """Fetch vectors by id, leaving out the ids that aren't there."""
        found: dict[str, Vector] = {}
        for batch in batch_iterate(_BATCH, self.present(ids)):
            got = self._collection.get(batch, include=["embeddings"])
            found.update(zip(got["ids"], np.array(got["embeddings"], np.float32), strict=True))
        return found

    def present(self, ids: Iterable[str]) -> list[str]:
        batches = batch_iterate(_BATCH, ids)
        return [id for batch in batches for id in self._collection.get(batch, include=[])["ids"]]

    def nearest(self, vector: Vector, count: int) -> list[str]:
        return list(self._collection.query([vector], n_results=count, include=[])["ids"][0])

    @_retry_on_race
    def nearest_among(self, vector: Vector, count: int, ids: list[str]) -> list[str]:
        def query(batch: list[str]) -> list[tuple[float, str]]:
            got = self._collection.query(
                [vector], ids=batch, n_results=count, include=["distances"]
            )
            return list(zip(got["distances"][0], got["ids"][0], strict=True))

        found: list[tuple[float, str]] = []
        for batch in batch_iterate(10 * _BATCH, ids):
            try:
                found += query(batch)
            except InternalError:  # one of them is gone
                found += query(present) if (present := self.present(batch)) else []
        return [id for _, id in sorted(found)[:count]]
