"""Let a person approve, correct or reject the answer."""

from functools import partial
from statistics import fmean
from typing import Any, Literal, Self

from langgraph.types import interrupt
from pydantic import BaseModel, ConfigDict, model_validator

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import candidate_from, claims_of, verdicts_in
from selfrag_graph.core.state import Json, State, request_about
from selfrag_graph.errors import InputError, validating
from selfrag_graph.nodes._plumbing.memory import cited
from selfrag_graph.nodes._plumbing.pauses import last_pause
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.finish import answer_in, passages_of
from selfrag_graph.nodes.support import check_support
from selfrag_graph.roles import Draft, JudgeLike, Request, Role, Verdict, as_judge

_ASKED = {"history", "choices"}
_NOT_RELEASED = ("question", "passages", "error", "again")
_AGAIN = "this answer took the place of another under review: decide again"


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
    role = as_judge("support", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        passages = passages_of(state)
        proposal = {
            "question": state["question"],
            **answer_in(state, run.policy),
            "passages": passages,
        }
        decided, pause = _ask(proposal), (yield from last_pause(proposal))
        if pause.in_doubt or (pause.shown and pause.shown.get("again")):
            decided = _ask(proposal | {"again": True, "error": _AGAIN})
        # What was shown is released, though a later version would now word it otherwise.
        shown: Json = {k: v for k, v in (pause.shown or proposal).items() if k not in _NOT_RELEASED}
        record = {
            **decided.model_dump(exclude={"answer"}),
            "proposed": shown["answer"],
            "cited": [passage.key for passage in cited(passages, shown.get("sentences", []))],
        }
        run.note(review=record)
        record = record | request_about(state | {"focus": None}).model_dump(include=_ASKED)
        if decided.decision == "reject":
            return {"route": "abstain", "reason": "rejected", "review": record}
        correction = (yield from _checked(decided.answer, role, run)) if decided.answer else shown
        return {"route": "finish", "review": record, "correction": correction}

    return stock_node("review", logic)


def _ask(proposal: Json) -> _Decision:
    """Interrupt until the reply is valid. Raising wouldn't do: LangGraph replays a stored reply."""
    while True:
        said: Any = interrupt(proposal)
        fields = said if isinstance(said, dict) else {"decision": said}
        try:
            with validating("decision"):
                return _Decision.model_validate(fields)
        except InputError as error:
            proposal = {**proposal, "error": str(error)}


def _checked(text: str, judge: Role[Verdict], run: NodeRun) -> Steps[Json]:
    """Cite and flag a correction like a draft. It stands whatever the judge or the budget says."""
    passages = [Passage.model_validate(passage) for passage in passages_of(run.state)]
    if not passages:
        return {"status": "direct", "answer": text}
    draft, held = candidate_from(Draft(text=text), passages), {p.key: p for p in passages}
    asking = Request(question=run.state["question"], grouped=run.policy.group_calls)
    checks = yield from check_support([draft], held, asking, partial(run.ask, judge, reserve=None))
    run.note(checks=checks)
    claims = claims_of(draft, held, verdicts_in(checks), run.policy)
    return {
        "status": "supported" if all(claim.support == "full" for claim in claims) else "partial",
        "answer": text,
        "confidence": round(fmean([claim.verdict.p("full") for claim in claims] or [0.0]), 4),
        "sentences": [claim.as_sentence(asking.question).model_dump() for claim in claims],
    }
