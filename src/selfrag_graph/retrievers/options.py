"""Give `k` and a filter as written to a retriever that takes them, such as the user's own."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.vectorstores import VectorStoreRetriever

from selfrag_graph.base.filters import Filter
from selfrag_graph.retrievers.classes import is_builtin
from selfrag_graph.retrievers.query import Query, UnfitFilter


def bind_query(retriever: BaseRetriever, query: Query, given: dict[str, Any]) -> Runnable[str, Any]:
    """Bind the query's options to the retriever, beside those that its caller has `given`."""
    options = dict(given)
    search = retriever._get_relevant_documents
    if takes(retriever, "k") or (isinstance(retriever, VectorStoreRetriever) and takes_any(search)):
        options["k"] = query.k_instead_of(given.get("k") or _own_k(retriever))
    if query.filter:
        options["filter"] = _narrowed(retriever, query.filter, given.get("filter"))
    return with_options(retriever, options)


def with_k_field(retriever: BaseRetriever, k: int) -> BaseRetriever:
    """Raise `k` in a copy of a retriever that has it only as a field, as `BM25Retriever` does."""
    own = vars(retriever).get("k")
    if is_builtin(retriever) and isinstance(own, int) and own < k and not takes(retriever, "k"):
        return retriever.model_copy(update={"k": k})
    return retriever


def with_options(retriever: BaseRetriever, options: dict[str, Any]) -> Runnable[str, Any]:
    if not options:
        return retriever
    # Only the methods that LangChain has subclasses write show which options they take.
    sync, awaited = retriever._get_relevant_documents, retriever._aget_relevant_documents
    if _takes_no_options(awaited) and not _takes_no_options(sync):
        # The default async method drops `k` and `filter`; a lambda's thread keeps them.
        return RunnableLambda(retriever.invoke, name="search").bind(**options)
    return retriever.bind(**options)


def takes(retriever: BaseRetriever, option: str) -> bool:
    """Whether the retriever names the option among its parameters."""
    return option in inspect.signature(retriever._get_relevant_documents).parameters


def takes_any(function: Callable[..., Any] | None) -> bool:
    parameters = inspect.signature(function).parameters.values() if function else []
    return any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def own_filters(part: Any, outer: tuple[int, ...] = ()) -> Iterator[Any]:
    """Find the filter set on a retriever, or on each one that it wraps, however deep.

    A part that could be hiding one is given in its place, so that the search can be refused.
    """
    passes_on = isinstance(part, RunnableLambda) and takes_any(getattr(part, "func", None))
    may_change = isinstance(part, DynamicRunnable) and not isinstance(
        part.default, BaseLanguageModel
    )
    if passes_on or may_change:
        yield part
    elif isinstance(part, Runnable) and id(part) not in outer:
        fields = vars(part) | (getattr(part, "__pydantic_private__", None) or {})
        presets = [fields.get("kwargs") or {}, fields.get("search_kwargs") or {}, fields]
        if filter := next((each["filter"] for each in presets if each.get("filter")), None):
            yield filter
        else:
            yield from own_filters([*fields.values()], (*outer, id(part)))
    elif isinstance(part, list | tuple | dict) and id(part) not in outer:
        for item in part.values() if isinstance(part, dict) else part:
            yield from own_filters(item, (*outer, id(part)))


def _own_k(retriever: BaseRetriever) -> object:
    if isinstance(retriever, VectorStoreRetriever) and "k" in retriever.search_kwargs:
        return retriever.search_kwargs["k"]
    parameter = inspect.signature(retriever._get_relevant_documents).parameters.get("k")
    return vars(retriever).get("k") or (parameter and parameter.default)


def _narrowed(retriever: BaseRetriever, filter: Filter, given: Any) -> Filter:
    """The option replaces a retriever's own filter, so it must include it."""
    if not (takes(retriever, "filter") or takes_any(retriever._get_relevant_documents)):
        raise UnfitFilter.of(retriever, "it has no `filter` option")
    own = [given] if given else [*{repr(each): each for each in own_filters(retriever)}.values()]
    # One option reaches every store inside, so they must have one filter that can be read.
    if len(own) > 1 or not all(isinstance(each, Mapping) for each in own):
        raise UnfitFilter.of(retriever, "it might replace another filter inside")
    return {"$and": [*own, filter]} if own else filter


def _takes_no_options(method: Callable[..., Any]) -> bool:
    return inspect.signature(method).parameters.keys() <= {"query", "run_manager"}
