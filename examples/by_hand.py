"""The two-call graph wired by hand, with a reranker and a state key. Give it a model's spec."""

import sys

from langgraph.graph import START, StateGraph

from selfrag_graph import Corpus, nodes
from selfrag_graph.backends import backend_from


class State(nodes.State, total=False):
    prefer: str
    """A word that puts a passage first."""


def rerank(state: State) -> State:
    word = state.get("prefer", "")
    return {"evidence": sorted(state["evidence"], key=lambda passage: word not in passage["text"])}


def build(retriever, chat):
    graph = StateGraph(State)
    graph.add_sequence(
        [
            nodes.begin(),
            nodes.follow_up(chat),  # a call only if there is a history
            nodes.retrieve(retriever),
            nodes.node(rerank),
            nodes.joint_draft(chat, retriever=retriever),  # the first call
            nodes.gate(chat),
        ]
    )
    graph.add_sequence(
        [
            nodes.draft(chat),
            nodes.joint_check(chat),  # the second call
            nodes.support(chat),
            nodes.utility(chat),
            nodes.select(read_on=True),
        ]
    )
    for node in (nodes.grade(chat), nodes.direct(chat), nodes.rewrite(chat), nodes.next_part()):
        graph.add_node(node)
    graph.add_node(nodes.finish()).add_node(nodes.abstain())
    graph.add_edge(START, "begin").add_edge("direct", "utility")
    for decision in ("gate", "grade", "select", "rewrite", "next_part"):
        nodes.add_routes(graph, decision)
    return graph.compile()


if __name__ == "__main__":
    corpus = Corpus()
    corpus.add("examples/handbook")
    graph = build(corpus.as_retriever(), backend_from(sys.argv[1]))
    result = graph.invoke({"question": "How long do refunds take?", "prefer": "5 business"})
    print(result["answer"], f"({result['usage']['calls']} calls)")
