"""Does the evidence back each sentence?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import evidence_in, unchecked, unrated
from selfrag_graph.core.claims import sums_in
from selfrag_graph.core.state import State, SupportCheck
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node, record
from selfrag_graph.roles import JudgeLike, Request, Verdict, as_judge

__all__ = ["support"]


def support(judge: JudgeLike) -> Node:
    """Adds to `support` a verdict on each new sentence, against the passages that it cites."""
    role = as_judge("support", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        held, waiting = evidence_in(state), unchecked(state)
        worked = [
            _worked_out(
                run.request(
                    draft=check.sentence,
                    earlier=earlier,
                    passages=[held[key] for key in check.passages],
                    grouped=run.policy.group_calls,
                )
            )
            for check, earlier in waiting.items()
        ]
        requests = [request for request in worked if isinstance(request, Request)]
        said = iter((yield from run.ask(role, requests, reserve=len(unrated(state)))))
        checks: list[SupportCheck] = [
            {
                "sentence": check.sentence,
                "after": check.after,
                "passages": list(check.passages),
                "verdict": record(ruled if isinstance(ruled, Verdict) else next(said)),
            }
            for check, ruled in zip(waiting, worked, strict=True)
        ]
        run.note(checks=[{**c, "ids": [held[key].id for key in c["passages"]]} for c in checks])
        return {"support": [*state.get("support", []), *checks]}

    return node("support", logic)


def _worked_out(request: Request) -> Request | Verdict:
    """Models are poor at sums. A wrong one fails here, and a right one joins the evidence."""
    sums = sums_in(request.draft or "", request.passages, request.question)
    if wrong := [each.figure.text for each in sums if not each.working]:
        return Verdict.by_rule("none", f"the figures given don't come to {', '.join(wrong)}")
    *others, last = request.passages
    working = "".join(f"\n\nThe sum is {each.figure.text} ({each.working})." for each in sums)
    return request.model_copy(
        update={"passages": [*others, last.model_copy(update={"text": last.text + working})]}
    )
