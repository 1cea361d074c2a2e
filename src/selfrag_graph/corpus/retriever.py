"""A corpus as a LangChain retriever."""

import json
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import Any, Literal

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.fingerprint import Fingerprint
from selfrag_graph.corpus import reranking
from selfrag_graph.corpus.corpus import Corpus
from selfrag_graph.corpus.excerpts import excerpt, read_on
from selfrag_graph.corpus.records import Version
from selfrag_graph.errors import InputError

_FINGERPRINTING = Lock()


class CorpusRetriever(BaseRetriever):
    corpus: Corpus
    k: int
    filter: Filter | None
    plain: bool = False

    @property
    def search_settings(self) -> dict[str, Any]:
        """What decides its hits, apart from the documents. A certificate holds for these."""
        rerank = reranking.VERSION if self.corpus._reranks(self.plain) else False
        return {
            "embedder": self.corpus._embedder().name,
            "rerank": rerank,
            "sections": not self.plain,
        }

    def read(
        self,
        passage: Passage,
        whole: Literal["section", "document"] = "section",
        filter: Filter | None = None,
        most_chars: int = 40_000,
    ) -> list[Passage]:
        """Return a passage's section, with its subsections, or its document, a section at a time.

        What is cut to fit `most_chars` says that it `continues`, and has the passage in it.
        There is nothing to read if the passage is no longer `current`.
        """
        if whole not in ("section", "document"):
            raise InputError(f'what is read whole is a "section" or a "document", not {whole!r}')
        for version, held in self._places(passage, filter):
            return list(map(Passage.model_validate, read_on(version, held, whole, most_chars)))
        return []

    def current(self, passages: Iterable[Passage], filter: Filter | None = None) -> list[Passage]:
        """Keep the passages that the store still holds unchanged, and that the filter allows."""
        return [passage for passage in passages if any(self._places(passage, filter))]

    def _places(self, passage: Passage, filter: Filter | None) -> Iterator[tuple[Version, range]]:
        """Yield each allowed document that holds the passage, and its chunks there."""
        with self.corpus._store.reading() as catalog:
            entries = catalog.allowed(catalog.entries("id", [passage.id]), self._narrowed(filter))
            versions = list(map(catalog.version, entries))
        start, end = passage.start + passage.repeated, passage.start + len(passage.text)
        for version in versions:
            if part := [n for n, chunk in enumerate(version.chunks) if start <= chunk.start < end]:
                now = Passage.model_validate(excerpt(version, held := range(part[0], part[-1] + 1)))
                if all(
                    getattr(now, f) == getattr(passage, f) for f in ("text", "section", "metadata")
                ):
                    yield version, held

    def fingerprint(self, filter: Filter | None = None) -> Fingerprint:
        """Describe the text that it can find, for a certificate, once for each revision."""
        filter, known = self._narrowed(filter), self.corpus._fingerprints
        with self.corpus._store.reading() as catalog, _FINGERPRINTING:
            revision = catalog.settings().get("revision")
            if (key := repr(filter)) not in known or known[key][0] != revision:
                known[key] = revision, Fingerprint.of(_chunks(catalog.versions(filter)))
            return known[key][1]

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: Any = None,
        k: int | None = None,
        filter: Filter | None = None,
    ) -> list[Document]:
        k = self.k if k is None else k
        return self.corpus.search(query, k=k, filter=self._narrowed(filter), plain=self.plain)

    async def _aget_relevant_documents(self, query: str, **options: Any) -> list[Document]:
        # LangChain's own version would drop `k` and `filter`.
        return await run_in_executor(None, self._get_relevant_documents, query, **options)

    def _narrowed(self, filter: Filter | None) -> Filter | None:
        return {"$and": [self.filter or {}, filter or {}]} if self.filter or filter else None


def _chunks(versions: Iterable[Version]) -> Iterator[tuple[str, str, str, str]]:
    for version in versions:
        id, fields = version.entry.id, version.fields
        for chunk in version.chunks:
            yield id, json.dumps(fields), f"{fields.get('title')} > {chunk.section}", chunk.text
