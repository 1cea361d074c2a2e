"""What every node shares: the policy, the budget, and its entry in the trace."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, Unpack

from langchain_core.runnables import Runnable

from selfrag_graph.base.sync_async import Steps, Stepwise, call_each, settle
from selfrag_graph.core.ahead import reply_in
from selfrag_graph.core.assessment import evidence_in, growing
from selfrag_graph.core.budget import calls_in, charged
from selfrag_graph.core.context import call_context
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import State, questions_to_rate, request_about
from selfrag_graph.core.trace import Entry, record
from selfrag_graph.errors import validating
from selfrag_graph.events import progress_of
from selfrag_graph.nodes._plumbing import closed_sets
from selfrag_graph.nodes._plumbing.streaming import DraftStream, send
from selfrag_graph.roles import Cost, Draft, Reply, Request, Role
from selfrag_graph.roles.multi_hop import with_lead

Node = Runnable[State, State]
Out = TypeVar("Out", bound=Reply)

# The longest round, from `gate_segment` to `abstain`, with one to spare.
_STEPS_OF_A_RETRY = 12
MAX_PARTS = 5


class _BudgetSpent(Exception):
    pass


class NodeRun:
    """One run of a node. Its logic asks roles and writes to the trace through this."""

    def __init__(self, name: str, state: State) -> None:
        self.state, self.budget = state, state.get("budget", {})
        self.entry: Entry = {"node": name}
        self.update: State = {}
        """What the roles' replies add to the node's own update."""
        self.stream = DraftStream(state)

    @cached_property
    def policy(self) -> Policy:
        with validating("policy"):
            stored = Policy.model_validate(
                self.state.get("policy") or call_context().get("policy") or {}
            )
        return closed_sets.policy_for(self.state, stored)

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
        # A beam keeps calls back, so that what it has written can still be rated.
        kept = len(questions_to_rate(self.state)) if growing(self.state) else 0
        calls += self.entry.get("cost", {}).get("calls", 0)
        if most_calls is not None and calls_in(self.budget) + calls + kept > most_calls:
            raise _BudgetSpent("max_calls")
        if most_seconds is not None and self.budget.get("seconds", 0.0) >= most_seconds:
            raise _BudgetSpent("max_seconds")

    def ask(
        self, role: Role[Out], requests: list[Request], *, reserve: int = 0
    ) -> Steps[list[Out]]:
        """Get a role's replies, within the budget less `reserve` calls for a parallel node.

        It isn't asked for those that a joint call has given already.
        """
        ahead, name = self.state.get("ahead", {}), role.get_name()
        given: list[Any] = [reply_in(ahead, name, request) for request in requests]
        left = [request for request, reply in zip(requests, given, strict=True) if reply is None]
        if left:
            self.afford(reserve + (1 if role.groups and left[0].grouped else len(left)))
        elif requests:  # so that `usage` lists every role that had a say
            self.note(role=name, cost=self.entry.get("cost", Cost().model_dump()))
        asked = iter((yield from self.ask_over_budget(role, left)))
        return [reply or next(asked) for reply in given]

    def write(
        self, role: Role[Draft], requests: list[Request], *, reserve: int = 0
    ) -> Steps[list[Draft]]:
        """Ask a writer or a rewriter, and note its drafts. A draft may split the question."""
        # Rival drafts, and the sentences that a beam tries, would make no text to follow.
        streams = role.name == "writer" and len(requests) == 1 and not requests[0].one_sentence
        if streams := streams and not requests[0].choices:
            requests = [self.stream.watching(requests[0])]
        drafts = yield from self.ask(role, requests, reserve=reserve)
        if streams:
            self.stream.show_finished(drafts[0].text.strip())
        for draft, request in zip(drafts, requests, strict=True):
            parts = draft.parts or (role.split(request.question) if role.split else [])
            self.update = split_into(parts, self.state) | self.update
        self.note(drafts=[record(draft) for draft in drafts])
        if role.name != "writer":
            return drafts
        self.note(offered=[[passage.key for passage in request.passages] for request in requests])
        return [closed_sets.as_choice(draft, self.state) for draft in drafts]

    def ask_over_budget(self, role: Role[Out], requests: list[Request]) -> Steps[list[Out]]:
        """Get a role's replies whatever is left of the budget, and record their cost."""
        if not requests:
            return []
        if (name := role.get_name()) != "writer":
            held = evidence_in(self.state).values()
            requests = [with_lead(name, request, held) for request in requests]
        replies: list[Out] = yield from call_each(role, requests)
        cost = sum((reply.cost for reply in replies), Cost(**self.entry.get("cost", {})))
        self.note(role=name, cost=cost.model_dump())
        if faults := [reply.fault for reply in replies if reply.fault]:
            self.note(faults=faults)
            self.update["fault"] = self.state.get("fault") or faults[0]
        return replies


def split_into(parts: list[str], state: State) -> State:
    """Store the parts that a role found, unless the question is split already or has choices."""
    parts = [*dict.fromkeys(filter(None, map(str.strip, parts)))]
    settled = state.get("parts") or closed_sets.is_closed(state)
    return {"parts": parts} if 1 < len(parts) <= MAX_PARTS and not settled else {}


def node(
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
        started, clock = time.time(), time.perf_counter()
        update: State
        try:
            update = yield from settle(logic(state, run))
        except _BudgetSpent as spent:
            run.note(stopped=str(spent))
            update = {"route": "abstain"} if routes else {}
        if route := update.get("route"):
            run.note(route=route)
        run.note(started=started, seconds=round(time.perf_counter() - clock, 6))
        if not quiet:
            send(progress_of(run.entry))
        if run.stream.shown != state.get("shown", ""):
            run.update["shown"] = run.stream.shown
        budget = charged([run.entry], run.budget.get("seconds", 0.0))
        return {"budget": budget, **run.update, **update, "trace": [run.entry]}

    return Stepwise(traced, name)
