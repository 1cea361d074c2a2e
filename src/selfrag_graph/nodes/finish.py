"""Turn the chosen draft into the result, with its citations."""

from typing import cast

from selfrag_graph.core.findings import finding, is_partial
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import State
from selfrag_graph.errors import InputError
from selfrag_graph.nodes._plumbing.ending import ending
from selfrag_graph.nodes._plumbing.run import Node, NodeRun
from selfrag_graph.nodes.abstain import abstention
from selfrag_graph.nodes.parts import joined


def finish() -> Node:
    """Writes the result from the candidate `chosen`, or else from what was `found` part by part."""

    def logic(state: State, run: NodeRun) -> State:
        if correction := state.get("correction"):
            return cast(State, {"incomplete": bool(correction.get("unanswered")), **correction})
        answer = answer_in(state, run.policy)
        # A user's own `select` may not have applied the threshold.
        if (sure := answer.get("confidence")) is not None and sure < run.policy.min_confidence:
            return abstention("low_confidence", sure, run)
        refuse_unreviewed(state, answer, run.policy)
        return answer

    return ending("finish", logic)


def needs_review(state: State) -> bool:
    policy = Policy.model_validate(state["policy"])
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
    found = state.get("found", [])
    if (chosen := state["chosen"]) is not None:
        if (whole := finding(state, policy)) is None:
            reply = state["candidates"][chosen]
            return {"status": "direct", "answer": reply["text"], "incomplete": is_partial(reply)}
        found = [whole]
    if not found:
        raise InputError("there is no answer to finish: set `chosen` to a candidate's index")
    answer = joined(found, state, policy)
    flagged = any(sentence["support"] != "full" for sentence in answer["sentences"])
    return {"status": "partial" if flagged else "supported", **answer}
