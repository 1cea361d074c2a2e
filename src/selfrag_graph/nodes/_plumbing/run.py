"""What every node shares: the policy, the budget, and its entry in the trace."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar, Unpack

from langchain_core.runnables import Runnable

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, Stepwise, call_each, settle
from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.context import policy_in, runtime
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Usage
from selfrag_graph.core.state import State, request_about
from selfrag_graph.core.trace import Entry
from selfrag_graph.events import Event, progress_of
from selfrag_graph.roles import Cost, Reply, Request, Role

Node = Runnable[State, State]
Out = TypeVar("Out", bound=Reply)

# The longest round, from `gate_segment` to `abstain`, with one to spare.
_STEPS_OF_A_RETRY = 12


class BudgetSpent(Exception):
    """Ends a node that would take the question past `max_calls` or `max_seconds`."""


class NodeRun:
    """One run of a node. Its logic asks roles and writes to the trace through this."""

    def __init__(self, name: str, state: State) -> None:
        self.state, self.trace = state, state.get("trace", [])
        self.entry: Entry = {"node": name, "started": time.time()}
        self.update: State = {}
        """What is added to the node's own update, even if the budget stops it."""
        self._clock, self._under_way, self._counting = time.perf_counter(), 0, Lock()

    @cached_property
    def policy(self) -> Policy:
        return policy_in(self.state)

    @cached_property
    def held(self) -> dict[str, Passage]:
        """The evidence, by key."""
        return evidence_in(self.state)

    def request(self, question: str | None = None, **fields: Any) -> Request:
        """Build a request about the question, with any other fields of `Request`."""
        return request_about(self.state, question, **fields)

    def note(self, **details: Unpack[Entry]) -> None:
        """Add to this node's entry in the trace."""
        self.entry.update(details)

    def may_retry(self) -> bool:
        """False, with a note, when a caller's own recursion limit leaves no room for a round."""
        if self.state.get("remaining_steps", _STEPS_OF_A_RETRY) >= _STEPS_OF_A_RETRY:
            return True
        self.note(cut_short="recursion_limit")
        return False

    def afford(self, calls: int) -> None:
        """End the node here, unless there is time left and room for this many model calls."""
        most_calls, most_seconds = self.policy.max_calls, self.policy.max_seconds
        calls += self._under_way + self.state.get("reserved", 0)
        if most_calls is not None and calls_in([*self.trace, self.entry]) + calls > most_calls:
            self.note(stopped="max_calls")
        elif most_seconds is not None and seconds_in(self.trace) >= most_seconds:
            self.note(stopped="max_seconds")
        if "stopped" in self.entry:
            raise BudgetSpent

    def ask(
        self, role: Role[Out], requests: list[Request], *, reserve: int | None = 0
    ) -> Steps[list[Out]]:
        """Get a role's replies, within the budget less `reserve` calls. None lifts the budget."""
        if not requests:
            return []
        calls = 1 if role.groups and requests[0].grouped else len(requests)
        with self._counting:
            if reserve is not None:
                self.afford(reserve + calls)
            self._under_way += calls
        replies: list[Out] = []
        try:
            replies = yield from call_each(role, requests)
        finally:
            with self._counting:
                self._under_way -= calls
                self.charge(role.get_name(), *(reply.cost for reply in replies))
        if faults := [reply.fault for reply in replies if reply.fault]:
            self.note(faults=faults)
            self.update["fault"] = self.state.get("fault") or faults[0]
        return replies

    def charge(self, role: str, *costs: Cost) -> None:
        self.note(role=role, cost=sum(costs, Cost(**self.entry.get("cost", {}))).model_dump())

    def end(self, route: str | None, *, quiet: bool = False) -> Entry:
        """Close the entry, and send its progress event."""
        if route:
            self.note(route=route)
        self.note(seconds=round(time.perf_counter() - self._clock, 6))
        if not quiet:
            send(progress_of(self.entry))
        return self.entry


def send(event: Event) -> None:
    """Send an event to `stream_mode="custom"`."""
    if running := runtime():
        running.stream_writer(event)


def stock_node(
    name: str,
    logic: Callable[[State, NodeRun], Steps[State] | State],
    *,
    routes: bool = False,
    quiet: bool = False,
) -> Node:
    """Make a node of `logic`, with its budget, its entry in the trace and its progress event.

    If the budget stops the logic, the node changes nothing, and one that `routes` gives `abstain`.
    A `quiet` node sends no progress event.
    """

    def traced(state: State) -> Steps[State]:
        run = NodeRun(name, state)
        update: State
        try:
            update = yield from settle(logic(state, run))
        except BudgetSpent:
            update = {"route": "abstain"} if routes else {}
        return {**run.update, **update, "trace": [run.end(update.get("route"), quiet=quiet)]}

    return Stepwise(traced, name, traced=False)  # LangGraph shows the node to callbacks


def usage_of(trace: Sequence[Entry]) -> Usage:
    by_role: dict[str, Cost] = {}
    for entry in trace:
        if "cost" in entry:
            by_role[entry["role"]] = by_role.get(entry["role"], Cost()) + Cost(**entry["cost"])
    return Usage(
        **sum(by_role.values(), Cost()).model_dump(),
        by_role=by_role,
        retrievals=sum(entry.get("retrievals", 0) for entry in trace),
        seconds=round(seconds_in(trace), 3),
    )


def calls_in(trace: Sequence[Entry]) -> int:
    return sum(entry["cost"]["calls"] for entry in trace if "cost" in entry)


def seconds_in(trace: Sequence[Entry]) -> float:
    """Nodes side by side count once, and a pause between nodes doesn't count."""
    busy, counted_to = 0.0, 0.0
    for start, seconds in sorted((e["started"], e["seconds"]) for e in trace if "started" in e):
        busy += max(0.0, start + seconds - max(start, counted_to))
        counted_to = max(counted_to, start + seconds)
    return busy
