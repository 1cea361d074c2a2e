"""The graph for long answers: the default one, with a beam search in place of the first draft."""

from collections.abc import Mapping
from typing import Any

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
from selfrag_graph.graphs.short import add_core, checks_side_by_side
from selfrag_graph.nodes.routes import after_grading
from selfrag_graph.retrievers.search import RetrieverLike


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
    after: Mapping[str, Any] | None = None,
    state_schema: type = State,
) -> Graph:
    """Build the graph that writes an answer sentence by sentence, searching as it goes.

    The arguments are those of `build_graph`.
    """
    chosen = Resolver(backend).roles(gate, relevance, writer, support, utility, rewriter)
    roles, own = with_cache(chosen, cache), (replace, after, state_schema)
    builder = Builder(
        "selfrag_long", retriever, roles, policy, instructions, domain, fallback, *own
    )
    add_core(builder, short=False)
    builder.add(
        nodes.gate_segment(roles["gate"]),
        nodes.retrieve_segment(builder.retriever, fallback=fallback),
        nodes.draft_segment(roles["writer"], instructions=instructions),
        nodes.prune(),
    )
    checked = "select" if checks_side_by_side(builder) else "utility"
    builder.branch(
        "grade", _after_grading, ["draft_segment", "prune", "direct", "draft", "rewrite"]
    )
    builder.edge("draft_segment", "support")
    builder.branch("support", lambda s: "prune" if growing(s) else checked, ["prune", checked])
    builder.routes("prune")
    builder.branch("gate_segment", _after_gating, ["retrieve_segment", "draft_segment", "prune"])
    builder.edge("retrieve_segment", "grade")
    return builder.compile(checkpointer)


def _after_grading(state: State) -> str:
    if growing(state):
        return "prune" if out_of_budget(state) else "draft_segment"
    then = after_grading(state)
    return "draft_segment" if then == "draft" and not state["options"] else then


def _after_gating(state: State) -> str:
    if out_of_budget(state):
        return "prune"
    searching = any(path["step"] == "retrieve" for path in state["beam"])
    return "retrieve_segment" if searching else "draft_segment"
