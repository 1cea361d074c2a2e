"""Does each draft answer what was asked?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import evidence_in, unrated
from selfrag_graph.core.state import State, UtilityCheck
from selfrag_graph.core.trace import record
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.roles import JudgeLike, as_judge


def utility(judge: JudgeLike) -> Node:
    """Adds to `utility` a rating of each new draft."""
    role = as_judge("utility", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        held, waiting = evidence_in(state), unrated(state)
        requests = [
            run.request(
                question, draft=draft["text"], passages=[held[key] for key in draft["used"]]
            )
            for draft, question in waiting
        ]
        verdicts = yield from run.ask(role, requests)
        checks: list[UtilityCheck] = [
            {
                "draft": draft["text"],
                "direct": not draft["offered"],
                "part": question,
                "verdict": record(verdict),
            }
            for (draft, question), verdict in zip(waiting, verdicts, strict=True)
        ]
        run.note(checks=checks)
        return {"utility": [*state.get("utility", []), *checks]}

    return node("utility", logic)
