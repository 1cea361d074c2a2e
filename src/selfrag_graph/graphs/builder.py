"""The nodes and edges that the short and the long graph share."""

from collections.abc import Callable
from typing import Literal

from langgraph.graph import END, START, StateGraph

from selfrag_graph import nodes
from selfrag_graph.backends.resolve import Roles
from selfrag_graph.core.state import Context, Input, Output, State
from selfrag_graph.errors import InputError
from selfrag_graph.graphs.compiled import Builder, Plan
from selfrag_graph.nodes._plumbing.run import out_of_budget
from selfrag_graph.nodes.draft import draftable
from selfrag_graph.nodes.review import needs_review
from selfrag_graph.roles.retriever import RetrieverLike

__all__ = ["after_grading", "branch", "decided", "wired"]


def wired(retriever: RetrieverLike, fallback: RetrieverLike | None, plan: Plan) -> Builder:
    """Everything but the edges that leave `grade` and `support`."""
    roles, instructions = Roles(**plan.roles), plan.instructions
    graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
    plan.add(
        graph,
        [
            nodes.begin(plan.policy, setup=plan.setup),
            nodes.follow_up(roles.rewriter),
            nodes.gate(roles.gate, domain=plan.domain, retriever=retriever),
            nodes.direct(roles.writer, instructions=instructions),
            nodes.retrieve(retriever, fallback=fallback),
            nodes.grade(roles.relevance),
            nodes.draft(roles.writer, instructions=instructions),
            nodes.support(roles.support),
            nodes.utility(roles.utility),
            nodes.select(),
            nodes.rewrite(roles.rewriter, has_fallback=fallback is not None),
            nodes.next_part(),
            nodes.review(roles.support),
            nodes.finish(),
            nodes.abstain(),
        ],
    )

    graph.add_edge(START, "begin")
    graph.add_conditional_edges("begin", _opening, ["gate", "follow_up"])
    branch(graph, "gate", _after_gating, ["direct", "retrieve", "grade", "abstain"])
    graph.add_edge("direct", "utility")
    graph.add_edge("retrieve", "grade")
    graph.add_edge("draft", "support")
    graph.add_edge("draft", "utility")
    graph.add_edge("utility", "select")
    branch(
        graph,
        "select",
        _onward,
        ["finish", "review", "draft", "retrieve", "rewrite", "next_part", "abstain"],
    )
    branch(graph, "rewrite", _after_rewriting, ["retrieve", "draft", "next_part", "abstain"])
    branch(graph, "next_part", _reviewed, ["retrieve", "review", "finish", "abstain"])
    branch(graph, "review", decided, ["finish", "abstain"])
    graph.add_edge("finish", END)
    graph.add_edge("abstain", END)
    return graph


def branch(graph: Builder, source: str, choose: Callable[[State], str], ways: list[str]) -> None:
    """Edges that follow a node's `route`. A node of the user's may give one that isn't there."""

    def checked(state: State) -> str:
        if state["route"] is None and not out_of_budget(state):
            raise InputError(f"{source} gave no route: use {', '.join(ways)}")
        if (way := choose(state)) not in ways:
            raise InputError(f"{source} gave the route {way!r}: use {', '.join(ways)}")
        return way

    graph.add_conditional_edges(source, checked, ways)


def decided(state: State) -> str:
    return state["route"] or "abstain"


def after_grading(state: State) -> Literal["draft", "rewrite"]:
    return "draft" if draftable(state) and not out_of_budget(state) else "rewrite"


def _opening(state: State) -> list[str]:
    """Side by side, so that a conversation costs no further round trip."""
    return ["gate", "follow_up"] if state["conversation"] else ["gate"]


def _after_gating(state: State) -> str:
    return "abstain" if out_of_budget(state) else decided(state)


def _after_rewriting(state: State) -> str:
    return _onward({**state, "route": _after_gating(state)})


def _onward(state: State) -> str:
    """A question with several parts doesn't end until each has had its turn."""
    ends = decided(state) in ("finish", "abstain")
    return "next_part" if ends and state["parts"] else _reviewed(state)


def _reviewed(state: State) -> str:
    return "review" if decided(state) == "finish" and needs_review(state) else decided(state)
