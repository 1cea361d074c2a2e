"""The support check. The `support` node, `check` and a reviewer's correction all use it."""

from collections.abc import Callable, Container, Iterable, Mapping

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import Check, Evidence, checks_of
from selfrag_graph.core.state import Candidate, SupportCheck
from selfrag_graph.core.trace import record
from selfrag_graph.roles import Request, Segment, Verdict


def check_support(
    drafts: Iterable[Candidate],
    held: Evidence,
    asking: Request,
    judge: Callable[[list[Request]], Steps[list[Verdict]]],
    done: Container[Check] = (),
) -> Steps[list[SupportCheck]]:
    """Ask the judge about each sentence of the drafts, against the passages that it cites.

    Args:
        drafts: The texts to check.
        held: Their passages, by key.
        asking: What every request shares, such as the question.
        judge: Answers a batch of requests.
        done: Checks that have a verdict already, and are skipped.
    """
    requests: dict[Check, Request] = {}
    for draft in drafts:
        earlier: list[Segment] = []
        for span, checks in checks_of(draft, held):
            for check in (check for check in checks if check not in done):
                passages = [held[key] for key in check.passages]
                fields = {"draft": span.text, "earlier": [*earlier], "passages": passages}
                requests[check] = asking.model_copy(update=fields)
            cited = dict.fromkeys(key for check in checks for key in check.passages)
            earlier.append(Segment(text=span.text, passages=[held[key] for key in cited]))
    verdicts = yield from judge([*requests.values()])
    return [
        SupportCheck(
            sentence=check.sentence,
            after=check.after,
            passages=list(check.passages),
            ids=[held[key].id for key in check.passages],
            verdict=record(verdict),
        )
        for check, verdict in zip(requests, verdicts, strict=True)
    ]


def verdicts_in(checks: Iterable[SupportCheck]) -> Mapping[Check, Verdict]:
    return {
        Check(c["sentence"], c["after"], tuple(c["passages"])): Verdict.model_validate(c["verdict"])
        for c in checks
    }
