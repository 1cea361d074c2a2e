"""Which step went wrong, and how often each step is right, so far as the labels show."""

from collections.abc import Iterator

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.assessment import is_admitted
from selfrag_graph.core.result import Answer
from selfrag_graph.evaluation.cases import Case
from selfrag_graph.evaluation.grading import holds
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.text.words import coverage, terms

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
# A reworded gold answer is in a passage that has this share of its terms, and all its numbers.
_REWORDED, _REWORDED_TERMS = 0.7, 3


def telling(case: Case) -> list[Passage] | None:
    """The passages held that have the answer. None where the labels or the result don't say."""
    question, result = case.question, case.result
    if not (question.answerable and result.trace):
        return None
    held = [p for p in result.passages if p.id in question.gold or not question.gold]
    quote = (question.model_extra or {}).get("quote")
    if quote and isinstance(quote, str):
        return [passage for passage in held if holds(passage.text, [quote])]
    if not (wanted := _words_to_find(question)):
        return held if question.gold else None
    texts = [(passage, f"{passage.heading} {passage.text}") for passage in held]
    exact = [passage for passage, text in texts if holds(text, wanted)]
    return exact or [p for p, text in texts if any(_rewords(text, gold) for gold in wanted)]


def _words_to_find(question: Question) -> list[str]:
    """What a passage with the answer would say. A choice, a yes or a no needn't be in it."""
    answers = [] if question.choices else question.answers or []
    return [answer for answer in answers if answer.lower().strip(".") not in ("yes", "no")]


def _rewords(text: str, gold: str) -> bool:
    numbers = {term for term in terms(gold) if term.isdigit()}
    close = len(terms(gold)) >= _REWORDED_TERMS and coverage(gold, text) >= _REWORDED
    return close and numbers <= terms(text)


def step_at_fault(case: Case) -> str | None:
    """The first step after which the right outcome was out of reach."""
    question, result = case.question, case.result
    if case.outcome in ("right", "ungraded"):
        return None
    if case.outcome == "abstained" and question.answers == [] and question.retrieve is not False:
        return None
    if not result.trace:
        return "unknown"
    turned_away = any(e["node"] == "gate" and e.get("route") == "abstain" for e in result.trace)
    if result.status == "direct" or question.retrieve is False or turned_away:
        return "gate"
    if not question.answerable:
        return "draft" if result.status == "unchecked" else "utility"
    if result.reason == "budget":
        return "budget"

    found, good = telling(case), [draft for draft in case.drafts if draft["right"]]
    if any(draft["useful"] and draft["backed"] for draft in good):
        return "threshold" if result.reason == "low_confidence" else "select"
    if found == [] or not result.passages:
        return "retrieve"
    if good:  # support may be skipped for a draft that utility has failed
        return "support" if any(draft["useful"] for draft in good) else "utility"
    # Where the labels don't say which passage has the answer, any of them may.
    return "draft" if _reached_the_writer(found or result.passages, result) else "grade"


def _reached_the_writer(passages: list[Passage], result: Answer) -> bool:
    """Whether it was the writer's to use one of them.

    A second chance at a rejected passage doesn't clear the grader. But a joint call that declines
    or asks what is meant has read every passage, and its grades withheld none.
    """
    kept = {passage.key for passage in passages if is_admitted(passage)}
    seen = {passage.key for passage in passages}
    return any(
        (seen if entry["node"] == "joint_draft" else kept).intersection(keys)
        for entry in result.trace
        for keys in entry.get("offered", [])
    )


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
    # An answer with no drafts listed came by a user's own `select`, and tells nothing of them.
    abstained = case.result.status == "abstained"
    if found and (case.drafts or (abstained and _reached_the_writer(found, case.result))):
        yield "draft_is_right", any(d["right"] for d in case.drafts)
    for draft in case.drafts:
        if draft["right"]:
            yield "support_passes", draft["backed"]
            yield "utility_passes", draft["useful"]
        else:
            yield "utility_fails", not draft["useful"]
