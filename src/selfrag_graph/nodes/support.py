"""Does the evidence back each sentence?"""

from functools import partial

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import unrated
from selfrag_graph.core.state import State
from selfrag_graph.core.support import check_of, check_support, verdicts_in
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.joint import decided
from selfrag_graph.roles import JudgeLike, as_judge


def support(judge: JudgeLike) -> Node:
    """Adds to `support` a verdict on each new sentence, against the passages that it cites."""
    role = as_judge("support", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        drafts, made = [*state.get("candidates", []), *state.get("beam", [])], decided(role, run)
        done = state.get("support", [])
        given = [check for draft in drafts for check in (made or {}).get(draft["text"], [])]
        given = [check for check in given if check not in done]
        # A redraft may keep a sentence, and the latest verdict on it is the one that counts.
        done = [*(c for c in done if check_of(c) not in map(check_of, given)), *given]
        asked = yield from check_support(
            drafts,
            run.held,
            run.request(grouped=run.policy.group_calls),
            partial(run.ask, role, reserve=len(unrated(state))),  # `utility` runs beside this
            verdicts_in(done),
        )
        run.note(checks=[*given, *asked])
        return {"support": [*done, *asked]}

    return stock_node("support", logic)
