"""Reply without evidence: small talk and creative requests."""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import candidate_from
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.roles import WriterLike, as_writer


def direct(writer: WriterLike, *, instructions: str | None = None) -> Node:
    """Adds one candidate that rests on no passage."""
    role = as_writer("writer", writer)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        [reply] = yield from run.write(role, [run.request(instructions=instructions)])
        return {"candidates": [*state.get("candidates", []), candidate_from(reply, [])]}

    return node("direct", logic)
