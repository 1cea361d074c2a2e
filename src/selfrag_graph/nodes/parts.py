"""Questions with several parts: "How much is shipping, and how long does it take?"

A role says what the parts are. The first drafts are rated on each. `next_part` then keeps what they
answer, and sends each open part through the graph as a question of its own.
"""

from dataclasses import replace
from functools import reduce

from langchain_core.runnables import RunnableSequence

from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.findings import finding, remark
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.repeats import without_repeats
from selfrag_graph.core.state import Finding, Json, State, fresh_search, out_of_budget
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node, split_into
from selfrag_graph.roles import Role, WriterLike
from selfrag_graph.text.sentences import extended


def splitting(begin: Node, rewriter: WriterLike) -> Node:
    """Extend `begin` to split the question at once, if the rewriter can without a model call."""
    if not (isinstance(rewriter, Role) and (split := rewriter.split)):
        return begin

    def with_parts(turn: State) -> State:
        return turn | split_into(split(turn["question"]), turn)

    return RunnableSequence(begin, with_parts, name=begin.get_name())


def without_split(writer: WriterLike) -> WriterLike:
    """A writer's rule serves graphs wired by hand. Where there is a rewriter, that decides."""
    return replace(writer, split=None) if isinstance(writer, Role) else writer


def via_next_part(route: str, state: State) -> str:
    """Divert a route that would end the question, until each part has had its turn."""
    return "next_part" if route in ("finish", "abstain") and state["parts"] else route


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
        held = evidence_in(state).values()
        return {
            **fresh_search([passage for passage in held if passage.origin == "caller"]),
            "set_aside": [*state["set_aside"], *state["evidence"]],
            "found": found,
            "focus": waiting[0],
            "route": "retrieve",
        }

    return node("next_part", logic)


def joined(found: list[Finding], state: State, policy: Policy) -> State:
    """Put the findings in the order asked, and end by naming each part that has none."""
    parts, answer, sentences = state.get("parts", []), "", list[Json]()
    in_order = sorted(found, key=lambda each: [*map(parts.index, each["parts"])])
    for each in without_repeats(in_order):
        if not {s["text"] for s in each["sentences"]} <= {s["text"] for s in sentences}:
            answer, sentences = extended(answer, each["text"]), sentences + each["sentences"]
    unanswered = [part for part in parts if all(part not in each["parts"] for each in found)]
    admissions = [f"{policy.unanswered} “{part}”" for part in unanswered]
    return {
        "answer": reduce(extended, admissions, answer),
        "confidence": min(each["confidence"] for each in found),
        "conflict": any(each["conflict"] for each in found),
        "incomplete": bool(unanswered) or any(each.get("incomplete") for each in found),
        "unanswered": unanswered,
        "sentences": [*sentences, *map(remark, admissions)],
    }
