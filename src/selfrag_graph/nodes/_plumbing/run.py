"""What every node shares: the policy, the budgets, and its entry in the trace."""

import time
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeVar

from langchain_core.runnables import Runnable
from langgraph.runtime import Runtime, get_runtime

from selfrag_graph.base.sync_async import Steps, Stepwise, call_each, settle
from selfrag_graph.core.assessment import growing
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Context, Json, State
from selfrag_graph.core.trace import usage_of
from selfrag_graph.errors import InputError, validating
from selfrag_graph.events import Event, progress_of
from selfrag_graph.roles import Cost, Reply, Request, Role

__all__ = ["Node", "NodeRun", "call_context", "node", "out_of_budget", "record", "send"]

Node = Runnable[State, State]
Out = TypeVar("Out", bound=Reply)

# The longest round, from `gate_segment` to `abstain`, with one to spare.
_STEPS_OF_A_RETRY = 12


class _BudgetSpent(Exception):
    pass


class NodeRun:
    """One run of a node."""

    def __init__(self, name: str, state: State) -> None:
        self.state = state
        self.entry: Json = {"node": name}

    @cached_property
    def policy(self) -> Policy:
        with validating("policy"):
            return Policy.model_validate(self.state.get("policy") or {})

    def may_retry(self) -> bool:
        """False, with a note, when a caller's own recursion limit leaves no room for a round."""
        if self.state.get("remaining_steps", _STEPS_OF_A_RETRY) >= _STEPS_OF_A_RETRY:
            return True
        self.note(cut_short="recursion_limit")
        return False

    def request(self, part: str | None = None, **fields: Any) -> Request:
        """About the question, or a part of it, which has the whole as the last of its history."""
        history = self.state.get("conversation") or self.state.get("history") or []
        question, alone = self.state.get("question"), self.state.get("standalone")
        if part := part or self.state.get("focus"):
            history, question = [*history, {"role": "user", "content": question}], part
            alone = None
        asked = {
            "question": question,
            "standalone": alone,
            "choices": self.state.get("options", []),
        }
        with validating("input"):
            return Request.model_validate({**asked, "history": history, **fields})

    def note(self, **details: Any) -> None:
        """Add to this node's entry in the trace."""
        self.entry.update(details)

    def afford(self, calls: int) -> None:
        """End the node here, unless there is time left and room for this many model calls."""
        most_calls, most_seconds = self.policy.max_calls, self.policy.max_seconds
        if most_calls is None and most_seconds is None:
            return
        spent = usage_of(self.state.get("trace", []))
        # A beam keeps calls back, so that what it has written can still be rated.
        kept = max(len(self.state.get("parts", [])), 1) if growing(self.state) else 0
        if most_calls is not None and spent.calls + calls + kept > most_calls:
            raise _BudgetSpent("max_calls")
        if most_seconds is not None and spent.seconds >= most_seconds:
            raise _BudgetSpent("max_seconds")

    def ask(
        self, role: Role[Out], requests: list[Request], *, reserve: int = 0
    ) -> Steps[list[Out]]:
        """The role's replies, paid for. `reserve` is what a node beside this one will spend."""
        if not requests:
            return []
        self.afford(reserve + (1 if role.groups and requests[0].grouped else len(requests)))
        replies: list[Out] = yield from call_each(role, requests)
        cost = sum((reply.cost for reply in replies), Cost())
        self.note(role=role.name, cost=cost.model_dump())
        if faults := [reply.fault for reply in replies if reply.fault]:
            self.note(faults=faults)
        return replies


def node(
    name: str, logic: Callable[[State, NodeRun], Steps[State] | State], quiet: bool = False
) -> Node:
    """A node that is traced and streamed, and that routes to `abstain` when the budget is spent."""

    def traced(state: State) -> Steps[State]:
        run = NodeRun(name, state)
        started, clock = time.time(), time.perf_counter()
        update: State
        try:
            update = yield from settle(logic(state, run))
        except _BudgetSpent as spent:
            run.note(stopped=str(spent))
            update = {}
        if update.get("route"):
            run.note(route=update["route"])
        run.note(started=started, seconds=round(time.perf_counter() - clock, 6))
        if not quiet:
            send(progress_of(run.entry))
        return {**update, "trace": [run.entry]}

    return Stepwise(traced, name)


def out_of_budget(state: State) -> bool:
    return any("stopped" in entry for entry in state.get("trace", []))


def record(reply: Reply) -> Json:
    """A verdict or draft as the state and the trace hold it."""
    return reply.model_dump(mode="json", exclude_none=True, exclude={"cost"})


def send(event: Event) -> None:
    if runtime := _runtime():
        runtime.stream_writer(event)


def call_context() -> Context:
    """The `context` of the running call. It is gone after a resume, so `begin` copies it."""
    context: Any = runtime.context if (runtime := _runtime()) else None
    if not isinstance(context, Mapping):
        # A parent graph's context may be an object of its own.
        context = {k: getattr(context, k) for k in ("filter", "policy") if hasattr(context, k)}
    for key in context:
        if key != "filter" and get_close_matches(str(key), ["filter", "where"], cutoff=0.8):
            raise InputError(f"the context has {key!r}, which would be ignored: use 'filter'")
    return context  # type: ignore[no-any-return]


def _runtime() -> Runtime[Context] | None:
    try:
        return get_runtime(Context)
    except (RuntimeError, KeyError):  # the node was invoked outside a graph
        return None
