"""Say that there is no answer, and why."""

from selfrag_graph.core.assessment import assess, evidence_in, question_back
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Reason
from selfrag_graph.core.state import State, out_of_budget
from selfrag_graph.nodes._plumbing.run import Node, NodeRun
from selfrag_graph.nodes.finish import abstention, ending
from selfrag_graph.text.language import ONLY_ENGLISH


def abstain() -> Node:
    """Writes an abstention as the result. It keeps a `reason` that an earlier node gave."""

    def logic(state: State, run: NodeRun) -> State:
        reason = state.get("reason") or _reason(state, run.policy)
        result = abstention(reason, state.get("confidence") or 0.0, run)
        # A model wrote the question back, and an abstention goes past no reviewer.
        asks = reason == "ambiguous" and run.policy.review == "never" and question_back(state)
        return result | {"answer": asks} if asks else result

    return ending("abstain", logic)


def _reason(state: State, policy: Policy) -> Reason:
    passages = evidence_in(state).values()
    if out_of_budget(state):
        return "budget"
    if not passages:
        return "no_passages"
    if _in_another_language(state):
        return "language"
    if not any(passage.grade in ("relevant", "partial") for passage in passages):
        return "out_of_scope" if state.get("scoped_by_search") else "no_relevant_passage"
    drafts = [draft for draft in assess(state, policy) if not draft.direct]
    if any(draft.useful for draft in drafts) or (drafts and all(d.failed for d in drafts)):
        return "unsupported"
    return "low_utility"


def _in_another_language(state: State) -> bool:
    """Whether a judge refused all that it was shown, as not being English."""
    judged = (entry.get("passages") or entry.get("checks") for entry in state.get("trace", []))
    return any(all(j["verdict"].get("note") == ONLY_ENGLISH for j in js) for js in judged if js)
