"""A function of the user's as a node that is counted, traced and held to the budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import wraps
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.utils import is_async_callable
from langgraph.types import Command

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.state import State
from selfrag_graph.errors import InputError
from selfrag_graph.nodes._plumbing.run import BudgetSpent, NodeRun
from selfrag_graph.nodes.routes import ROUTES
from selfrag_graph.roles import Request, Role
from selfrag_graph.roles.base import ASKING


def node(function: Any, name: str | None = None) -> Any:
    """Makes a node of your own function of the state, sync or async.

    It gets an entry in the trace, with the replies of any backend's role that it asks. Those calls
    count in `usage`. If one would pass the budget, the node ends there, and the graph abstains.
    `replace=` and `after=` do this for you.
    """
    if not (callable(function) or isinstance(function, Runnable)):
        raise InputError(f"a node is a function of the state, not {type(function).__name__}")
    name = name or name_of(function)
    if not isinstance(function, Runnable):
        return _counted(function, name)

    def invoke(state: State, config: RunnableConfig) -> Any:
        return function.invoke(state, config)

    async def ainvoke(state: State, config: RunnableConfig) -> Any:
        return await function.ainvoke(state, config)

    return RunnableLambda(_counted(invoke, name), _counted(ainvoke, name), name=name)


def name_of(function: Any) -> str:
    named = getattr(function, "name", None) or getattr(function, "__name__", None)
    return str(named or type(function).__name__)


def _counted(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Keep the function's signature, by which LangGraph knows to give it `runtime` and so on."""

    def run_it(state: State, **injected: Any) -> Any:
        run, returned = NodeRun(name, state), None
        with _charging(run):
            returned = function(_as_given(state, name), **injected)
        return _with_entry(returned, run)

    async def await_it(state: State, **injected: Any) -> Any:
        run, returned = NodeRun(name, state), None
        with _charging(run):
            returned = await function(_as_given(state, name), **injected)
        return _with_entry(returned, run)

    counted = wraps(function)(await_it if is_async_callable(function) else run_it)
    counted.__name__ = name
    return counted


@contextmanager
def _charging(run: NodeRun) -> Iterator[None]:
    def ask(role: Role[Any], requests: list[Request]) -> Steps[list[Any]]:
        replies = yield from run.ask(role, requests)
        run.entry.setdefault("replies", []).extend(reply.record() for reply in replies)
        return replies

    token = ASKING.set(ask)
    try:
        with suppress(BudgetSpent):
            yield
    finally:
        ASKING.reset(token)


def _as_given(state: State, name: str) -> State:
    """Hide the last route, or a node that returns the whole state would give it as its own.

    `next_part` has to read it.
    """
    return state | {"route": None} if name in ROUTES and name != "next_part" else state


def _with_entry(returned: Any, run: NodeRun) -> Any:
    name, stopped = run.entry["node"], "stopped" in run.entry
    update = returned.update if isinstance(returned, Command) else returned
    update = {"route": "abstain"} if stopped and name in ROUTES else dict(update or {})
    if name in ROUTES and not update.get("route"):
        raise InputError(f"{name} gave no route: use {', '.join(ROUTES[name])}")
    own = [entry for entry in update.get("trace", []) if entry not in run.trace]
    if not own or "cost" in run.entry or stopped:
        own.append(run.end(update.get("route") if name in ROUTES else None))
    if any("stopped" in entry for entry in own):
        update["unfinished"] = True
    if run.state.get("status"):  # after the end: the result's passages last for only one step
        update.setdefault("passages", run.state.get("passages", []))
    update = {**run.update, **update, "trace": own}
    return replace(returned, update=update) if isinstance(returned, Command) else update
