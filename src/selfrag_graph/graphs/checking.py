"""The support check alone, for text or structured values from anywhere."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints, ValidationInfo, field_validator

from selfrag_graph.backends.resolve import Resolver, RoleLike
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, Stepwise, call, call_each
from selfrag_graph.core.claims import Claim, candidate_from, checks_given, claims_of, verdicts_in
from selfrag_graph.core.fields import CheckedField, Place, as_text, checked_fields
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Sentence
from selfrag_graph.errors import InputError, ModelError, validating
from selfrag_graph.graphs.tool_results import with_tool_results
from selfrag_graph.nodes.support import check_support
from selfrag_graph.roles import Draft, Request, Verdict, as_judge
from selfrag_graph.roles.messages import JointCheck
from selfrag_graph.text.language import ONLY_ENGLISH
from selfrag_graph.text.sentences import split_sentences


class _Input(BaseModel):
    answer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    passages: Sequence[Passage]
    question: str
    policy: Policy

    @field_validator("passages", mode="before")
    @classmethod
    def _accept_tool_results(cls, passages: Any, info: ValidationInfo) -> Any:
        if isinstance(passages, str):
            raise ValueError("give a list, such as [text]")
        if not isinstance(passages, list | tuple):
            return passages
        return with_tool_results(passages, info.data.get("answer", ""))


def check(
    answer: str | Mapping[str, Any] | BaseModel,
    passages: Sequence[Any],
    *,
    judge: RoleLike = "critics",
    question: str = "",
    policy: Policy | None = None,
) -> list[Sentence]:
    """Check each sentence of a text against evidence, and return it with its verdict and quotes.

    Args:
        answer: The text to check. A dict or a pydantic model gives a `CheckedField` for each value.
        passages: The evidence: strings, dicts with `text`, LangChain documents or tool messages.
            Add the `AIMessage` that called a tool, and the judge sees the call's arguments too.
        judge: The support judge: a spec, a chat model, a backend or a function of a `Request`.
        question: What the text answers, if that shows what its sentences refer to.
        policy: For `min_support`, `calls` and `group_calls`.
    """
    return _checking(judge, policy).invoke((answer, passages, question))


async def acheck(
    answer: str | Mapping[str, Any] | BaseModel,
    passages: Sequence[Any],
    *,
    judge: RoleLike = "critics",
    question: str = "",
    policy: Policy | None = None,
) -> list[Sentence]:
    """Check each sentence of a text against evidence, in async code. It has `check`'s arguments."""
    return await _checking(judge, policy).ainvoke((answer, passages, question))


def _checking(judge: RoleLike, policy: Policy | None) -> Stepwise[Any, list[Sentence]]:
    return Stepwise(Checker(judge, policy).sentences, "check", traced=False)


def meanings(schema: type[BaseModel]) -> list[str]:
    """Each field's name and description, those of nested models included."""
    whole = schema.model_json_schema(by_alias=False)
    return [
        f"{name.replace('_', ' ')}: {field.get('description', '')}".removesuffix(": ")
        for model in [whole, *whole.get("$defs", {}).values()]
        for name, field in model.get("properties", {}).items()
    ]


def refuse_unread(claims: list[Claim]) -> None:
    """A sentence that the judge couldn't read is an error, since `none` would call it false."""
    for claim in claims:
        if claim.verdict.note == ONLY_ENGLISH:
            raise InputError(f"can't check {claim.span.text!r:.60}, as {ONLY_ENGLISH}")


class Checker(Stepwise[tuple[str, Sequence[Any], str], list[Claim]]):
    """From a text, its evidence and its question to the text's claims, with their verdicts."""

    def __init__(self, judge: RoleLike, policy: Policy | None) -> None:
        super().__init__(self._claims, "support")
        self._judge = as_judge("support", Resolver("critics").role("support", judge))
        self._policy = policy or Policy()

    def sentences(self, input: tuple[Any, Sequence[Any], str]) -> Steps[list[Sentence]]:
        if isinstance(input[0], Mapping | BaseModel):
            return [*(yield from self.fields(*input)).values()]
        refuse_unread(claims := (yield from call(self, input)))
        return [claim.as_sentence(input[2]) for claim in claims]

    def fields(
        self, value: Any, passages: Sequence[Any], question: str
    ) -> Steps[dict[Place, CheckedField]]:
        if not (text := as_text(value)):
            return {}
        claims = yield from call(self, (text, passages, self.asking_for(value, question)))
        refuse_unread(claims)
        return checked_fields(value, text, claims)

    def asking_for(self, value: Any, question: str) -> str:
        """Tell a chat judge what a model's fields mean."""
        if not (isinstance(value, BaseModel) and self._judge.remote):
            return question
        asked = [question, type(value).__doc__ or "", "Give these fields, a list item by item:"]
        return "\n".join([*asked, *meanings(type(value))]).strip()

    def _claims(self, input: tuple[str, Sequence[Any], str]) -> Steps[list[Claim]]:
        answer, passages, question = input
        with validating("input"):
            given = _Input(answer=answer, passages=passages, question=question, policy=self._policy)
        held = {passage.key: passage for passage in Passage.distinct(given.passages)}
        if not held:
            lacking = Verdict.by_rule("none", "there is no evidence")
            return [Claim(span, lacking, "none", []) for span in split_sentences(given.answer)]

        draft = candidate_from(Draft(text=given.answer), [*held.values()])
        asking = Request(question=question, grouped=given.policy.group_calls)
        at_once = JointCheck()
        if self._judge.joint and given.policy.joint_calls:
            request = Request(question=question, draft=given.answer, passages=[*held.values()])
            at_once = yield from call(self._judge.joint.check, request)
        if self._judge.quotes or at_once.support:
            draft["together"] = [*held]
        known = verdicts_in(checks_given(draft, held, at_once))
        checks = yield from check_support(
            [draft], held, asking, partial(call_each, self._judge), known
        )
        claims = claims_of(draft, held, {**known, **verdicts_in(checks)}, given.policy)
        for claim in claims:
            if not claim.verdict.probabilities:
                note = claim.verdict.note or "has no probabilities"
                raise ModelError(f"the judge's verdict can't be read: it {note}")
        return claims
