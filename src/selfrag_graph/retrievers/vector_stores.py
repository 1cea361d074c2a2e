"""Give `k` and a filter to a vector store's retriever, and never let the filter cut it short."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.vectorstores import VectorStore, VectorStoreRetriever

from selfrag_graph.base.filters import NOTHING, Filter, compile_filter, parse_filter, restricts
from selfrag_graph.base.passage import plain_json
from selfrag_graph.base.sync_async import Steps, Stepwise, call
from selfrag_graph.retrievers.query import Query, UnfitFilter
from selfrag_graph.retrievers.store_filters import (
    FAISS,
    class_name,
    is_exact,
    is_known,
    native_filter,
    searches_as,
)

Search = Runnable[str, Any]
Hits = list[Document]

_DEFAULT_FETCH_K = 20  # LangChain's
_NEAREST_CHECKED = 100


def searches_a_store(retriever: object) -> bool:
    """Whether its `search_kwargs` go to its `vectorstore`, as `ParentDocumentRetriever`'s do."""
    kinds = {*map(class_name, type(retriever).__mro__)}
    return bool(
        kinds & {"langchain_core.VectorStoreRetriever", "langchain_classic.MultiVectorRetriever"}
    )


def store_search(retriever: Any, query: Query, given: dict[str, Any]) -> Search:
    """Set the query's options on the retriever, beside its own and those its caller has `given`."""
    store, own = retriever.vectorstore, retriever.search_kwargs | given
    own_filter = given.get("filter") or retriever.search_kwargs.get("filter")
    filter = query.filter if restricts(query.filter) else None
    is_plain = isinstance(retriever, VectorStoreRetriever)
    k, fetch_k = query.k, own.get("fetch_k", _DEFAULT_FETCH_K)

    def searching(**more: Any) -> Search:
        copy: Search = retriever.model_copy(update={"search_kwargs": options | more})
        return copy

    options = own | {"k": k}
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
        whole = searching(fetch_k=max(store.index.ntotal, 1))
        return _if_short(
            searching(fetch_k=max(fetch_k, 4 * k)), k, lambda text, _: call(whole, text)
        )
    is_similarity = is_plain and retriever.search_type == "similarity"
    if filter and is_similarity and not is_exact(store, filter):
        wider = {name: own[name] for name in own if name != "filter"}
        wider |= {"k": max(k, _NEAREST_CHECKED)} | ({"filter": own_filter} if own_filter else {})
        # An unknown store may mean something narrower by a filter, so only no hit is suspect.
        enough = k if is_known(store) else 1
        return _if_short(searching(), enough, partial(_cross_checked, store, wider, filter))
    return searching()


def _copies_metadata(retriever: Any) -> bool:
    """Whether it is a retriever of parents whose children have all their metadata."""
    is_parents = class_name(type(retriever)) == "langchain_classic.ParentDocumentRetriever"
    return is_parents and retriever.child_metadata_fields is None


def _if_short(first: Search, k: int, then: Callable[[str, Hits], Steps[Hits]]) -> Search:
    """A search, and a second step if it has fewer than `k` hits."""

    def search(text: str) -> Steps[Hits]:
        hits = yield from call(first, text)
        return hits if len(hits) >= k else (yield from then(text, hits))

    return Stepwise(search, "search", traced=False)


def _cross_checked(
    store: VectorStore, options: dict[str, Any], filter: Filter, text: str, hits: Hits
) -> Steps[Hits]:
    """Return `hits`, unless a search without the filter finds one that it should have let through.

    It asks the store itself, so that no callback sees the documents that the filter excludes.
    A store that refuses such a search, as one that demands a tenant does, goes unchecked.
    """
    nearest: Hits = []

    async def awaited(text: str) -> None:
        nearest.extend(await store.asimilarity_search(text, **options))

    def called(text: str) -> None:
        nearest.extend(store.similarity_search(text, **options))

    with suppress(Exception):
        yield from call(RunnableLambda(called, awaited, name="cross_check"), text)
    allowed, found = compile_filter(filter), {hit.page_content for hit in hits}
    if any(allowed(plain_json(d.metadata)) and d.page_content not in found for d in nearest):
        raise UnfitFilter.of(store, "it left out a document that passes the filter")
    return hits
