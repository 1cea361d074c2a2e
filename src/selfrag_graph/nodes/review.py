"""Let a person approve, correct or reject the answer."""

from statistics import fmean
from typing import Any, Literal, Self

from langgraph.types import interrupt
from pydantic import BaseModel, ConfigDict, model_validator

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.core.assessment import assess
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Json, State
from selfrag_graph.errors import InputError, validating
from selfrag_graph.nodes._plumbing.ending import passages_of
from selfrag_graph.nodes._plumbing.memory import cited
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.nodes.draft import candidate_from
from selfrag_graph.nodes.finish import answer_in
from selfrag_graph.nodes.support import support
from selfrag_graph.roles import Draft, JudgeLike

__all__ = ["needs_review", "review"]


class _Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    decision: Literal["approve", "correct", "reject"]
    answer: str = ""
    by: str | None = None
    note: str | None = None

    @model_validator(mode="after")
    def _only_a_correction_has_an_answer(self) -> Self:
        if (self.decision == "correct") != bool(self.answer):
            raise ValueError('"correct" needs an "answer", and the other decisions take none')
        return self


def review(judge: JudgeLike) -> Node:
    """Interrupts, then routes to `finish` or `abstain`. `judge` checks a corrected answer."""
    checker = support(judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        proposed, passages = answer_in(state, run.policy), passages_of(state)
        decided = _ask({"question": state["question"], **proposed, "passages": passages})
        record = {
            **decided.model_dump(exclude={"answer"}),
            "proposed": proposed["answer"],
            "cited": [passage.key for passage in cited(passages, proposed.get("sentences", []))],
        }
        run.note(review=record)
        record = record | {"history": state["conversation"], "choices": state["options"]}
        if decided.decision == "reject":
            return {"route": "abstain", "reason": "rejected", "review": record}
        correction = (yield from _checked(decided.answer, checker, run)) if decided.answer else None
        return {"route": "finish", "review": record, "correction": correction}

    return node("review", logic)


def needs_review(state: State) -> bool:
    """A direct reply has no confidence, so only `always` sends it to a person."""
    if (wanted := state["policy"]["review"]) in ("never", "always"):
        return bool(wanted == "always")
    confidence = answer_in(state, Policy.model_validate(state["policy"])).get("confidence")
    return confidence is not None and confidence < wanted


def _ask(proposal: Json) -> _Decision:
    """A reply that can't be used interrupts again. Raising would leave it stored, for ever."""
    while True:
        said: Any = interrupt(proposal)
        try:
            with validating("decision"):
                return _Decision.model_validate(
                    said if isinstance(said, dict) else {"decision": said}
                )
        except InputError as error:
            proposal = {**proposal, "error": str(error)}


def _checked(text: str, checker: Node, run: NodeRun) -> Steps[Json]:
    """A person's words stand whatever the judge says, but are cited and flagged like any other."""
    held = [Passage.model_validate(passage) for passage in passages_of(run.state)]
    if not held:
        return {"status": "direct", "answer": text}
    policy = run.policy.replace(max_calls=None, max_seconds=None)
    state: State = {
        "question": run.state["question"],
        "policy": policy.model_dump(),
        "evidence": [passage.model_dump() for passage in held],
        "candidates": [candidate_from(Draft(text=text), held)],
    }
    state |= yield from call(checker, state)
    [entry] = state["trace"]
    run.note(**{key: entry[key] for key in ("checks", "role", "cost") if key in entry})
    claims = [claim for draft in assess(state, policy) for claim in draft.claims]
    return {
        "status": "supported" if all(claim.support == "full" for claim in claims) else "partial",
        "answer": text,
        "confidence": round(fmean([claim.verdict.p("full") for claim in claims] or [0.0]), 4),
        "sentences": [claim.as_sentence(state["question"]).model_dump() for claim in claims],
    }
