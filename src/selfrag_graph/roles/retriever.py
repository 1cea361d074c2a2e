"""One way to search, whatever kind of retriever the user brings."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.utils import is_async_callable
from langchain_core.vectorstores import VectorStoreRetriever

from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.errors import InputError, validating

__all__ = ["Query", "RetrieverLike", "Search", "as_search", "still_standing"]

RetrieverLike = Runnable[str, Any] | Callable[[str, Filter | None], Any]
"""A LangChain retriever, or a function of `(query, filter)`, sync or async."""


class Query(NamedTuple):
    text: str
    filter: Filter | None
    k: int


Search = Callable[[Query], Steps[list[Passage]]]


def as_search(retriever: RetrieverLike) -> Search:
    if isinstance(retriever, Runnable):
        return lambda query: _search_runnable(retriever, query)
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

    function = RunnableLambda(awaited if is_async_callable(retriever) else called, name="search")

    def search(query: Query) -> Steps[list[Passage]]:
        return _passages((yield from call(function, query)))

    return search


def still_standing(
    retriever: RetrieverLike | None, passages: list[Passage], filter: Filter | None
) -> Steps[list[Passage]]:
    """Those that a corpus still has, and still allows. Other retrievers can't be asked."""
    inner: Any = retriever
    while isinstance(inner, RunnableBindingBase):
        inner = inner.bound
    if not (passages and hasattr(inner, "current")):
        return passages
    asking = RunnableLambda(partial(inner.current, filter=filter), name="recheck")
    return list((yield from call(asking, passages)))


def _search_runnable(retriever: Runnable[str, Any], query: Query) -> Steps[list[Passage]]:
    inner: Any = retriever
    preset: dict[str, Any] = {}
    while isinstance(inner, RunnableBindingBase):
        inner, preset = inner.bound, {**inner.kwargs, **preset}
    is_store = isinstance(inner, VectorStoreRetriever)
    parameters: dict[str, inspect.Parameter] = {}
    if isinstance(inner, BaseRetriever):
        parameters = dict(inspect.signature(inner._get_relevant_documents).parameters)
        if _takes_no_options(inner._aget_relevant_documents) and not _takes_no_options(
            inner._get_relevant_documents
        ):
            retriever = RunnableLambda(partial(_invoke, retriever), name="search")
    options: dict[str, Any] = {"k": query.k} if is_store or "k" in parameters else {}
    if not query.filter:
        return _passages((yield from call(retriever, query.text, **options)))

    unfit = InputError(
        f"{type(getattr(inner, 'vectorstore', inner)).__name__} can't apply a filter with "
        "Chroma's operators: pass a function of (query, filter) that does, in its place"
    )
    if "filter" not in parameters and all(p.kind != p.VAR_KEYWORD for p in parameters.values()):
        raise unfit
    # The call's filter narrows the retriever's own; it must never replace it.
    own = ((inner.search_kwargs if is_store else {}) | preset).get("filter")
    options["filter"] = {"$and": [own, query.filter]} if own else query.filter
    try:
        passages = _passages((yield from call(retriever, query.text, **options)))
    except TypeError as error:
        raise unfit from error
    allowed = compile_filter(query.filter)
    if not all(allowed(passage.metadata) for passage in passages):
        raise unfit
    return passages


def _takes_no_options(method: Callable[..., Any]) -> bool:
    return inspect.signature(method).parameters.keys() <= {"query", "run_manager"}


def _invoke(
    retriever: Runnable[str, Any], text: str, config: RunnableConfig, **options: Any
) -> Any:
    """A retriever's default async method drops `k` and `filter`; a lambda's thread keeps them."""
    return retriever.invoke(text, config, **options)


def _passages(found: Any) -> list[Passage]:
    if isinstance(found, str | dict | Document) or not isinstance(found, Iterable):
        raise InputError(f"a retriever returns a list of documents, not {type(found).__name__}")
    with validating("document from the retriever"):
        return [Passage.model_validate(document) for document in found]
