"""Does each passage bear on the question?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core import scoring
from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.state import State
from selfrag_graph.core.trace import record
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node
from selfrag_graph.roles import JudgeLike, as_judge


def grade(judge: JudgeLike) -> Node:
    """Grades what is new in `evidence`, drops copies, and puts the best first."""
    role = as_judge("relevance", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        policy, held = run.policy, evidence_in(state)
        new = [passage for passage in held.values() if passage.relevance is None]
        requests = [run.request(passages=[passage], grouped=policy.group_calls) for passage in new]
        verdicts = yield from run.ask(role, requests)

        graded = []
        for passage, verdict in zip(new, verdicts, strict=True):
            marks = {
                "grade": scoring.grade_of(verdict, policy),
                "relevance": scoring.relevance(verdict),
            }
            held[passage.key] = passage.model_copy(update=marks)
            which = {"id": passage.id, "key": passage.key, "section": passage.section}
            graded.append({**which, **marks, "verdict": record(verdict)})
        run.note(passages=graded)
        ranked = sorted(held.values(), key=lambda passage: -(passage.relevance or 0.0))
        return {"evidence": [passage.model_dump() for passage in ranked]}

    return node("grade", logic)
