"""What does this question ask, without the conversation?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.roles import WriterLike, as_writer


def follow_up(rewriter: WriterLike) -> Node:
    """Writes `standalone`, which the first search uses in place of a follow-up."""
    role = as_writer("rewriter", rewriter)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        if not (request := run.request()).history:
            return {}
        [alone] = yield from write(role, [request], run, reserve=1)  # the gate may run beside it
        return {"standalone": alone.text or None}

    return stock_node("follow_up", logic)
