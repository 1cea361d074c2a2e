"""Plain RAG, the baseline."""

from langgraph.types import Checkpointer

from selfrag_graph import nodes
from selfrag_graph.backends.resolve import BackendLike, Resolver, RoleLike
from selfrag_graph.core.policy import Policy
from selfrag_graph.graphs.builder import Builder
from selfrag_graph.graphs.compiled import Graph
from selfrag_graph.nodes.plain import draft_unchecked, finish_unchecked
from selfrag_graph.retrievers.search import RetrieverLike


def build_plain_graph(
    retriever: RetrieverLike,
    backend: BackendLike = "local",
    *,
    writer: RoleLike | None = None,
    instructions: str | None = None,
    policy: Policy | None = None,
    checkpointer: Checkpointer = None,
) -> Graph:
    """Build the baseline: the top passages go to the writer together, and nothing is checked.

    The arguments are those of `build_graph`. A policy with `review` or `min_confidence` is refused.
    """
    roles = {"writer": Resolver(backend).role("writer", writer)}
    builder = Builder("plain_rag", retriever, roles, policy, instructions)
    builder.add(
        builder.begin,
        nodes.retrieve(builder.retriever, follow_leads=False),
        draft_unchecked(roles["writer"], instructions=instructions),
        finish_unchecked(),
        nodes.abstain(),
    )
    builder.edge("begin", "retrieve")
    builder.edge("retrieve", "draft")
    builder.branch(
        "draft", lambda s: "finish" if s["candidates"] else "abstain", ["finish", "abstain"]
    )
    return builder.compile(checkpointer)
