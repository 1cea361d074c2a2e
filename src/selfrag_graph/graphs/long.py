"""The graph for long answers: the default one, with a beam search in place of the first draft."""

from collections.abc import Mapping
from typing import Any, Literal

from langgraph.cache.base import BaseCache
from langgraph.types import Checkpointer

from selfrag_graph import nodes
from selfrag_graph.backends.resolve import BackendLike, Resolver, RoleLike
from selfrag_graph.core.assessment import growing
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import State, out_of_budget
from selfrag_graph.graphs.builder import Builder
from selfrag_graph.graphs.caching import with_cache
from selfrag_graph.graphs.compiled import Graph
from selfrag_graph.graphs.joint import Wiring
from selfrag_graph.graphs.short import add_core, after_grading
from selfrag_graph.retrievers import RetrieverLike


def build_long_graph(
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
    """Build the graph that writes an answer sentence by sentence, searching as it goes.

    The arguments are those of `build_graph`.
    """
    chosen = Resolver(backend).roles(gate, relevance, writer, support, utility, rewriter)
    roles = with_cache(chosen, cache)
    builder = Builder(
        "selfrag_long", retriever, roles, policy, instructions, domain, replace, fallback
    )
    add_core(builder, retriever, Wiring())
    builder.add(
        nodes.gate_segment(roles["gate"]),
        nodes.retrieve_segment(retriever, fallback=fallback),
        nodes.draft_segment(roles["writer"], instructions=instructions),
        nodes.prune(),
    )
    graph = builder.graph
    graph.add_conditional_edges("grade", _after_grading)
    graph.add_edge("draft_segment", "support")
    graph.add_conditional_edges("support", _after_checking)
    builder.route("prune", ["gate_segment", "utility"])
    graph.add_conditional_edges("gate_segment", _after_gating)
    graph.add_edge("retrieve_segment", "grade")
    return builder.compile(checkpointer)


def _after_grading(state: State) -> Literal["draft_segment", "prune", "direct", "draft", "rewrite"]:
    if growing(state):
        return "prune" if out_of_budget(state) else "draft_segment"
    then = after_grading(state)
    return "draft_segment" if then == "draft" and not state["options"] else then


def _after_checking(state: State) -> Literal["prune", "select"]:
    return "prune" if growing(state) else "select"


def _after_gating(state: State) -> Literal["retrieve_segment", "draft_segment", "prune"]:
    if out_of_budget(state):
        return "prune"
    searching = any(path["step"] == "retrieve" for path in state["beam"])
    return "retrieve_segment" if searching else "draft_segment"
