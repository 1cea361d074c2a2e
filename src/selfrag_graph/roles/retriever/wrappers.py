"""Reach the retrievers inside a wrapper, such as an ensemble, a reranker or `with_fallbacks`.

Most wrappers drop a call's options. So each search makes a shallow copy of the wrapper, in which
every retriever has a stand-in that adds them. The user's own objects are never changed.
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

from selfrag_graph.roles.retriever import options, vector_stores
from selfrag_graph.roles.retriever.query import Query, UnfitFilter

Part = Runnable[Any, Any]
Whole = TypeVar("Whole", bound=Part)


def holds_retriever(part: Part, outer: tuple[int, ...] = ()) -> bool:
    """Whether this is a retriever, or has one inside. `outer` has the ids of those around it."""
    if id(part) in outer:
        return False
    inside = (holds_retriever(each, (*outer, id(part))) for each in _parts(part))
    return isinstance(part, BaseRetriever) or any(inside)


def prepared(
    part: Part, query: Query, refusals: list[UnfitFilter], outer: tuple[int, ...] = ()
) -> Part:
    """Make a runnable that searches as `part` does, but with the query's `k` and filter.

    An `UnfitFilter` that it raises is also added to `refusals`, since a wrapper may catch it.
    """
    if not holds_retriever(part, outer):
        return part
    if isinstance(part, BaseRetriever | DynamicRunnable):
        return _StandIn(part, query, refusals, outer)
    if not isinstance(part, RunnableBindingBase | RunnableWithFallbacks):
        query = query._replace(first_stage=True)
    return _with_parts(part, lambda each: prepared(each, query, refusals, (*outer, id(part))))


class _StandIn(Runnable[Any, Any]):
    """Sets a retriever up when it is called: only then are its options and its config known."""

    def __init__(
        self, part: Part, query: Query, refusals: list[UnfitFilter], outer: tuple[int, ...]
    ) -> None:
        self._part, self._query, self._refusals = part, query, refusals
        self._outer = (*outer, id(part))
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
                raise UnfitFilter.of(chosen, "it holds no retriever")
            return prepared(chosen, query, self._refusals, self._outer).bind(**given), config
        assert isinstance(part, BaseRetriever)
        if vector_stores.searches_a_store(part):
            return vector_stores.with_query(part, query, given), config

        is_wrapper = any(holds_retriever(each, self._outer) for each in _parts(part))
        # A wrapper that names a `filter` option applies it in its own way.
        if is_wrapper and not (query.filter and options.takes(part, "filter")):
            inner = query._replace(first_stage=True)
            part = _with_parts(part, lambda it: prepared(it, inner, self._refusals, self._outer))
            query = query._replace(filter=None)
        elif not is_wrapper:
            part = options.with_k_field(part, query.k)
        return options.with_query(part, query, given), config


def _attributes(part: Part) -> list[dict[str, Any]]:
    """A runnable's attributes, public and private. What a lambda calls can't be replaced."""
    if isinstance(part, RunnableLambda):
        return []
    return [vars(part), getattr(part, "__pydantic_private__", None) or {}]


def _runnables_in(value: Any) -> list[Part]:
    """The value if it is a runnable, or its items if it is a list, a tuple or a dict of them."""
    items = value.values() if type(value) is dict else value
    if type(value) not in (dict, list, tuple):
        items = [value]
    # `all` stops at the first item of a long list of documents.
    return list(items) if all(isinstance(item, Runnable) for item in items) else []


def _parts(part: Part) -> Iterator[Part]:
    for attributes in _attributes(part):
        for value in attributes.values():
            yield from _runnables_in(value)


def _with_parts(part: Whole, change: Callable[[Part], Part]) -> Whole:
    """Copy a runnable, with `change` applied to each runnable directly inside."""
    part = copy(part)
    for attributes in _attributes(part):
        for name, value in attributes.items():
            if not (changed := [*map(change, _runnables_in(value))]):
                continue
            if isinstance(value, dict):
                attributes[name] = dict(zip(value, changed, strict=True))
            else:
                attributes[name] = (
                    changed[0] if isinstance(value, Runnable) else type(value)(changed)
                )
    return part
