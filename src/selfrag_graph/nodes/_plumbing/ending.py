"""What the nodes that end a question share."""

import logging
from collections.abc import Callable

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json, State
from selfrag_graph.core.trace import has_stated_labels, usage_of
from selfrag_graph.errors import ModelError
from selfrag_graph.events import closing_events
from selfrag_graph.nodes._plumbing.memory import remembered
from selfrag_graph.nodes._plumbing.message import message_of
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.nodes._plumbing.streaming import send

logger = logging.getLogger(__name__)

_STATED = "it was made with probabilities, and a judge now gave a bare label"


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
            "usage": usage_of(state.get("trace", [])).model_dump(),
            **logic(state, run),
        }
        run.note(status=result["status"])
        lacking = result["status"] == "abstained" or result["unanswered"]
        if state.get("fault") and lacking and not state.get("review"):
            raise ModelError(state["fault"])  # an earlier call that failed may have held the answer
        proof = run.policy.certificate
        if proof and not proof.stated_labels and has_stated_labels(state.get("trace", [])):
            run.note(uncertified=_STATED)
            logger.warning("the policy's certificate doesn't cover this answer: %s", _STATED)
        if result["status"] == "abstained" or run.stream.shown not in (result["answer"] or ""):
            run.stream.withdraw()
        for event in closing_events({**result}):
            send(event)
        if state.get("replies"):
            answer = Answer.model_validate({**result, "question": state["question"]})
            result["messages"] = [message_of(answer)]
        return {**result, "memory": remembered(state, result)}

    return node(name, complete, quiet=True)


def passages_of(state: State) -> list[Json]:
    """Every passage of this turn, best first."""
    held = [*map(Passage.model_validate, state.get("set_aside", [])), *evidence_in(state).values()]
    best_first = sorted(held, key=lambda passage: -(passage.relevance or 0.0))
    return [passage.model_dump() for passage in Passage.distinct(best_first)]
