"""Turn the chosen draft into the result, with its citations."""

from functools import reduce
from itertools import combinations, product, starmap
from typing import cast

from selfrag_graph.core.assessment import Assessment, assess
from selfrag_graph.core.claims import Claim
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Sentence
from selfrag_graph.core.state import Finding, Json, State
from selfrag_graph.errors import InputError
from selfrag_graph.nodes._plumbing.ending import ending
from selfrag_graph.nodes._plumbing.run import Node, NodeRun
from selfrag_graph.nodes.abstain import abstention
from selfrag_graph.text.conflicts import Statement, disagree
from selfrag_graph.text.sentences import extended

__all__ = ["answer_in", "finding", "finish"]


def finish() -> Node:
    """Writes the result from the candidate `chosen`, or else from what was `found` part by part."""

    def logic(state: State, run: NodeRun) -> State:
        if correction := state.get("correction"):
            return cast(State, correction)
        answer = answer_in(state, run.policy)
        # A graph wired by hand may lack the node that applies the threshold to several parts.
        if (sure := answer.get("confidence")) is not None and sure < run.policy.min_confidence:
            return abstention("low_confidence", sure, run)
        return answer

    return ending("finish", logic)


def answer_in(state: State, policy: Policy) -> State:
    found, parts = state.get("found", []), state.get("parts", [])
    if (chosen := state["chosen"]) is not None:
        if (whole := finding(state, policy)) is None:
            return {"status": "direct", "answer": state["candidates"][chosen]["text"]}
        found = [whole]
    if not found:
        raise InputError("there is no answer to finish: set `chosen` to a candidate's index")

    answer, sentences = "", list[Json]()
    for each in sorted(found, key=lambda each: [*map(parts.index, each["parts"])]):
        if each["text"] not in answer:
            answer, sentences = extended(answer, each["text"]), sentences + each["sentences"]
    unanswered = [part for part in parts if all(part not in each["parts"] for each in found)]
    admissions = [f"{policy.unanswered} “{part}”" for part in unanswered]
    return {
        "status": "partial" if any(s["support"] != "full" for s in sentences) else "supported",
        "answer": reduce(extended, admissions, answer),
        "confidence": min(each["confidence"] for each in found),
        "conflict": any(each["conflict"] for each in found),
        "unanswered": unanswered,
        "sentences": [*sentences, *map(_remark, admissions)],
    }


def finding(state: State, policy: Policy) -> Finding | None:
    """The candidate `chosen`, with the other side of any disagreement. None if it is direct."""
    focus, ranked = state.get("focus"), assess(state, policy)
    [best] = [draft for draft in ranked if draft.index == state["chosen"]]
    if best.direct:
        return None
    question = focus or state.get("standalone") or state["question"]
    text, claims, opening = best.text, [*best.claims], []
    rivals = _rivals(best, ranked, question, closed=bool(state.get("options")))
    told = state["candidates"][best.index]["conflict"]
    conflict = bool(rivals) or (told and any(starmap(_apart, combinations(best.backed, 2))))
    if conflict and not state.get("options"):
        for rival in rivals:
            if all(rival.span.text != claim.span.text for claim in claims):
                text, claims = extended(text, rival.span.text), [*claims, rival]
        text, opening = extended(policy.disagreement, text), [_remark(policy.disagreement)]
    return {
        "parts": [focus] if focus else best.answers,
        "text": text,
        "sentences": [*opening, *(claim.as_sentence(question).model_dump() for claim in claims)],
        "confidence": best.confidence,
        "conflict": conflict,
    }


def _remark(text: str) -> Json:
    """A sentence of the graph's own, which claims nothing from the documents."""
    return Sentence(text=text, support="full").model_dump()


def _rivals(best: Assessment, ranked: list[Assessment], question: str, closed: bool) -> list[Claim]:
    """The backed sentences of useful drafts, its own too, that disagree with one of the best's."""
    useful = [draft for draft in ranked if draft.useful]
    if closed:
        return [claim for draft in useful if draft.text != best.text for claim in draft.backed]
    return [
        other
        for own, other in product(best.backed, [c for draft in useful for c in draft.backed])
        if _apart(own, other)
        and disagree(_statement(own, question), _statement(other, question), question)
    ]


def _apart(first: Claim, second: Claim) -> bool:
    return {p.key for p in first.backers}.isdisjoint(p.key for p in second.backers)


def _statement(claim: Claim, question: str) -> Statement:
    """What the document says, since a draft may be as bare as "30 days"."""
    return Statement(claim.as_sentence(question).citations[0].quote, claim.backers[0].heading)
