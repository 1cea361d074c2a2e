"""A corpus as a LangChain retriever."""

from collections.abc import Iterable
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor

from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.fingerprint import Fingerprint
from selfrag_graph.corpus.corpus import Corpus


class CorpusRetriever(BaseRetriever):
    corpus: Corpus
    k: int
    filter: Filter | None

    def current(self, passages: Iterable[Passage], filter: Filter | None = None) -> list[Passage]:
        """Keep the passages that the store still holds unchanged, and that the filter allows."""
        allowed, passages = compile_filter(self._narrowed(filter) or {}), list(passages)
        with self.corpus._store.reading() as catalog:

            def is_current(passage: Passage) -> bool:
                numbers = catalog.numbers(passage.id, passage.start + passage.repeated)
                stored = (Passage.model_validate(catalog.document(number)) for number in numbers)
                held = (passage.text, passage.section, passage.metadata)
                return held in ((each.text, each.section, each.metadata) for each in stored)

            return [each for each in passages if allowed(each.metadata) and is_current(each)]

    def fingerprint(self, filter: Filter | None = None) -> Fingerprint:
        """Describe the text that it can find, for a certificate."""
        return self.corpus._fingerprints.under(self._narrowed(filter))

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: Any = None,
        k: int | None = None,
        filter: Filter | None = None,
    ) -> list[Document]:
        k = self.k if k is None else k
        return self.corpus.search(query, k=k, filter=self._narrowed(filter))

    async def _aget_relevant_documents(self, query: str, **options: Any) -> list[Document]:
        # LangChain's own version would drop `k` and `filter`.
        return await run_in_executor(None, self._get_relevant_documents, query, **options)

    def _narrowed(self, filter: Filter | None) -> Filter | None:
        return {"$and": [self.filter or {}, filter or {}]} if self.filter or filter else None
