"""Questions with several parts: "How much is shipping, and how long does it take?"

A role says what the parts are. The first drafts are rated on each. `next_part` then keeps what they
answer, and sends each open part through the graph as a question of its own.
"""

from selfrag_graph.base.sync_async import Steps, Stepwise, call
from selfrag_graph.core.findings import finding
from selfrag_graph.core.state import State, fresh_search, out_of_budget
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.roles import Role, WriterLike

MAX_PARTS = 5


def split_into(parts: list[str], state: State) -> State:
    """Store the parts that a role found, unless the question is split already or has choices."""
    parts = [*dict.fromkeys(filter(None, map(str.strip, parts)))]
    settled = state.get("parts") or state.get("options")
    return {"parts": parts} if 1 < len(parts) <= MAX_PARTS and not settled else {}


def splitting(begin: Node, rewriter: WriterLike) -> Node:
    """Extend `begin` to split the question at once, if the rewriter can without a model call."""
    if not (isinstance(rewriter, Role) and (split := rewriter.split)):
        return begin

    def with_parts(state: State) -> Steps[State]:
        turn = yield from call(begin, state)
        return turn | split_into(split(turn["question"]), turn)

    return Stepwise(with_parts, "begin", traced=False)


def next_part() -> Node:
    """Routes to `retrieve` with a part in `focus`, and after the last to `finish` or `abstain`."""

    def logic(state: State, run: NodeRun) -> State:
        parts, focus = state["parts"], state["focus"]
        # A stepper may come back here with another answer for the same part.
        found = [each for each in state["found"] if focus and each["parts"] != [focus]]
        # The threshold waits for the whole answer, so that it causes no further search.
        withheld = state.get("reason") == "low_confidence" and state["chosen"] is not None
        if state["route"] == "finish" or withheld:
            if (new := finding(state, run.policy)) is None:  # a direct reply
                return {"route": "finish"}
            found.append(new | {"parts": [focus]} if focus else new)
        answered = {part for each in found for part in each["parts"]}
        waiting = [p for p in parts[parts.index(focus) + 1 if focus else 0 :] if p not in answered]
        run.note(waiting=waiting)
        if not waiting or out_of_budget(state) or not run.may_retry():
            least = min((each["confidence"] for each in found), default=1.0)
            if least < run.policy.min_confidence:
                return {"route": "abstain", "reason": "low_confidence", "confidence": least}
            return {"found": found, "chosen": None, "route": "finish" if found else "abstain"}

        # A grade holds for one question, so the part starts with the caller's passages alone.
        held = run.held.values()
        return {
            **fresh_search([passage for passage in held if passage.origin == "caller"]),
            "set_aside": [*state["set_aside"], *state["evidence"]],
            "found": found,
            "focus": waiting[0],
            "route": "retrieve",
        }

    return stock_node("next_part", logic)
