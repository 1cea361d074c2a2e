"""What does this question ask, without the conversation?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.roles import WriterLike, as_writer


def follow_up(rewriter: WriterLike) -> Node:
    """Writes `standalone`, which the first search uses in place of the question."""
    role = as_writer("rewriter", rewriter)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        # The gate runs beside this node.
        [alone] = yield from run.write(role, [run.request()], reserve=1)
        return {"standalone": alone.text or None}

    return node("follow_up", logic)
