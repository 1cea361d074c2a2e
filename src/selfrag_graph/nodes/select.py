"""Take the best draft that passed, or say what to try next."""

from selfrag_graph.core.assessment import Assessment, assess, question_back
from selfrag_graph.core.state import Json, State, out_of_budget
from selfrag_graph.nodes._plumbing import closed_sets, streaming
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node


def select(*, read_on: bool = False) -> Node:
    """Picks the best draft as `chosen`, and routes to `finish` if it passed.

    Otherwise it routes to `draft` to revise it, or toward another search or an abstention.
    With `read_on`, a list that may go on first has its section read, by way of `retrieve`.
    """

    def logic(state: State, run: NodeRun) -> State:
        update = decide(state, run)
        # With a part `found`, the draft on show is that part's, and has passed.
        if update["route"] != "finish" and not state.get("found"):
            streaming.withdraw(run)
        return update

    def decide(state: State, run: NodeRun) -> State:
        candidates, ranked = state.get("candidates", []), assess(state, run.policy)
        run.note(candidates=list(map(_summary, ranked)))
        revised = {candidate["revises"] for candidate in candidates}
        useful = [a for a in ranked if a.useful and a.index not in revised]
        if choices := state.get("options"):  # a true reason can't save a choice that failed
            useful = [a for a in useful if a.text in choices or closed_sets.choice_of(a, choices)]

        if passed := [a for a in useful if not a.failed]:
            if state.get("reading_on"):  # the whole list comes before a part of it
                wholes = [a for a in passed if not candidates[a.index].get("incomplete")]
                passed = [a for a in wholes if _cited(a) & _cited(passed[0])] or passed
            return (read_on and _read_on(passed[0], run)) or _best(passed, useful, run)
        if question_back(state) and not useful:
            return {"route": "abstain", "reason": "ambiguous"}
        if out_of_budget(state):
            return {"route": "abstain"}
        if not any(candidate["offered"] for candidate in candidates):
            return {"route": "retrieve"}  # a direct reply was of no use
        return _mend(useful, len(revised - {None}), run) or {"route": "rewrite"}

    return stock_node("select", logic)


def _summary(draft: Assessment) -> Json:
    passed = {"useful": draft.useful, "backed": not draft.failed, "direct": draft.direct}
    return {"index": draft.index, "text": draft.text, **draft.scores, **passed}


def _cited(draft: Assessment) -> set[str]:
    return {passage.id for claim in draft.backed for passage in claim.backers}


def _read_on(best: Assessment, run: NodeRun) -> State | None:
    """Read the rest of a section, once, before settling for a list that may go on there."""
    state = run.state
    if not state["candidates"][best.index].get("incomplete") or state.get("reading_on"):
        return None
    cut = [p.key for claim in best.backed for p in claim.backers if p.continues]
    if not (cut and run.policy.max_steps and not out_of_budget(state) and run.may_retry()):
        return None
    return {
        "route": "retrieve",
        "lookups": {"reads": dict.fromkeys(cut, "section")},
        "reading_on": True,
    }


def _best(passed: list[Assessment], useful: list[Assessment], run: NodeRun) -> State:
    if not run.state.get("options"):
        return _answer(passed[0], run)
    winner, votes = closed_sets.vote(passed)
    run.note(votes=votes)
    if winner is None:
        return {"route": "abstain", "reason": "low_confidence"}
    backed = {closed_sets.choice_of(draft, run.state["options"]) for draft in useful}
    return {**_answer(winner, run), "contested": len(backed - {None}) > 1}


def _answer(best: Assessment, run: NodeRun) -> State:
    run.note(chosen=best.index)
    if not best.direct and best.confidence < run.policy.min_confidence:
        withheld: State = {"reason": "low_confidence", "confidence": best.confidence}
        return {"route": "abstain", "chosen": best.index, **withheld}
    return {"route": "finish", "chosen": best.index}


def _mend(flawed: list[Assessment], revisions: int, run: NodeRun) -> State | None:
    """Apply `on_unsupported` to the useful drafts that have a failed sentence, best first."""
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
