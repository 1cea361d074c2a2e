"""Does each draft answer what was asked?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import evidence_in, unrated
from selfrag_graph.core.state import State, UtilityCheck
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node, record
from selfrag_graph.roles import JudgeLike, Request, as_judge
from selfrag_graph.roles.multi_hop import lead_to

__all__ = ["utility"]


def utility(judge: JudgeLike) -> Node:
    """Adds to `utility` a rating of each new draft, for each part of the question."""
    role = as_judge("utility", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        held, waiting = evidence_in(state), unrated(state)
        requests = [
            _with_lead(run.request(part, draft=d["text"], passages=[held[k] for k in d["used"]]))
            for d, part in waiting
        ]
        verdicts = yield from run.ask(role, requests)
        checks: list[UtilityCheck] = [
            {
                "draft": draft["text"],
                "direct": not draft["offered"],
                "part": part,
                "verdict": record(verdict),
            }
            for (draft, part), verdict in zip(waiting, verdicts, strict=True)
        ]
        run.note(checks=checks)
        return {"utility": [*state.get("utility", []), *checks], "route": None}

    return node("utility", logic)


def _with_lead(request: Request) -> Request:
    if len(request.passages) != 2:
        return request
    first, second = request.passages
    return request.model_copy(update={"lead": lead_to(first, [second], request.query)})
