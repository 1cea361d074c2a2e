"""Turn the chosen draft into the result. Every answer leaves here, so the guards are here."""

import logging
from collections.abc import Callable
from typing import cast

from selfrag_graph import migrations
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.context import thread_id
from selfrag_graph.core.findings import finding, is_incomplete, joined
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json, State
from selfrag_graph.core.trace import has_stated_labels
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.events import closing_events
from selfrag_graph.nodes._plumbing import streaming
from selfrag_graph.nodes._plumbing.memory import remembered
from selfrag_graph.nodes._plumbing.message import message_of
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, send, stock_node, usage_of

logger = logging.getLogger(__name__)

_STATED = "it was made with probabilities, and a judge now gave a bare label"


def finish() -> Node:
    """Writes the result from the candidate `chosen`, or else from what was `found` part by part.

    It withholds an answer under `min_confidence`, and refuses one that lacks its review.
    """

    def logic(state: State, run: NodeRun) -> State:
        if state.get("unfinished"):
            return abstention("budget", 0.0, run)
        answer = answer_in(state, run.policy)
        if (state.get("review") or {}).get("decision") == "correct" and state.get("correction"):
            return answer
        if (sure := answer.get("confidence")) is not None and sure < run.policy.min_confidence:
            return abstention("low_confidence", sure, run)
        refuse_unreviewed(state, answer, run.policy)
        return answer

    return ending("finish", logic)


def abstention(reason: str, confidence: float, run: NodeRun) -> State:
    run.note(reason=reason)
    answer = run.policy.abstention
    return {"status": "abstained", "answer": answer, "reason": reason, "confidence": confidence}


def ending(name: str, logic: Callable[[State, NodeRun], State]) -> Node:
    """Build a last node. `logic` gives the status and the answer, and this adds the rest."""

    def complete(state: State, run: NodeRun) -> State:
        result: State = {
            "reason": None,
            "confidence": None,
            "conflict": False,
            "incomplete": False,
            "unanswered": [],
            "sentences": [],
            "passages": passages_of(state),
            "usage": usage_of(run.trace).model_dump(),
            **logic(state, run),
        }
        run.note(status=result["status"])
        abstained, shown = result["status"] == "abstained", state.get("shown")
        if state.get("fault") and (abstained or result["unanswered"]) and not state.get("review"):
            raise ModelError(state["fault"])  # an earlier call that failed may have held the answer
        proof = run.policy.certificate
        if proof and not proof.stated_labels and has_stated_labels(run.trace):
            run.note(uncertified=_STATED)
            logger.warning("the policy's certificate doesn't cover this answer: %s", _STATED)
        if shown and (abstained or shown not in (result["answer"] or "")):
            streaming.withdraw(run)
        for event in closing_events({**result}):
            send(event)
        if state.get("replies"):
            answer = Answer.model_validate({**result, "question": state["question"]})
            result["messages"] = [message_of(answer)]
        return (
            result | {"memory": remembered(state, result)}
            if thread_id() and "memory" in state
            else result
        )

    return stock_node(name, complete, quiet=True)


def passages_of(state: State) -> list[Json]:
    """Every passage of this turn, best first."""
    held = [*map(Passage.model_validate, state.get("set_aside", [])), *evidence_in(state).values()]
    best_first = sorted(held, key=lambda passage: -(passage.relevance or 0.0))
    return [passage.model_dump() for passage in Passage.distinct(best_first)]


def needs_review(state: State, policy: Policy) -> bool:
    return policy.review != "never" and _is_due(answer_in(state, policy), policy)


def refuse_unreviewed(state: State, answer: State, policy: Policy) -> None:
    decided = state.get("review") or {}
    approved = decided.get("decision") == "approve" and decided.get("proposed") == answer["answer"]
    if _is_due(answer, policy) and not approved:
        raise InputError(
            "the policy asks for review, and no reviewer has approved this answer: "
            "reach finish by way of nodes.review"
        )


def _is_due(answer: State, policy: Policy) -> bool:
    """A direct reply has no confidence, so only `always` sends it to a person."""
    if isinstance(policy.review, str):
        return policy.review == "always"
    confidence = answer.get("confidence")
    return confidence is not None and policy.min_confidence <= confidence < policy.review


def answer_in(state: State, policy: Policy) -> State:
    """The fields of the result that the graph is about to give."""
    if reviewed := state.get("correction"):
        return cast(State, migrations.result(reviewed))
    found = state.get("found", [])
    if (chosen := state["chosen"]) is not None:
        if (whole := finding(state, policy)) is None:
            reply = state["candidates"][chosen]
            return {"status": "direct", "answer": reply["text"], "incomplete": is_incomplete(reply)}
        found = [whole]
    if not found:
        raise InputError("there is no answer to finish: set `chosen` to a candidate's index")
    answer = joined(found, state, policy)
    flagged = any(sentence["support"] != "full" for sentence in answer["sentences"])
    return {"status": "partial" if flagged else "supported", **answer}
