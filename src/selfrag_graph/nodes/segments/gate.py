"""Does the next sentence need new evidence?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import segments_of
from selfrag_graph.core.scoring import step_of
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.roles import JudgeLike, as_judge


def gate_segment(judge: JudgeLike) -> Node:
    """Sets each undecided path's `step` to `retrieve`, `continue` or `no`."""
    role = as_judge("gate", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        beam = [path.copy() for path in state["beam"]]
        undecided = [path for path in beam if path["step"] == "gate"]
        if run.policy.gate == "always":
            for path in undecided:
                path["step"] = "retrieve"
            return {"beam": beam}

        said = [segments_of(path, state, run.policy) for path in undecided]
        requests = [run.request(earlier=each, passages=each[-1].passages) for each in said]
        verdicts = yield from run.ask(role, requests)
        decided = []
        for path, verdict in zip(undecided, verdicts, strict=True):
            path["step"] = step_of(verdict, run.policy, holding=bool(path["next"]))
            decided.append(
                {"text": path["text"], "step": path["step"], "verdict": verdict.record()}
            )
        run.note(paths=decided)
        return {"beam": beam}

    return stock_node("gate_segment", logic)
