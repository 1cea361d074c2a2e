"""Turn the chosen draft into the result, with its citations."""

from typing import cast

from selfrag_graph.core.findings import finding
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
            return cast(State, correction)
        answer = answer_in(state, run.policy)
        # A user's own `select` may not have applied the threshold.
        if (sure := answer.get("confidence")) is not None and sure < run.policy.min_confidence:
            return abstention("low_confidence", sure, run)
        return answer

    return ending("finish", logic)


def answer_in(state: State, policy: Policy) -> State:
    """The fields of the result that the graph is about to give."""
    found = state.get("found", [])
    if (chosen := state["chosen"]) is not None:
        if (whole := finding(state, policy)) is None:
            return {"status": "direct", "answer": state["candidates"][chosen]["text"]}
        found = [whole]
    if not found:
        raise InputError("there is no answer to finish: set `chosen` to a candidate's index")
    answer = joined(found, state, policy)
    flagged = any(sentence["support"] != "full" for sentence in answer["sentences"])
    return {"status": "partial" if flagged else "supported", **answer}
