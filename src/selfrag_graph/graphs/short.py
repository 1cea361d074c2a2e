"""The default graph."""

from collections.abc import Mapping
from typing import Any

from langgraph.cache.base import BaseCache
from langgraph.types import Checkpointer

from selfrag_graph.backends.resolve import BackendLike, Resolver, RoleLike
from selfrag_graph.core.policy import Policy
from selfrag_graph.graphs.builder import after_grading, wired
from selfrag_graph.graphs.caching import with_cache
from selfrag_graph.graphs.compiled import Graph, Plan
from selfrag_graph.roles.retriever import RetrieverLike

__all__ = ["build_graph"]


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
    roles = Resolver(backend).roles(gate, relevance, writer, support, utility, rewriter)
    plan = Plan(
        "selfrag",
        with_cache(roles, cache)._asdict(),
        policy,
        instructions,
        domain,
        replace,
        fallback is not None,
    )
    graph = wired(retriever, fallback, plan)
    graph.add_conditional_edges("grade", after_grading)
    graph.add_edge("support", "select")
    return plan.compile(graph, checkpointer)
