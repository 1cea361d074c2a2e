"""Plain RAG, the baseline."""

from typing import Literal

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from selfrag_graph import nodes
from selfrag_graph.backends.resolve import BackendLike, Resolver, RoleLike
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Context, Input, Output, State
from selfrag_graph.graphs.compiled import Graph, Plan
from selfrag_graph.nodes.plain import draft_unchecked, finish_unchecked
from selfrag_graph.roles.retriever import RetrieverLike

__all__ = ["build_plain_graph"]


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

    The arguments are those of `build_graph`.
    """
    role = Resolver(backend).writer("writer", writer)
    plan = Plan("plain_rag", {"writer": role}, policy, instructions)
    graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
    plan.add(
        graph,
        [
            nodes.begin(policy, setup=plan.setup),
            nodes.retrieve(retriever, follow_leads=False),
            draft_unchecked(role, instructions=instructions),
            finish_unchecked(),
            nodes.abstain(),
        ],
    )
    graph.add_edge(START, "begin")
    graph.add_edge("begin", "retrieve")
    graph.add_edge("retrieve", "draft")
    graph.add_conditional_edges("draft", _after_drafting)
    graph.add_edge("finish", END)
    graph.add_edge("abstain", END)
    return plan.compile(graph, checkpointer)


def _after_drafting(state: State) -> Literal["finish", "abstain"]:
    return "finish" if state["candidates"] else "abstain"
