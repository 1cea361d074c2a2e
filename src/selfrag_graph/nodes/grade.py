"""Does each passage bear on the question?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import evidence_in, graded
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
        said = yield from run.ask(role, requests)
        verdicts = {passage.key: verdict for passage, verdict in zip(new, said, strict=True)}
        ranked = {passage.key: passage for passage in graded(held.values(), verdicts, policy)}
        run.note(
            passages=[
                ranked[key].model_dump(include={"id", "section", "grade", "relevance"})
                | {"key": key, "verdict": record(verdict)}
                for key, verdict in verdicts.items()
            ]
        )
        return {"evidence": [passage.model_dump() for passage in ranked.values()]}

    return node("grade", logic)
