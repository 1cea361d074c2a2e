"""Which node comes next."""

from collections.abc import Collection
from typing import Any, NamedTuple

from langgraph.graph import END, StateGraph

from selfrag_graph.core.assessment import draftable, question_back
from selfrag_graph.core.context import policy_in
from selfrag_graph.core.state import State, out_of_budget
from selfrag_graph.errors import InputError
from selfrag_graph.nodes.finish import needs_review
from selfrag_graph.nodes.joint import calls_jointly, drafts_jointly, has_joint_draft

ROUTES = {
    "gate": ("direct", "retrieve", "grade", "abstain"),
    "select": ("finish", "review", "draft", "retrieve", "rewrite", "next_part", "abstain"),
    "rewrite": ("retrieve", "draft", "next_part", "abstain"),
    "next_part": ("retrieve", "review", "finish", "abstain"),
    "review": ("finish", "abstain"),
    "prune": ("gate_segment", "utility"),
}
"""For each node that writes a `route`, the nodes that may follow it."""

_AFTER_GRADING = ("direct", "draft", "rewrite")


def add_routes(
    graph: StateGraph[Any, Any, Any, Any], name: str, *, after: str | None = None
) -> None:
    """Adds the edges that follow the decision of `grade`, or of a node that writes a `route`.

    Add all the nodes first. An answer goes by way of `next_part` and `review` where it must, and
    the graph has them. With `after`, the edges leave from that node, which you put after this one.
    """
    if name != "grade" and name not in ROUTES:
        raise InputError(f"{name!r} decides no route: use grade, {', '.join(ROUTES)}")
    ways = [way for way in ROUTES.get(name, _AFTER_GRADING) if way in graph.nodes]

    def follow(state: State) -> str:
        way = after_grading(state) if name == "grade" else _way_from(name, state, ways)
        if way not in ways:
            raise InputError(f"{name} gave the route {way!r}: use {', '.join(ways)}")
        return way

    graph.add_conditional_edges(after or name, follow, ways)


class Opening(NamedTuple):
    """A joint call gates after the search. A gate with its own call comes first."""

    gates_jointly: bool
    beside_the_gate: bool
    """Whether a follow-up may be reworded beside such a gate, to save a round trip."""

    def after_beginning(self, state: State) -> list[str]:
        if not state["conversation"]:
            return [self._first(state)]
        return ["gate", "follow_up"] if self.after_rewording(state) == END else ["follow_up"]

    def after_rewording(self, state: State) -> str:
        first = self._first(state)
        return END if first == "gate" and self.beside_the_gate else first

    def _first(self, state: State) -> str:
        gated = self.gates_jointly and state["policy"]["gate"] != "always"
        return "retrieve" if gated and drafts_jointly(state, policy_in(state)) else "gate"


def after_searching(state: State) -> str:
    return "joint_draft" if drafts_jointly(state, policy_in(state)) else "grade"


def after_drafting_jointly(state: State) -> str:
    return "grade" if state["route"] else "gate"


def after_drafting(judges: list[str], state: State) -> list[str]:
    return ["joint_check"] if calls_jointly(state, policy_in(state)) else judges


def after_grading(state: State) -> str:
    """A question back goes by `draft` to `select`, since another search wouldn't settle it."""
    covering = state.get("unless_graded", [])
    if covering and not any(passage["grade"] in covering for passage in state["evidence"]):
        return "direct"
    if state.get("reading_on"):
        return "draft"
    goes_on = draftable(state) or question_back(state) or has_joint_draft(state)
    return "draft" if goes_on and not out_of_budget(state) else "rewrite"


def _way_from(name: str, state: State, ways: Collection[str]) -> str:
    route = state.get("route") or ""
    if name == "gate" and (
        route == "retrieve" or (route == "direct" and state.get("unless_graded"))
    ):
        return "grade" if state.get("searches") else "retrieve"
    if route in ("finish", "abstain") and state.get("parts") and "next_part" in ways:
        return "next_part"
    if route == "finish" and "review" in ways and needs_review(state, policy_in(state)):
        return "review"
    return route
