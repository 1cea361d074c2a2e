"""The baseline's nodes: one draft from every passage, returned as it is."""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import candidate_from
from selfrag_graph.core.findings import is_incomplete
from selfrag_graph.core.state import State
from selfrag_graph.errors import InputError
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.nodes.finish import ending
from selfrag_graph.roles import WriterLike, as_writer


def draft_unchecked(writer: WriterLike, *, instructions: str | None = None) -> Node:
    role = as_writer("writer", writer)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        if run.policy.review != "never" or run.policy.min_confidence:
            raise InputError(
                "plain RAG checks nothing, so it can't apply the policy's review or "
                "min_confidence: use build_graph, or a policy without them"
            )
        passages = list(run.held.values())
        request = run.request(
            passages=passages, instructions=instructions, may_decline=run.policy.plain_may_decline
        )
        drafts = yield from write(role, [request] if passages else [], run)
        return {"candidates": [candidate_from(d, passages) for d in drafts if d.text.strip()]}

    return stock_node("draft", logic)


def finish_unchecked() -> Node:
    def logic(state: State, run: NodeRun) -> State:
        [draft] = state["candidates"]
        return {"status": "unchecked", "answer": draft["text"], "incomplete": is_incomplete(draft)}

    return ending("finish", logic)
