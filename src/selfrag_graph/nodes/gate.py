"""Does this question need evidence?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.scoring import need_of_evidence, step_of
from selfrag_graph.core.state import Json, State
from selfrag_graph.nodes._plumbing.memory import cited_last_turn
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.joint import decided
from selfrag_graph.retrievers.search import RetrieverLike
from selfrag_graph.roles import JudgeLike, Verdict, as_judge


def gate(
    judge: JudgeLike, *, domain: str | None = None, retriever: RetrieverLike | None = None
) -> Node:
    """Routes to `retrieve`, `direct`, `grade` (go on with the evidence held) or `abstain`.

    `retriever` is asked whether the last turn's passages still stand. If it can't tell, the last
    turn's search is made again.
    """
    role = as_judge("gate", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        policy = run.policy
        searched = state.get("searches") and state.get("route")
        if policy.gate == "always" or state.get("options") or searched:
            return {"route": "retrieve"}
        if made := decided(role, run):
            verdict = Verdict.model_validate(made)
        else:
            [verdict] = yield from run.ask(role, [run.request(domain=domain)])
        need = need_of_evidence(verdict)
        run.note(verdict=verdict.record(), need=need)

        if made and domain and verdict.p("off_topic"):  # with the passages in front of it
            return {"route": "abstain", "reason": "out_of_scope"}
        if policy.gate == "on_topic":
            on_topic = need - verdict.p("off_topic")
            declined = verdict.p("off_topic") + verdict.p("creative")
            if on_topic <= policy.retrieval_threshold and declined > verdict.p("no"):
                return {"route": "abstain", "reason": "out_of_scope"}
        step = step_of(verdict, policy, holding=True)
        if step == "no":
            # A text that is made up may invent a figure, so a weaker match will do to prevent it.
            grades = ["relevant", "partial"] if verdict.p("creative") > 0.5 else ["relevant"]
            return {"route": "direct", "unless_graded": grades if role.blind else []}
        if step == "continue" and (held := (yield from _held(state, retriever))):
            return {"route": "grade", "evidence": held}
        if step == "continue" and (query := state.get("memory", {}).get("query")):
            return {"route": "retrieve", "query": query}  # for the passages as they are now
        # Local and reflection gates have no label for off topic, so the search must tell.
        has_label = "off_topic" in verdict.probabilities
        can_tell = has_label or verdict.source not in ("classifier", "tokens")
        return {"route": "retrieve", "scoped_by_search": policy.gate == "on_topic" and not can_tell}

    return stock_node("gate", logic, routes=True)


def _held(state: State, retriever: RetrieverLike | None) -> Steps[list[Json]]:
    """The caller's passages, and those of the last answer, to be graded for this question."""
    earlier = (yield from cited_last_turn(state, retriever)) if "memory" in state else []
    return [*state.get("evidence", []), *(passage.model_dump() for passage in earlier)]
