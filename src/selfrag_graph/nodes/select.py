"""Take the best draft that passed, or say what to try next."""

from math import isclose

from selfrag_graph.core.assessment import Assessment, assess
from selfrag_graph.core.state import Json, State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node, out_of_budget

__all__ = ["select"]


def select() -> Node:
    """Routes to `finish` or `draft` with a candidate `chosen`, or else on to more evidence."""

    def logic(state: State, run: NodeRun) -> State:
        candidates, ranked = state.get("candidates", []), assess(state, run.policy)
        run.note(candidates=list(map(_summary, ranked)))
        revised = {candidate["revises"] for candidate in candidates}
        useful = [a for a in ranked if a.useful and a.index not in revised]

        if passed := [a for a in useful if not a.failed]:
            return _vote(passed, run) if state.get("options") else _answer(passed[0], run)
        if out_of_budget(state):
            return {"route": "abstain"}
        if not any(candidate["offered"] for candidate in candidates):
            return {"route": "retrieve"}  # a direct reply was of no use
        return _mend(useful, len(revised - {None}), run) or {"route": "rewrite"}

    return node("select", logic)


def _summary(draft: Assessment) -> Json:
    passed = {"useful": draft.useful, "backed": not draft.failed, "direct": draft.direct}
    return {"index": draft.index, "text": draft.text, **draft.scores, **passed}


def _vote(passed: list[Assessment], run: NodeRun) -> State:
    """The choice whose drafts' scores sum highest. A tie is no answer."""
    votes = {a.text: sum(b.scores["score"] for b in passed if b.text == a.text) for a in passed}
    run.note(votes=votes)
    leaders = [text for text, vote in votes.items() if isclose(vote, max(votes.values()))]
    if len(leaders) > 1:
        return {"route": "abstain", "reason": "low_confidence"}
    return _answer(next(a for a in passed if a.text == leaders[0]), run)


def _answer(best: Assessment, run: NodeRun) -> State:
    run.note(chosen=best.index)
    # With several parts, the threshold waits for the whole answer, so that it causes no retry.
    whole = not (best.direct or run.state.get("parts"))
    if whole and best.confidence < run.policy.min_confidence:
        return {"route": "abstain", "reason": "low_confidence", "confidence": best.confidence}
    return {"route": "finish", "chosen": best.index}


def _mend(flawed: list[Assessment], revisions: int, run: NodeRun) -> State | None:
    """What the policy does with useful drafts that have an unsupported sentence."""
    policy = run.policy
    if flawed and policy.on_unsupported == "abstain":
        return {"route": "abstain", "reason": "unsupported"}
    if flawed and policy.on_unsupported == "redraft":
        allowed = revisions < policy.max_redrafts and run.may_retry()
        return {"route": "draft", "chosen": flawed[0].index} if allowed else None
    for draft in flawed:
        if draft.backed:
            if policy.on_unsupported == "remove" and any(c.removable for c in draft.failed):
                return {"route": "draft", "chosen": draft.index} if run.may_retry() else None
            return _answer(draft, run)
    return None
