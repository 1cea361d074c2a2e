"""One way to search, whatever kind of retriever the user brings."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.utils import is_async_callable
from langchain_core.vectorstores import VectorStoreRetriever

from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, as_runnable, call
from selfrag_graph.errors import InputError, validating

RetrieverLike = Runnable[str, Any] | Callable[[str, Filter | None], Any]
"""A LangChain retriever, or a function of `(query, filter)`, sync or async."""


class Query(NamedTuple):
    text: str
    filter: Filter | None
    k: int


def as_search(retriever: RetrieverLike) -> Callable[[Query], Steps[list[Passage]]]:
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


def still_standing(
    retriever: RetrieverLike | None, passages: list[Passage], filter: Filter | None
) -> Steps[list[Passage]]:
    """Keep the passages that a corpus still has and allows. Other retrievers can't be asked."""
    inner = _unbound(retriever)
    if not (passages and hasattr(inner, "current")):
        return passages
    both = {"$and": [*_own_filters(retriever), filter or {}]}
    asking = RunnableLambda(partial(inner.current, filter=both), name="recheck")
    return list((yield from call(asking, passages)))


def _search_runnable(retriever: Runnable[str, Any], query: Query) -> Steps[list[Passage]]:
    inner, searching, sync = _unbound(retriever), retriever, None
    parameters: dict[str, inspect.Parameter] = {}
    if isinstance(inner, BaseRetriever):
        # Only the methods that LangChain has subclasses write show which options they take.
        sync, awaited = inner._get_relevant_documents, inner._aget_relevant_documents
        parameters = dict(inspect.signature(sync).parameters)
        if _takes_no_options(awaited) and not _takes_no_options(sync):
            # The default async method drops `k` and `filter`; a lambda's thread keeps them.
            searching = RunnableLambda(retriever.invoke, name="search")
    store = inner.vectorstore if isinstance(inner, VectorStoreRetriever) else None
    options: dict[str, Any] = {"k": query.k} if store is not None or "k" in parameters else {}
    if not query.filter:
        return _passages((yield from call(searching, query.text, **options)))

    unfit = InputError(
        f"{type(inner if store is None else store).__name__} can't apply a filter with "
        "Chroma's operators: pass a function of (query, filter) that does, in its place"
    )
    own = [*{repr(filter): filter for filter in _own_filters(retriever)}.values()]
    # One option reaches every store inside, so they must have one filter that can be read.
    known = len(own) <= 1 and all(isinstance(filter, Mapping) for filter in own)
    if not (known and (_takes_any(sync) or "filter" in parameters)):
        raise unfit
    # The option replaces a store's own filter, so it must include it.
    options["filter"] = {"$and": [*own, query.filter]} if own else query.filter
    try:
        passages = _passages((yield from call(searching, query.text, **options)))
    except TypeError as error:
        raise unfit from error
    allowed = compile_filter(query.filter)
    if not all(allowed(passage.metadata) for passage in passages):
        raise unfit
    return passages


def _unbound(retriever: Any) -> Any:
    """The retriever under any `bind`, `with_config` or `with_retry`."""
    return _unbound(retriever.bound) if isinstance(retriever, RunnableBindingBase) else retriever


def _own_filters(part: Any, outer: tuple[int, ...] = ()) -> Iterator[Any]:
    """Find the filter set on a retriever, or on each one that it wraps, however deep.

    A part that could be hiding one is given in its place, so that the search can be refused.
    """
    passes_on = isinstance(part, RunnableLambda) and _takes_any(getattr(part, "func", None))
    if passes_on or isinstance(part, DynamicRunnable):
        yield part
    elif isinstance(part, Runnable) and id(part) not in outer:
        fields = vars(part) | (getattr(part, "__pydantic_private__", None) or {})
        presets = [fields.get("kwargs") or {}, fields.get("search_kwargs") or {}, fields]
        if filter := next((each["filter"] for each in presets if each.get("filter")), None):
            yield filter
        else:
            yield from _own_filters([*fields.values()], (*outer, id(part)))
    elif isinstance(part, list | tuple | dict) and id(part) not in outer:
        for item in part.values() if isinstance(part, dict) else part:
            yield from _own_filters(item, (*outer, id(part)))


def _takes_any(function: Callable[..., Any] | None) -> bool:
    parameters = inspect.signature(function).parameters.values() if function else []
    return any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def _takes_no_options(method: Callable[..., Any]) -> bool:
    return inspect.signature(method).parameters.keys() <= {"query", "run_manager"}


def _passages(found: Any) -> list[Passage]:
    if isinstance(found, str | dict | Document) or not isinstance(found, Iterable):
        raise InputError(f"a retriever returns a list of documents, not {type(found).__name__}")
    with validating("document from the retriever"):
        return [Passage.model_validate(document) for document in found]
