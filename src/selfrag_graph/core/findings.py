"""Turn the chosen draft into cited sentences, with the other side of any disagreement."""

from functools import reduce
from itertools import combinations, starmap

from selfrag_graph.core.assessment import Assessment, assess
from selfrag_graph.core.claims import Claim
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.repeats import without_repeats
from selfrag_graph.core.result import Sentence
from selfrag_graph.core.state import Candidate, Finding, Json, State, request_about
from selfrag_graph.errors import InputError
from selfrag_graph.text.sentences import extended


def finding(state: State, policy: Policy) -> Finding | None:
    """What the candidate `chosen` says. None if it is a direct reply.

    For a closed set the text is the choice alone, and its reason is in the sentences.
    """
    ranked = assess(state, policy)
    if not (best := next((draft for draft in ranked if draft.index == state["chosen"]), None)):
        raise InputError("the draft `chosen` has no text, or a passage of it is no longer held")
    if best.direct:
        return None
    written, question = state["candidates"][best.index], request_about(state).query
    text, claims, opening = best.text, [*best.claims], []
    rivals = _rivals(best, ranked, written.get("contradicts", {}))
    # A writer's word that passages disagree counts only if it has cited two of them.
    two_sided = written["conflict"] and any(starmap(_apart, combinations(best.backed, 2)))
    if rivals or two_sided:
        for rival in rivals:
            if all(rival.span.text != claim.span.text for claim in claims):
                text, claims = extended(text, rival.span.text), [*claims, rival]
        text, opening = extended(policy.disagreement, text), [_remark(policy.disagreement)]
    # What the first draft skips is followed up as parts, if it could be named.
    skips = written.get("skips", False) and bool(state.get("focus") or not state.get("parts"))
    closing = [policy.incomplete] if written.get("incomplete") else []
    sentences = [claim.as_sentence(question).model_dump() for claim in claims]
    return {
        "parts": best.answers,
        "text": best.choice(state.get("options", [])) or reduce(extended, closing, text),
        "sentences": [*opening, *sentences, *map(_remark, closing)],
        "confidence": best.confidence,
        "conflict": bool(opening or state.get("contested")),
        "incomplete": is_incomplete(written) or skips,
    }


def joined(found: list[Finding], state: State, policy: Policy) -> State:
    """Put the findings in the order asked, and end by naming each part that has none."""
    parts, answer, sentences = state.get("parts", []), "", list[Json]()
    in_order = sorted(found, key=lambda each: [*map(parts.index, each["parts"])])
    for each in without_repeats(in_order) if found[1:] else found:
        if not {s["text"] for s in each["sentences"]} <= {s["text"] for s in sentences}:
            answer, sentences = extended(answer, each["text"]), sentences + each["sentences"]
    unanswered = [part for part in parts if all(part not in each["parts"] for each in found)]
    admissions = [f"{policy.unanswered} “{part}”" for part in unanswered]
    return {
        "answer": reduce(extended, admissions, answer),
        "confidence": min(each["confidence"] for each in found),
        "conflict": any(each["conflict"] for each in found),
        "incomplete": bool(unanswered) or any(each.get("incomplete") for each in found),
        "unanswered": unanswered,
        "sentences": [*sentences, *map(_remark, admissions)],
    }


def is_incomplete(draft: Candidate) -> bool:
    return bool(draft.get("incomplete") or draft.get("trimmed") or not draft["finished"])


def _remark(text: str) -> Json:
    """A sentence of the graph's own, which claims nothing from the documents."""
    return Sentence(text=text, support="full").model_dump()


def _rivals(
    best: Assessment, ranked: list[Assessment], contradicts: dict[str, list[str]]
) -> list[Claim]:
    """The sentences that the writer says contradict the best draft, if they too have passed."""
    passed = [claim for draft in ranked if draft.useful for claim in draft.backed]
    return [
        other
        for own in best.backed
        for other in passed
        if _apart(own, other)
        and (
            other.span.text in contradicts.get(own.span.text, [])
            or own.span.text in contradicts.get(other.span.text, [])
        )
    ]


def _apart(first: Claim, second: Claim) -> bool:
    """Whether no passage backs both."""
    return {p.key for p in first.backers}.isdisjoint(p.key for p in second.backers)
