"""Give `k` and a filter to a vector store's retriever, and never let the filter cut it short."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.vectorstores import VectorStore, VectorStoreRetriever

from selfrag_graph.base.filters import NOTHING, Filter, compile_filter, parse_filter, restricts
from selfrag_graph.base.passage import plain_json
from selfrag_graph.retrievers.classes import is_a, is_builtin, searches_as
from selfrag_graph.retrievers.options import takes_any, with_options
from selfrag_graph.retrievers.query import Query, UnfitFilter
from selfrag_graph.retrievers.store_filters import FAISS, is_exact, is_known, native_filter

Search = Runnable[str, Any]

_DEFAULT_FETCH_K = 20  # LangChain's
_NEAREST_CHECKED = 100


def searches_a_store(retriever: BaseRetriever) -> bool:
    """Whether its `search_kwargs` go to its `vectorstore`, as `ParentDocumentRetriever`'s do."""
    return is_builtin(retriever) and is_a(
        retriever, "langchain_core.VectorStoreRetriever", "langchain_classic.MultiVectorRetriever"
    )


def store_search(retriever: Any, query: Query, given: dict[str, Any]) -> Search:
    """Set the query's options on the retriever, beside its own and those its caller has `given`."""
    store, own = retriever.vectorstore, retriever.search_kwargs | given
    own_filter = given.get("filter") or retriever.search_kwargs.get("filter")
    filter = query.filter if restricts(query.filter) else None
    is_plain = isinstance(retriever, VectorStoreRetriever)
    k = (query if is_plain else query._replace(first_stage=True)).k_instead_of(own.get("k"))
    fetch_k = own.get("fetch_k", _DEFAULT_FETCH_K)

    options = given | {"k": k}
    if retriever.search_type == "mmr" and fetch_k < k:
        options["fetch_k"] = k
    if filter:
        if parse_filter(filter) == NOTHING:
            return RunnableLambda(lambda _: [], name="search")
        if not (is_plain or _copies_metadata(retriever)):
            raise UnfitFilter.of(retriever, "what it searches may lack its documents' metadata")
        # The option replaces the store's own filter, so it must include it.
        options["filter"] = native_filter(store, filter, own_filter)

    if searches_as(store, FAISS) and (filter or own_filter):
        # It filters only the nearest `fetch_k`. Filtering them all is slow, so that comes second.
        nearest = _searching(retriever, options | {"fetch_k": max(fetch_k, 4 * k)})
        whole = _searching(retriever, options | {"fetch_k": max(store.index.ntotal, 1)})
        return _IfShort(nearest, k, lambda _: whole)
    search = _searching(retriever, options)
    is_similarity = is_plain and retriever.search_type == "similarity"
    if filter and is_similarity and not is_exact(store, filter):
        wider = {name: own[name] for name in own if name != "filter"}
        wider |= {"k": max(k, _NEAREST_CHECKED)} | ({"filter": own_filter} if own_filter else {})
        # An unknown store may mean something narrower by a filter, so only no hit is suspect.
        enough = k if is_known(store) else 1
        return _IfShort(search, enough, partial(_CrossCheck, store, wider, filter))
    return search


def _copies_metadata(retriever: Any) -> bool:
    """Whether it is a retriever of parents whose children have all their metadata."""
    is_parents = is_a(retriever, "langchain_classic.ParentDocumentRetriever")
    return is_parents and retriever.child_metadata_fields is None


def _searching(retriever: Any, options: dict[str, Any]) -> Search:
    if takes_any(retriever._get_relevant_documents):
        return with_options(retriever, options)
    copy: Search = retriever.model_copy(update={"search_kwargs": retriever.search_kwargs | options})
    return copy


class _IfShort(Runnable[str, Any]):
    """A search, and if it has fewer than `k` hits a second one, which is made from those hits."""

    def __init__(self, first: Search, k: int, second: Callable[[list[Document]], Search]) -> None:
        self._first, self._k, self._second = first, k, second

    def invoke(self, input: str, config: RunnableConfig | None = None, **_: Any) -> Any:
        hits = self._first.invoke(input, config)
        return hits if len(hits) >= self._k else self._second(hits).invoke(input, config)

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **_: Any) -> Any:
        hits = await self._first.ainvoke(input, config)
        return hits if len(hits) >= self._k else await self._second(hits).ainvoke(input, config)


class _CrossCheck(Runnable[str, Any]):
    """Returns `hits`, unless a search without the filter finds one that it should have let through.

    It asks the store itself, so that no callback sees the documents that the filter excludes.
    A store that refuses such a search, as one that demands a tenant does, goes unchecked.
    """

    def __init__(
        self, store: VectorStore, options: dict[str, Any], filter: Filter, hits: list[Document]
    ) -> None:
        self._store, self._options, self._filter, self._hits = store, options, filter, hits

    def invoke(self, input: str, config: RunnableConfig | None = None, **_: Any) -> Any:
        try:
            nearest = self._store.similarity_search(input, **self._options)
        except Exception:
            return self._hits
        return self._checked(nearest)

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **_: Any) -> Any:
        try:
            nearest = await self._store.asimilarity_search(input, **self._options)
        except Exception:
            return self._hits
        return self._checked(nearest)

    def _checked(self, nearest: list[Document]) -> list[Document]:
        allowed, found = compile_filter(self._filter), {hit.page_content for hit in self._hits}
        if any(allowed(plain_json(d.metadata)) and d.page_content not in found for d in nearest):
            raise UnfitFilter.of(self._store, "it left out a document that passes the filter")
        return self._hits
