"""The support check alone, for text from anywhere."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints

from selfrag_graph.backends.resolve import Resolver, RoleLike
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Stepwise, call_each
from selfrag_graph.core.claims import Claim, candidate_from, claims_of
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Sentence
from selfrag_graph.core.support import check_support, verdicts_in
from selfrag_graph.errors import ModelError, validating
from selfrag_graph.roles import Draft, Request, Verdict, as_judge
from selfrag_graph.text.sentences import split_sentences


class _Input(BaseModel):
    answer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    passages: Sequence[Passage]
    question: str
    policy: Policy


def check(
    answer: str,
    passages: Sequence[Any],
    *,
    judge: RoleLike = "critics",
    question: str = "",
    policy: Policy | None = None,
) -> list[Sentence]:
    """Each sentence of a text, with its support and the quotes that back it.

    Args:
        answer: The text to check.
        passages: The evidence: strings, dicts with `text`, or LangChain documents.
        judge: The support judge: a spec, a chat model, a backend or a function of a `Request`.
        question: What the text answers, if that shows what its sentences refer to.
        policy: For `min_support` and `group_calls`.
    """
    claims = claims_in(answer, passages, judge, question, policy or Policy())
    return [claim.as_sentence(question) for claim in claims]


def claims_in(
    answer: str, passages: Sequence[Any], judge: RoleLike, question: str, policy: Policy
) -> list[Claim]:
    with validating("input"):
        given = _Input(answer=answer, passages=passages, question=question, policy=policy)
    held = Passage.distinct(given.passages)
    if not held:
        lacking = Verdict.by_rule("none", "there is no evidence")
        return [Claim(span, lacking, "none", []) for span in split_sentences(given.answer)]
    role = as_judge("support", Resolver("critics").role("support", judge))
    draft, by_key = candidate_from(Draft(text=given.answer), held), {p.key: p for p in held}
    checking = partial(check_support, [draft], by_key, judge=partial(call_each, role))
    asking = Request(question=question, grouped=given.policy.group_calls)
    checks = Stepwise[Request, Any](checking, "support").invoke(asking)
    claims = claims_of(draft, by_key, verdicts_in(checks), given.policy)
    for claim in claims:
        if not claim.verdict.probabilities:
            note = claim.verdict.note or "has no probabilities"
            raise ModelError(f"the judge's verdict can't be read: it {note}")
    return claims
