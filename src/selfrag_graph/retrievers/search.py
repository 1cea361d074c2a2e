"""Search with a LangChain retriever or a function, and check what comes back."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.utils import is_async_callable

from selfrag_graph.base.filters import Filter, compile_filter, unbound
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, as_runnable, call
from selfrag_graph.base.wrappers import holds
from selfrag_graph.errors import InputError, validating
from selfrag_graph.retrievers.options import with_query
from selfrag_graph.retrievers.query import Query, UnfitFilter


@dataclass
class _Public:
    search: Callable[[Query], Steps[list[Passage]]]


RetrieverLike = Runnable[str, Any] | Callable[[str, Filter | None], Any] | _Public
"""A LangChain retriever, or a function of `(query, filter)`, sync or async."""


def as_search(retriever: RetrieverLike) -> Callable[[Query], Steps[list[Passage]]]:
    if isinstance(retriever, _Public):
        return lambda query: retriever.search(query._replace(filter=None))
    if isinstance(retriever, Runnable):
        return partial(_search_runnable, as_runnable(retriever))
    if not callable(retriever):
        hint = ": call its as_retriever()" if hasattr(retriever, "as_retriever") else ""
        raise InputError(
            "a retriever is a LangChain retriever or a function of (query, filter), "
            f"not {type(retriever).__name__}{hint}"
        )

    try:
        inspect.signature(retriever).bind("query", None)
    except TypeError:
        raise InputError("a retriever function takes two arguments: (query, filter)") from None

    async def awaited(query: Query) -> Any:
        return await retriever(query.text, query.filter)

    def called(query: Query) -> Any:
        return retriever(query.text, query.filter)

    function = as_runnable(awaited if is_async_callable(retriever) else called, "search")

    def search(query: Query) -> Steps[list[Passage]]:
        return _passages((yield from call(function, query)))

    return search


def public(retriever: RetrieverLike) -> RetrieverLike:
    """Mark a retriever, such as a web search, as open to all: a call's filter isn't given to it."""
    return _Public(as_search(retriever))


def can_read(retriever: RetrieverLike | None) -> bool:
    """Whether it is a corpus's retriever, which has more to give than hits."""
    return hasattr(unbound(retriever)[0], "search_settings")


def still_standing(
    retriever: RetrieverLike | None, passages: list[Passage], filter: Filter | None
) -> Steps[list[Passage]]:
    """Keep the passages that a corpus still has and allows. No other retriever vouches for any."""
    if not (passages and can_read(retriever)):
        return []
    corpus, filter = unbound(retriever, filter)
    asking = RunnableLambda(partial(corpus.current, filter=filter), name="recheck")
    return list((yield from call(asking, passages)))


def read_whole(
    retriever: RetrieverLike, passage: Passage, whole: str, filter: Filter | None
) -> Steps[list[Passage]]:
    """A passage's whole section or document, from a corpus. Other retrievers give nothing."""
    if not can_read(retriever):
        return []
    corpus, filter = unbound(retriever, filter)
    reading = RunnableLambda(partial(corpus.read, whole=whole, filter=filter), name="read")
    return list((yield from call(reading, passage)))


def in_chunks(retriever: Any) -> RetrieverLike:
    """A corpus's retriever whose hits are `plain` chunks. Any other stays as it is."""
    own = can_read(retriever) and not isinstance(retriever, RunnableBindingBase)
    return cast(RetrieverLike, retriever.model_copy(update={"plain": True}) if own else retriever)


def search_settings(retriever: RetrieverLike | None) -> dict[str, Any]:
    """For a graph's setup: what decides a corpus's hits."""
    return {"search": unbound(retriever)[0].search_settings} if can_read(retriever) else {}


def _search_runnable(retriever: Runnable[str, Any], query: Query) -> Steps[list[Passage]]:
    errors: list[Exception] = []
    searching = with_query(retriever, query, errors)
    if not query.filter:
        return _passages((yield from call(searching, query.text)))

    allowed, inner = compile_filter(query.filter), unbound(retriever)[0]
    if not holds(retriever, BaseRetriever):
        raise UnfitFilter.of(inner, "no retriever in it can be reached")
    searcher = vars(inner).get("vectorstore", inner)
    try:
        passages = _passages((yield from call(searching, query.text)))
    except TypeError as error:
        raise UnfitFilter.of(searcher, f"it failed with {error!r}") from error
    if refusals := [error for error in errors if isinstance(error, UnfitFilter)]:
        raise refusals[0]  # a wrapper, such as `with_fallbacks`, caught it
    if not all(allowed(passage.metadata) for passage in passages):
        raise UnfitFilter.of(searcher, "it returned a document that fails the filter")
    return passages


def _passages(found: Any) -> list[Passage]:
    if isinstance(found, str | dict | Document) or not isinstance(found, Iterable):
        raise InputError(f"a retriever returns a list of documents, not {type(found).__name__}")
    with validating("document from the retriever"):
        return [Passage.model_validate(document) for document in found]
