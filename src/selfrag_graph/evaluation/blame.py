"""Which step went wrong, and how often each step is right, so far as the labels show."""

from collections.abc import Iterator

from selfrag_graph.base.passage import Passage
from selfrag_graph.evaluation.cases import Case
from selfrag_graph.evaluation.grading import holds

DECISIONS = {
    "gate_searches": "gate: searches when it should",
    "gate_replies": "gate: replies to small talk directly",
    "grade_keeps": "grade: keeps a passage with the answer",
    "grade_drops": "grade: drops a passage without it",
    "draft_is_right": "draft: is right once the answer is found",
    "support_passes": "support: passes a right draft",
    "utility_passes": "utility: passes a right draft",
    "utility_fails": "utility: fails a wrong draft",
}
_BY_REASON = {"out_of_scope": "gate", "budget": "budget", "low_confidence": "threshold"}


def telling(case: Case) -> list[Passage] | None:
    """The passages held that have the answer. None where the labels don't say."""
    question, passages = case.question, case.result.passages
    if not (question.answerable and (question.gold or question.answers)):
        return None
    if question.gold:
        return [passage for passage in passages if passage.id in question.gold]
    if question.choices:
        return None
    return [p for p in passages if holds(f"{p.heading} {p.text}", question.answers or [])]


def step_at_fault(case: Case) -> str | None:
    """The first step after which the right outcome was out of reach."""
    question, result = case.question, case.result
    if case.outcome == "right":
        return None
    if result.status == "direct" or question.retrieve is False:
        return "gate"
    if not question.answerable:
        checked = "draft" if result.status == "unchecked" else "utility"
        return checked if case.outcome == "wrong" else None
    good = [draft for draft in case.drafts if draft["right"]]
    if result.reason in _BY_REASON and (good or result.reason != "low_confidence"):
        return _BY_REASON[result.reason]
    if (found := telling(case)) == [] or not result.passages:
        return "retrieve"
    if any(draft["useful"] for draft in good):
        return "select" if any(draft["useful"] and draft["backed"] for draft in good) else "support"
    if good:
        return "utility"
    offered = {key for entry in result.trace for keys in entry.get("offered", []) for key in keys}
    return "grade" if found and offered.isdisjoint(p.key for p in found) else "draft"


def decisions(case: Case) -> Iterator[tuple[str, bool]]:
    """Each decision that the labels can check, and whether it was right."""
    question, found = case.question, telling(case)
    for route in [e["route"] for e in case.result.trace if e["node"] == "gate" and "route" in e]:
        if question.retrieve is False:
            yield "gate_replies", route == "direct"
        else:
            yield "gate_searches", route in ("retrieve", "grade")
    for passage in case.result.passages:
        if passage.relevance is not None and found is not None:
            kept = passage.grade in ("relevant", "partial")
            yield ("grade_keeps", kept) if passage in found else ("grade_drops", not kept)
    if found and case.drafts:
        yield "draft_is_right", any(d["right"] for d in case.drafts)
    for draft in case.drafts:
        if draft["right"]:
            yield "support_passes", draft["backed"]
            yield "utility_passes", draft["useful"]
        else:
            yield "utility_fails", not draft["useful"]
