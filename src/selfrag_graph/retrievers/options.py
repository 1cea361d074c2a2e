"""Give a query's `k` and filter to each retriever, also inside wrappers, which would drop them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.vectorstores import VectorStoreRetriever

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.wrappers import (
    TRANSPARENT,
    Part,
    StandIns,
    holds,
    is_builtin,
    parts_of,
    with_parts,
)
from selfrag_graph.retrievers.query import Query, UnfitFilter
from selfrag_graph.retrievers.vector_stores import searches_a_store, store_search


def with_query(whole: Part, query: Query, errors: list[Exception]) -> Part:
    """Make a runnable that searches as `whole` does, but with the query's `k` and filter.

    What a retriever inside raises is also added to `errors`, since a wrapper may catch it.
    """

    def set_up(part: Part, given: dict[str, Any], around: tuple[Part, ...]) -> Part:
        if not isinstance(part, BaseRetriever):
            if query.filter:
                raise UnfitFilter.of(part, "no retriever in it can be reached")
            return part.bind(**given)
        k = _k_for(part, given, query.k, around)
        if is_builtin(part) and searches_a_store(part):
            return store_search(part, query._replace(k=k), given)
        if any(holds(inner, BaseRetriever) for inner in parts_of(part)):
            wrapper = with_parts(part, partial(stand_ins.within, around=(*around, part)))
            return _bound(wrapper, k, None, given)
        own = vars(part).get("k")  # `BM25Retriever` has it only as a field
        if is_builtin(part) and isinstance(own, int) and own < k and not takes(part, "k"):
            part = part.model_copy(update={"k": k})
        return _bound(part, k, query.filter, given)

    stand_ins = StandIns(BaseRetriever, set_up, errors)
    return stand_ins.within(whole)


def _k_for(retriever: Any, given: dict[str, Any], k: int, around: tuple[Part, ...]) -> int:
    """A retriever keeps a wider `k` if something, such as a reranker, chooses among its hits."""
    finds_parents = hasattr(retriever, "docstore") and is_builtin(retriever)
    if all(isinstance(wrapper, TRANSPARENT) for wrapper in around) and not finds_parents:
        return k
    fields = vars(retriever)
    parameter = inspect.signature(retriever._get_relevant_documents).parameters.get("k")
    own = given.get("k") or (fields.get("search_kwargs") or {}).get("k") or fields.get("k")
    own = own or (parameter and parameter.default)
    return max(own, k) if isinstance(own, int) else k


def _bound(retriever: BaseRetriever, k: int, filter: Filter | None, given: dict[str, Any]) -> Part:
    """Bind the options that the retriever takes, beside those that its caller has `given`."""
    options = dict(given)
    # Only the methods that LangChain has subclasses write show which options they take.
    sync, awaited = retriever._get_relevant_documents, retriever._aget_relevant_documents
    if takes(retriever, "k") or (isinstance(retriever, VectorStoreRetriever) and takes_any(sync)):
        options["k"] = k
    if filter:
        options["filter"] = _narrowed(retriever, filter, given.get("filter"))
    if options and _takes_no_options(awaited) and not _takes_no_options(sync):
        # The default async method drops `k` and `filter`; a lambda's thread keeps them.
        return RunnableLambda(retriever.invoke, name="search").bind(**options)
    return retriever.bind(**options) if options else retriever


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
