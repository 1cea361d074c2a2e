"""Does each passage bear on the question?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.scoring import grade_of, relevance
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.joint import decided
from selfrag_graph.roles import JudgeLike, Verdict, as_judge
from selfrag_graph.roles.multi_hop import with_lead


def grade(judge: JudgeLike) -> Node:
    """Grades what is new in `evidence`, drops copies, and puts the best first."""
    role = as_judge("relevance", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        policy, held, made = run.policy, run.held, decided(role, run) or {}
        new = [key for key, passage in held.items() if passage.relevance is None]
        left = [key for key in new if key not in made]
        requests = [run.request(passages=[held[key]], grouped=policy.group_calls) for key in left]
        said = yield from run.ask(
            role, [with_lead("relevance", r, held.values()) for r in requests]
        )
        verdicts = made | {key: verdict.record() for key, verdict in zip(left, said, strict=True)}
        passages = {key: passage.model_dump() for key, passage in held.items()}
        graded = []
        for key in new:
            verdict = Verdict.model_validate(verdicts[key])
            marks = {"grade": grade_of(verdict, policy), "relevance": relevance(verdict)}
            passages[key] |= marks
            about = {"id": held[key].id, "section": held[key].section, "key": key}
            graded.append(about | marks | {"verdict": verdicts[key]})
        run.note(passages=graded)
        return {"evidence": sorted(passages.values(), key=lambda passage: -passage["relevance"])}

    return stock_node("grade", logic)
