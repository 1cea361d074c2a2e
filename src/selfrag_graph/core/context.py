"""What a call passes beside its input: `graph.invoke(input, context=...)`."""

from collections.abc import Iterable, Mapping
from datetime import date
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from langgraph.runtime import Runtime, get_runtime
from typing_extensions import TypedDict

from selfrag_graph.core.policy import Policy
from selfrag_graph.errors import InputError, validating


class Context(TypedDict, total=False):
    filter: dict[str, Any] | None
    policy: dict[str, Any]
    """Fields that override the graph's policy for this question."""
    instructions: str | None
    """Voice and format, after the graph's own. Only the writer sees them."""
    today: date | str
    """The date for "next" and "the last 30 days". By default, the real one."""


def call_context() -> Context:
    """The `context` of the running call. It is gone after a resume, so `begin` copies it."""
    context: Any = running.context if (running := runtime()) else None
    if not isinstance(context, Mapping):
        # A parent graph's context may be an object of its own.
        context = {k: getattr(context, k) for k in Context.__annotations__ if hasattr(context, k)}
    # A parent's context may have a `review` of its own.
    theirs = (
        set()
        if context.get("review") == "always" or type(context.get("review")) is float
        else {"review"}
    )
    refuse_misplaced(context.keys() - Context.__annotations__.keys() - theirs, "context")
    return context  # type: ignore[no-any-return]


def policy_in(state: Mapping[str, Any]) -> Policy:
    """The policy in force. A graph that lacks `begin` still has the call's."""
    with validating("policy"):
        return Policy.model_validate(state.get("policy") or call_context().get("policy") or {})


def refuse_misplaced(names: Iterable[str], place: str) -> None:
    """LangGraph drops what it doesn't know in silence, and a guard must not vanish so."""
    for name in names:
        if meant := _meant_by(str(name)):
            raise InputError(
                f"the {place} has {name!r}, which would be ignored: pass it as context={meant}"
            )


@lru_cache(maxsize=256)
def _meant_by(name: str) -> str | None:
    """The context that someone who writes `where=`, `polcy=` or `review=` has in mind."""
    if name in ("review", "min_confidence", "require_filter"):
        return f'{{"policy": {{"{name}": ...}}}}'
    close = get_close_matches(name, ["filter", "where", "policy", "instructions"], cutoff=0.82)
    return f'{{"{close[0].replace("where", "filter")}": ...}}' if close else None


def thread_id() -> str | None:
    running = runtime()
    return running.execution_info.thread_id if running and running.execution_info else None


def runtime() -> Runtime[Context] | None:
    """LangGraph's runtime, or None when a node is invoked outside a graph."""
    try:
        return get_runtime(Context)
    except (RuntimeError, KeyError):
        return None
