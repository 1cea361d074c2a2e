"""Does each draft answer what was asked?"""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import unrated
from selfrag_graph.core.state import Candidate, Json, State, UtilityCheck, questions_to_rate
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.joint import decided
from selfrag_graph.nodes.parts import MAX_PARTS, split_into
from selfrag_graph.roles import JudgeLike, Verdict, as_judge
from selfrag_graph.roles.multi_hop import with_lead

_SKIPPED = Verdict.by_rule("1", "the draft skips it")


def utility(judge: JudgeLike) -> Node:
    """Adds to `utility` a rating of each new draft."""
    role = as_judge("utility", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        # A joint call rates a draft for the whole question, and names the parts that it skips.
        made = (questions_to_rate(state) == [None] and decided(role, run)) or {}
        given, left, update = list[UtilityCheck](), list[tuple[Candidate, str | None]](), State()
        for draft, question in unrated(state):
            if not (rating := draft["offered"] and made.get(draft["text"])):
                left.append((draft, question))
                continue
            if rating["missing"]:
                update = split_into([state["question"], *rating["missing"]][:MAX_PARTS], state)
            first, *skipped = questions_to_rate(state | update)
            given.append(_check(draft, first, rating["verdict"]))
            given += [_check(draft, part, _SKIPPED.record()) for part in skipped]
        requests = [
            run.request(part, draft=draft["text"], passages=[run.held[k] for k in draft["used"]])
            for draft, part in left
        ]
        said = yield from run.ask(role, [with_lead("utility", r, []) for r in requests])
        checks = [*given, *(_check(*each, v.record()) for each, v in zip(left, said, strict=True))]
        run.note(checks=checks)
        return {**update, "utility": [*state.get("utility", []), *checks]}

    return stock_node("utility", logic)


def _check(draft: Candidate, part: str | None, verdict: Json) -> UtilityCheck:
    return {
        "draft": draft["text"],
        "direct": not draft["offered"],
        "part": part,
        "verdict": verdict,
    }
