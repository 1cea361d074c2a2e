"""Does the evidence back each sentence?"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import is_held, unrated
from selfrag_graph.core.claims import (
    Check,
    Evidence,
    check_of,
    checks_of,
    others_than,
    stored,
    verdicts_in,
)
from selfrag_graph.core.state import Candidate, State, SupportCheck
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.joint import decided
from selfrag_graph.roles import JudgeLike, Request, Segment, Verdict, as_judge


def support(judge: JudgeLike) -> Node:
    """Adds to `support` a verdict on each new sentence, against the passages that it cites."""
    role = as_judge("support", judge)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        drafts, made = [*state.get("candidates", []), *state.get("beam", [])], decided(role, run)
        drafts = [draft for draft in drafts if is_held(draft, run.held)]
        done = state.get("support", [])
        given = [check for draft in drafts for check in (made or {}).get(draft["text"], [])]
        given = [check for check in given if check not in done]
        # A redraft may keep a sentence, and the latest verdict on it is the one that counts.
        done = [*(c for c in done if check_of(c) not in map(check_of, given)), *given]
        asked = yield from check_support(
            drafts,
            run.held,
            run.request(grouped=run.policy.group_calls),
            partial(run.ask, role, reserve=len(unrated(state))),  # `utility` runs beside this
            verdicts_in(done),
        )
        run.note(checks=[*given, *asked])
        return {"support": [*done, *asked]}

    return stock_node("support", logic)


def check_support(
    drafts: Iterable[Candidate],
    held: Evidence,
    asking: Request,
    judge: Callable[[list[Request]], Steps[list[Verdict]]],
    done: Mapping[Check, Verdict] | None = None,
) -> Steps[list[SupportCheck]]:
    """Ask the judge about each sentence of the drafts, and again where that leaves one open.

    Args:
        drafts: The texts to check.
        held: Their passages, by key.
        asking: What every request shares, such as the question.
        judge: Answers a batch of requests.
        done: Checks that have a verdict already, and are skipped.
    """
    drafts, done, new = list(drafts), done or {}, dict[Check, Verdict]()
    for _ in ("first checks", "further checks"):
        known = {**done, **new}
        requests = dict(each for d in drafts for each in _requests_for(d, held, asking, known))
        if not requests:
            break
        new |= zip(requests, (yield from judge([*requests.values()])), strict=True)
    return [stored(check, verdict, held) for check, verdict in new.items()]


def _requests_for(
    draft: Candidate, held: Evidence, asking: Request, known: Mapping[Check, Verdict]
) -> Iterator[tuple[Check, Request]]:
    """The checks that a draft is due, given the verdicts known."""
    earlier: list[Segment] = []
    for span, checks in checks_of(draft, held, known):
        for check in checks:
            if check not in known:
                passages = [held[key] for key in check.passages]
                fields = {"draft": span.text, "earlier": [*earlier], "passages": passages}
                fields["others"] = others_than(check.passages, held)
                yield check, asking.model_copy(update=fields)
        cited = dict.fromkeys(key for check in checks for key in check.passages)
        earlier.append(Segment(text=span.text, passages=[held[key] for key in cited]))
