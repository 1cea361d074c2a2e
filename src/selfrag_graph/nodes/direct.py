"""Reply without evidence: small talk and creative requests."""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import candidate_from
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.nodes.draft import already_drafted
from selfrag_graph.roles import WriterLike, as_writer


def direct(writer: WriterLike, *, instructions: str | None = None) -> Node:
    """Adds one candidate that rests on no passage."""
    role = as_writer("writer", writer)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        if not (reply := already_drafted(role, [], instructions, run)):
            [said] = yield from write(role, [run.request(instructions=instructions)], run)
            reply = candidate_from(said, [])
        return {"candidates": [*state.get("candidates", []), reply], "unless_graded": []}

    return stock_node("direct", logic)
