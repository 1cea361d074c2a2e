"""The default graph."""

from collections.abc import Mapping
from typing import Any, Literal

from langgraph.cache.base import BaseCache
from langgraph.types import Checkpointer

from selfrag_graph import nodes
from selfrag_graph.backends.resolve import BackendLike, Resolver, RoleLike
from selfrag_graph.core.assessment import draftable, question_back
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import State, out_of_budget
from selfrag_graph.graphs.builder import Builder
from selfrag_graph.graphs.caching import with_cache
from selfrag_graph.graphs.compiled import Graph
from selfrag_graph.graphs.joint import Wiring
from selfrag_graph.nodes.finish import needs_review
from selfrag_graph.nodes.parts import splitting, via_next_part, without_split
from selfrag_graph.retrievers import RetrieverLike


def build_graph(
    retriever: RetrieverLike,
    backend: BackendLike = "local",
    *,
    gate: RoleLike | None = None,
    relevance: RoleLike | None = None,
    writer: RoleLike | None = None,
    support: RoleLike | None = None,
    utility: RoleLike | None = None,
    rewriter: RoleLike | None = None,
    fallback: RetrieverLike | None = None,
    instructions: str | None = None,
    domain: str | None = None,
    policy: Policy | None = None,
    checkpointer: Checkpointer = None,
    cache: BaseCache[Any] | None = None,
    replace: Mapping[str, Any] | None = None,
) -> Graph:
    """Build the Self-RAG graph.

    Ask it with `graph.invoke({"question": "..."})`. To limit one call's search, add
    `context={"filter": {"team": "shop"}}`. `Answer.model_validate(result)` types the result.

    Args:
        retriever: A LangChain retriever, or a function of `(query, filter)`.
        backend: What stands behind every role not given: a spec, a chat model or a backend.
        gate: Decides whether a question needs evidence. Like each role, it may be anything that
            `backend` may be, or a function of a `Request`.
        relevance: Grades each passage.
        writer: Drafts answers and direct replies.
        support: Checks each sentence against its passage.
        utility: Rates each draft.
        rewriter: Writes a new query when a search has found no answer.
        fallback: A second retriever, searched when the first has found no answer.
        instructions: Voice and format. Only the writer sees them.
        domain: What the documents cover. Only the gate sees it.
        policy: Weights, thresholds and budgets. A call's context can override its fields.
        checkpointer: Any LangGraph checkpointer.
        cache: Any LangGraph cache. Verdicts of models are kept in it.
        replace: Nodes of your own, by the name of the one that each replaces.
    """
    chosen = Resolver(backend).roles(gate, relevance, writer, support, utility, rewriter)
    roles = with_cache(chosen, cache)
    builder = Builder("selfrag", retriever, roles, policy, instructions, domain, replace, fallback)
    add_core(builder, retriever, Wiring.with_joint_calls(builder, retriever, cache))
    builder.graph.add_conditional_edges("grade", after_grading).add_edge("support", "select")
    return builder.compile(checkpointer)


def add_core(builder: Builder, retriever: RetrieverLike, wiring: Wiring) -> None:
    """Add what the long graph has too: everything but the edges from `grade` and `support`."""
    roles, graph, fallback = builder.roles, builder.graph, builder.fallback
    roles["writer"] = without_split(roles["writer"])
    builder.add(
        splitting(builder.begin, roles["rewriter"]),
        nodes.follow_up(roles["rewriter"]),
        nodes.gate(roles["gate"], domain=builder.domain, retriever=retriever),
        nodes.direct(roles["writer"], instructions=builder.instructions),
        nodes.retrieve(retriever, fallback=fallback),
        nodes.grade(roles["relevance"]),
        nodes.draft(roles["writer"], instructions=builder.instructions),
        nodes.support(roles["support"]),
        nodes.utility(roles["utility"]),
        nodes.select(),
        nodes.rewrite(roles["rewriter"], has_fallback=fallback is not None),
        nodes.next_part(),
        nodes.review(roles["support"]),
        nodes.finish(),
        nodes.abstain(),
    )
    wiring.add_edges(builder)
    graph.add_edge("direct", "utility")
    graph.add_edge("utility", "select")
    builder.route(
        "select",
        ["finish", "review", "draft", "retrieve", "rewrite", "next_part", "abstain"],
        lambda route, state: _via_review(via_next_part(route, state), state),
    )
    builder.route("rewrite", ["retrieve", "draft", "next_part", "abstain"], via_next_part)
    ways = ["retrieve", "review", "finish", "abstain"]
    builder.route("next_part", ways, _via_review, required=False)
    builder.route("review", ["finish", "abstain"])


def after_grading(state: State) -> Literal["direct", "draft", "rewrite"]:
    """A question back goes by `draft` to `select`, since another search wouldn't settle it."""
    goes_on = draftable(state) or question_back(state)
    covering = [] if state["candidates"] else state.get("unless_graded", [])
    if covering and not any(passage["grade"] in covering for passage in state["evidence"]):
        return "direct"
    return "draft" if goes_on and not out_of_budget(state) else "rewrite"


def _via_review(route: str, state: State) -> str:
    return "review" if route == "finish" and needs_review(state) else route
