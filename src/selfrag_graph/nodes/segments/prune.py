"""Keep the best paths, and hand them over once none goes on."""

from selfrag_graph.core import scoring
from selfrag_graph.core.assessment import assess
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Path, State, out_of_budget, questions_to_rate
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, calls_in, seconds_in, stock_node


def prune() -> Node:
    """Routes to `gate_segment`, or to `utility` with the best whole paths in `candidates`."""

    def logic(state: State, run: NodeRun) -> State:
        policy, beam = run.policy, state.get("beam", [])
        longer, outgrown = _scored(state, policy)
        rounds = state.get("rounds", 0) + 1
        # A path that wasn't extended ends, unless it has yet to try a search.
        paths = [
            path | {"step": "retrieve" if path["step"] == "continue" else "end"}
            for at, path in enumerate(beam)
            if path["parent"] is None and path["text"] and at not in outgrown
        ]
        paths = sorted([*paths, *longer], key=lambda path: -(path["score"] or 0.0))
        paths = [*{path["text"]: path for path in reversed(paths)}.values()][::-1]
        unfinished = any(path["step"] != "end" for path in paths)
        if unfinished and (out_of_budget(state) or not _has_time_for_a_round(run, rounds)):
            paths = list(map(_stopped, paths))

        # An ended path takes no place from one that goes on.
        going = [path for path in paths if path["step"] != "end"][: policy.beam_width]
        ended = [path for path in paths if path["step"] == "end"][: policy.beam_width]
        run.note(beam=[{k: p[k] for k in ("text", "score", "step")} for p in going + ended])
        if going:
            return {"route": "gate_segment", "beam": going + ended, "rounds": rounds}
        calls, each = calls_in(run.trace), len(questions_to_rate(state))
        affordable = policy.max_calls and max((policy.max_calls - calls) // each, 1)
        candidates = [*state.get("candidates", []), *ended[:affordable]]
        return {
            "route": "utility",
            "beam": ended,
            "candidates": candidates,
            "rounds": rounds,
            "reserved": 0,
        }

    return stock_node("prune", logic)


def _scored(state: State, policy: Policy) -> tuple[list[Path], set[int | None]]:
    """Score the new paths that the constraint allows. Also returns the parents that they replace.

    Under the hard constraint, a path isn't given up for one that is only partly supported.
    """
    new = [path for path in state.get("beam", []) if path["parent"] is not None]
    hard = policy.constraint == "hard" or out_of_budget(state)
    scored, outgrown = [], set()
    for each in assess(state, policy, new):
        path = new[each.index]
        if hard and any(claim.support == "none" for claim in each.claims):
            continue
        if not (hard and each.failed and each.failed[-1] is each.claims[-1]):
            outgrown.add(path["parent"])
        relevance, support = each.scores["relevance"], each.scores["support"]
        score = scoring.total(policy, relevance, support, 0.0, path["logprob"])
        path = _stopped(path) if len(each.claims) >= policy.max_sentences else path
        scored.append(path | {"score": score, "parent": None})
    return scored, outgrown


def _stopped(path: Path) -> Path:
    """End a path at a limit. Unless its writer had ended it, there may be more to say."""
    return path if path["step"] == "end" else path | {"step": "end", "incomplete": True}


def _has_time_for_a_round(run: NodeRun, rounds: int) -> bool:
    """Ask for time for two more average rounds: one to write, and one spare for the rating."""
    spent, limit = seconds_in(run.trace), run.policy.max_seconds
    return (limit is None or spent + 2 * spent / rounds < limit) and run.may_retry()
