"""What a call passes beside its input: `graph.invoke(input, context=...)`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from langgraph.runtime import Runtime, get_runtime
from typing_extensions import TypedDict

from selfrag_graph.errors import InputError


class Context(TypedDict, total=False):
    filter: dict[str, Any] | None
    policy: dict[str, Any]
    """Fields that override the graph's policy for this question."""


def call_context() -> Context:
    """The `context` of the running call. It is gone after a resume, so `begin` copies it."""
    context: Any = running.context if (running := runtime()) else None
    if not isinstance(context, Mapping):
        # A parent graph's context may be an object of its own.
        context = {k: getattr(context, k) for k in ("filter", "policy") if hasattr(context, k)}
    for key in context:
        if key != "filter" and get_close_matches(str(key), ["filter", "where"], cutoff=0.8):
            raise InputError(f"the context has {key!r}, which would be ignored: use 'filter'")
    return context  # type: ignore[no-any-return]


def runtime() -> Runtime[Context] | None:
    """LangGraph's runtime, or None when a node is invoked outside a graph."""
    try:
        return get_runtime(Context)
    except (RuntimeError, KeyError):
        return None
