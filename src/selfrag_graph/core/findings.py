"""Turn the chosen draft into cited sentences, with the other side of any disagreement."""

from functools import reduce
from itertools import combinations, starmap

from selfrag_graph.core.assessment import Assessment, assess
from selfrag_graph.core.claims import Claim
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Sentence
from selfrag_graph.core.state import Candidate, Finding, Json, State, request_about
from selfrag_graph.text.sentences import extended


def finding(state: State, policy: Policy) -> Finding | None:
    """What the candidate `chosen` says. None if it is a direct reply."""
    ranked = assess(state, policy)
    [best] = [draft for draft in ranked if draft.index == state["chosen"]]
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
        text, opening = extended(policy.disagreement, text), [remark(policy.disagreement)]
    closing = [policy.incomplete] if written.get("incomplete") else []
    sentences = [claim.as_sentence(question).model_dump() for claim in claims]
    return {
        "parts": best.answers,
        "text": reduce(extended, closing, text),
        "sentences": [*opening, *sentences, *map(remark, closing)],
        "confidence": best.confidence,
        "conflict": bool(opening or state.get("contested")),
        "incomplete": is_partial(written),
    }


def is_partial(draft: Candidate) -> bool:
    return bool(draft.get("incomplete") or draft.get("trimmed") or not draft["finished"])


def remark(text: str) -> Json:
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
