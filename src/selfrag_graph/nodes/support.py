"""Does the evidence back each sentence?"""

from functools import partial

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import evidence_in, unrated
from selfrag_graph.core.state import State
from selfrag_graph.core.support import check_support, verdicts_in
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.roles import JudgeLike, as_judge


def support(judge: JudgeLike) -> Node:
    """Adds to `support` a verdict on each new sentence, against the passages that it cites."""
    role = as_judge("support", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        done = state.get("support", [])
        checks = yield from check_support(
            [*state.get("candidates", []), *state.get("beam", [])],
            evidence_in(state),
            run.request(grouped=run.policy.group_calls),
            partial(run.ask, role, reserve=len(unrated(state))),  # `utility` runs beside this
            verdicts_in(done),
        )
        run.note(checks=checks)
        return {"support": [*done, *checks]}

    return node("support", logic)
