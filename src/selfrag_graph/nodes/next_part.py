"""Keep what has been found, and search for the next part of the question that is still open."""

from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node, out_of_budget
from selfrag_graph.nodes.begin import fresh_search
from selfrag_graph.nodes.finish import finding

__all__ = ["next_part"]


def next_part() -> Node:
    """Routes to `retrieve` with a part in `focus`, and after the last to `finish` or `abstain`."""

    def logic(state: State, run: NodeRun) -> State:
        found, parts, focus = state["found"], state["parts"], state["focus"]
        if state["route"] == "finish":
            if (new := finding(state, run.policy)) is None:  # a direct reply
                return {"route": "finish"}
            found = [*found, new]
        answered = {part for each in found for part in each["parts"]}
        waiting = [p for p in parts[parts.index(focus) + 1 if focus else 0 :] if p not in answered]
        run.note(waiting=waiting)
        if not waiting or out_of_budget(state) or not run.may_retry():
            least = min((each["confidence"] for each in found), default=1.0)
            if least < run.policy.min_confidence:
                return {"route": "abstain", "reason": "low_confidence", "confidence": least}
            return {"found": found, "chosen": None, "route": "finish" if found else "abstain"}

        # A grade holds for one question, so the part starts with the caller's passages alone.
        held = evidence_in(state).values()
        return {
            **fresh_search([passage for passage in held if passage.origin == "caller"]),
            "set_aside": [*state["set_aside"], *state["evidence"]],
            "found": found,
            "focus": waiting[0],
            "route": "retrieve",
        }

    return node("next_part", logic)
