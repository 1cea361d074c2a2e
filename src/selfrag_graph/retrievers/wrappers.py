"""Reach the retrievers inside LangChain's wrappers, such as an ensemble or `with_fallbacks`.

Most wrappers drop a call's options. So each search makes a shallow copy of the wrapper, in which
every retriever has a stand-in that adds them. A wrapper that the user wrote is called as it is,
with the options that it takes.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, TypeVar

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    RunnableWithFallbacks,
    run_in_executor,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from selfrag_graph.retrievers.classes import is_builtin
from selfrag_graph.retrievers.options import bind_query, with_k_field
from selfrag_graph.retrievers.query import Query, UnfitFilter
from selfrag_graph.retrievers.vector_stores import searches_a_store, store_search

Part = Runnable[Any, Any]
Whole = TypeVar("Whole", bound=Part)


def holds_retriever(part: Part) -> bool:
    """Whether this is a retriever, or has one inside that can be reached."""
    return isinstance(part, BaseRetriever) or any(map(holds_retriever, _parts(part)))


def with_query(part: Part, query: Query, refusals: list[UnfitFilter]) -> Part:
    """Make a runnable that searches as `part` does, but with the query's `k` and filter.

    An `UnfitFilter` that it raises is also added to `refusals`, since a wrapper may catch it.
    """
    if not holds_retriever(part):
        return part
    if isinstance(part, BaseRetriever | DynamicRunnable):
        return _StandIn(part, query, refusals)
    if not isinstance(part, RunnableBindingBase | RunnableWithFallbacks):
        query = query._replace(first_stage=True)
    return _with_parts(part, lambda each: with_query(each, query, refusals))


class _StandIn(Runnable[Any, Any]):
    """Sets a retriever up when it is called: only then are its options and its config known."""

    def __init__(self, part: Part, query: Query, refusals: list[UnfitFilter]) -> None:
        self._part, self._query, self._refusals = part, query, refusals
        self.name = part.get_name()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_part"), name)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **given: Any) -> Any:
        try:
            ready, config = self._set_up(config, given)
            return ready.invoke(input, config)
        except UnfitFilter as refusal:
            self._refusals.append(refusal)
            raise

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **given: Any) -> Any:
        try:
            ready, config = await run_in_executor(None, self._set_up, config, given)
            return await ready.ainvoke(input, config)
        except UnfitFilter as refusal:
            self._refusals.append(refusal)
            raise

    def _set_up(
        self, config: RunnableConfig | None, given: dict[str, Any]
    ) -> tuple[Part, RunnableConfig | None]:
        part, query = self._part, self._query
        if isinstance(part, DynamicRunnable):
            chosen, config = part.prepare(config)
            if query.filter and not holds_retriever(chosen):
                raise UnfitFilter.of(chosen, "no retriever in it can be reached")
            return with_query(chosen, query, self._refusals).bind(**given), config
        assert isinstance(part, BaseRetriever)
        if searches_a_store(part):
            return store_search(part, query, given), config
        if any(map(holds_retriever, _parts(part))):
            inner = query._replace(first_stage=True)
            wrapper = _with_parts(part, lambda each: with_query(each, inner, self._refusals))
            return bind_query(wrapper, query._replace(filter=None), given), config
        return bind_query(with_k_field(part, query.k), query, given), config


def _runnables_in(value: Any) -> list[Part]:
    """The value if it is a runnable, or its items if it is a list, a tuple or a dict of them."""
    items = value.values() if type(value) is dict else value
    if type(value) not in (dict, list, tuple):
        items = [value]
    # `all` stops at the first item of a long list of documents.
    return list(items) if all(isinstance(item, Runnable) for item in items) else []


def _parts(part: Part) -> Iterator[Part]:
    """The runnables directly inside that can be replaced. Those that a lambda calls can't."""
    is_open = is_builtin(part) or isinstance(part, RunnableBindingBase)
    if is_open and not isinstance(part, RunnableLambda):
        for value in vars(part).values():
            yield from _runnables_in(value)


def _with_parts(part: Whole, change: Callable[[Part], Part]) -> Whole:
    """Copy a runnable, with `change` applied to each runnable directly inside."""
    part = copy(part)
    attributes = vars(part)
    for name, value in attributes.items():
        if not (changed := [*map(change, _runnables_in(value))]):
            continue
        if isinstance(value, dict):
            attributes[name] = dict(zip(value, changed, strict=True))
        else:
            attributes[name] = changed[0] if isinstance(value, Runnable) else type(value)(changed)
    return part
